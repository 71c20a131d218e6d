name: shop
profile: shop
flags:
  send_anonymous_usage_stats: false
models:
  shop:
    +materialized: table
on-run-start:
  - create schema if not exists raw
  - >
    create or replace table raw.orders as
    select n as order_id, 1 + n % 200 as customer_id, date '2026-03-01' + (n % 10)::int as order_date,
        ['store', 'online', 'phone'][1 + n % 3] as channel, if(n % 47 = 0, 'returned', 'paid') as status,
        1000 + n * 37 % 9000 as cents, if(n % 3 = 1, 250, 0) as shipping_cents
    from range(1, 3001) t(n)
  - >
    create or replace table raw.customers as
    select n as customer_id, ['DE', 'FR', 'NO'][1 + n % 7 % 3] as country from range(1, 201) t(n)
