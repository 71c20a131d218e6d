# A home and garden shop: its orders, the warehouse that etl/*.sql loads from them, and finance's export.
# Five things went wrong on the last day. Try, in this folder:
#
#   dvkit check                   the verdicts in the terminal
#   dvkit check --date DAY        an earlier, ordinary day, written as YYYY-MM-DD
#   dvkit report                  the page to forward
#   dvkit lineage --html map.html which table feeds which, in the colours of the verdicts
#   dvkit lint etl                the line of SQL that loses the orders; mend it and run `dvkit demo .`

name: Home & Garden shop
timezone: Europe/Berlin        # where a day begins and ends

connections:                   # a database file, or a URL such as postgresql://analyst:${PASSWORD}@db/shop
  shop: shop.sqlite
  dw: warehouse.duckdb

etl: {dw: etl}                 # the SQL that loads the warehouse, from which lineage is read

tables:
  orders:
    table: shop.orders
    time: ordered_at           # with a time, checks look at one day: by default, yesterday
    key: [order_id]
    where: status <> 'cancelled'
    derive: {amount: total}    # the warehouse's name for it, so that one measure serves both
  sales:
    table: dw.fact_sales
    time: date_key             # a number such as 20260311 is understood
    key: [order_id]
    lookups: {product_key: dw.dim_product}       # brings in each sale's product and category
  rejects:
    table: dw.etl_rejects
    time: date_key
    key: [order_id]
  dashboard:
    table: dw.mart_daily_sales
    time: day
  finance:
    file: exports/finance.csv  # as it was saved: title rows, semicolons, decimal commas
    time: Day
  visits:
    table: dw.fact_visits
    time: counted_at
    key: [store_key, counted_at]
    lookups: {store_key: dw.dim_store}
    dimensions: [region, store_type]             # where to look for causes; by default found from the data

checks:
  # Reconciled: what leaves one system arrives in the next.
  - name: Every order reaches the warehouse
    owner: Data engineering    # who acts when it fails; the report shows it
    check: reconcile
    source: orders
    target: sales
    rejects: rejects           # set aside with a reason, so not lost
    measures:
      orders: count(*)
      revenue: sum(amount)
    on_fail:                   # the next question, asked only when this check fails
      - name: Which orders are not in the warehouse, whether lost or set aside
        check: diff
        source: orders
        target: sales
        columns: [amount]

  - name: The dashboard shows the warehouse's sales
    owner: Data engineering
    check: reconcile
    source: sales
    target: dashboard
    measures:                  # where the sides differ in shape, each gets its own expression
      orders: {source: count(*), target: sum(orders)}
      revenue: {source: sum(amount), target: sum(revenue)}

  - name: Finance has the dashboard's revenue for each region
    owner: Finance
    check: reconcile
    source: dashboard
    target: finance
    by: region
    measures:
      revenue: sum(revenue)

  # Related: facts find their dimensions.
  - name: We know where our customers are
    owner: Customer data
    check: unknown_ratio
    table: sales
    column: geography_key
    unknown: [-1]              # the key that the load gives to a postcode it does not know
    tolerance: 5%

  - name: Every sale has a known place or is marked unknown
    check: references
    table: sales
    key: geography_key
    to: dw.dim_geography

  # Reasonable: today looks like the days before. With no tolerance, the limits are learned from the table.
  - name: Revenue is spread over the categories as usual
    owner: Product data
    check: distribution
    table: sales
    column: category
    measure: sum(amount)

  - name: Store visits are at their usual level
    owner: Store systems
    check: trend
    table: visits
    measure: sum(visitors)

  - name: The shop took its usual number of orders
    owner: Online shop
    check: trend
    table: orders

  # A monitor needs no rules, so it finds what nobody thought of. Without `columns` it watches them all.
  - name: Orders look as usual
    owner: Online shop
    check: monitor
    table: orders
    columns: [channel, payment, delivery, quantity, total]
    severity: warn

  # House rules. All those on one table share a single scan.
  - {name: No order is counted twice, check: unique, table: sales, key: order_id}
  - {name: Every sale has an amount, check: not_null, table: sales, column: amount}
  - {name: Quantities are plausible, check: range, table: sales, column: quantity, min: 1, max: 20}
  - name: Sales come through known channels
    check: accepted_values
    table: sales
    column: channel
    values: [store, phone, online]
  - name: The average order is worth 50 to 120
    check: metric
    table: sales
    measure: sum(amount) / count(*)
    min: 50
    max: 120
    severity: warn             # worth a look, but never a reason to stop
