-- Invents the shop's world for the days up to the variable last_day, and plants five faults in that day.
-- Chance is a hash of the row's identity, so a given day is the same whenever it is built.

create macro chance(id, purpose) as hash(id::bigint * 100 + purpose) / 2 ** 64;
create macro pick(options, id, purpose) as options[1 + floor(chance(id, purpose) * len(options))::int];
create macro faulty_day() as getvariable('last_day');

create table days as
select
    day,
    day - date '2000-01-01' as day_id,
    [0.92, 0.88, 0.92, 0.98, 1.14, 1.30, 0.66][isodow(day)]
        * (1 + 0.15 * cos(2 * pi() * (dayofyear(day) - 340) / 365)) as busyness
from (select faulty_day() - back::int as day from range(427) as past(back));

create table products as
select row_number() over () as product_id, name, department, price::decimal(10, 2) as price
from (values
    ('Chef''s knife', 'kitchen', 59.90), ('Cast-iron pan', 'kitchen', 44.50), ('Kettle', 'kitchen', 39.99),
    ('Espresso maker', 'kitchen', 32.00), ('Chopping board', 'kitchen', 24.95),
    ('Pruning shears', 'garden', 34.90), ('Hose reel', 'garden', 64.00), ('Planter', 'garden', 42.50),
    ('Bird feeder', 'garden', 27.95),
    ('Side table', 'furniture', 89.00), ('Folding chair', 'furniture', 54.90), ('Wall shelf', 'furniture', 47.50),
    ('Wool blanket', 'textiles', 69.00), ('Bath towel', 'textiles', 22.90), ('Linen cushion', 'textiles', 29.50),
    ('Desk lamp', 'lighting', 49.90), ('Lantern', 'lighting', 35.00)
) as catalogue(name, department, price);

-- Fault: from the last day on, the garden department is mapped to the Kitchen category.
create table category_map as
select * from (values
    ('kitchen', 'Kitchen', date '1900-01-01', date '9999-12-31'),
    ('garden', 'Garden', date '1900-01-01', faulty_day()),
    ('garden', 'Kitchen', faulty_day(), date '9999-12-31'),
    ('furniture', 'Furniture', date '1900-01-01', date '9999-12-31'),
    ('textiles', 'Textiles', date '1900-01-01', date '9999-12-31'),
    ('lighting', 'Lighting', date '1900-01-01', date '9999-12-31')
) as map(department, category, valid_from, valid_to);

create table stores as
select row_number() over () as store_id, * from (values
    ('20095', 'Hamburg', 'North', 'high street', 1500), ('28195', 'Bremen', 'North', 'mall', 1150),
    ('24103', 'Kiel', 'North', 'retail park', 900), ('10115', 'Berlin', 'East', 'high street', 950),
    ('04109', 'Leipzig', 'East', 'mall', 600), ('01067', 'Dresden', 'East', 'retail park', 450),
    ('80331', 'München', 'South', 'high street', 900), ('70173', 'Stuttgart', 'South', 'mall', 700),
    ('90402', 'Nürnberg', 'South', 'retail park', 500), ('50667', 'Köln', 'West', 'high street', 850),
    ('40213', 'Düsseldorf', 'West', 'mall', 650), ('44135', 'Dortmund', 'West', 'retail park', 500)
) as places(postcode, city, region, store_type, usual_visitors);

create table salespeople as
select 0 as salesperson_id, 'Web shop' as team
union all
select store_id, city || ' team' from stores;

create table orders as
with
drawn as (
    select
        day,
        day_id * 10000 + nth as order_id,
        day + to_seconds(8 * 3600 + 13 * 3600 * nth // (orders + 1)) as ordered_at,
        pick(['store', 'store', 'store', 'store', 'store', 'phone', 'online', 'online'], order_id, 1) as channel,
        case
            when chance(order_id, 2) < 0.52 then 'card'
            when chance(order_id, 2) < 0.77 then 'wallet'
            when chance(order_id, 2) < 0.92 then 'transfer'
            else 'instalments'
        end as payment,
        pick(['standard', 'standard', 'express', 'pickup'], order_id, 3) as delivery,
        if(chance(order_id, 4) < 0.02, 'cancelled', 'paid') as status,
        1 + floor(chance(order_id, 5) * (select count(*) from products)) as product_id,
        pick([1, 1, 1, 2, 2, 3], order_id, 6) as quantity,
        1 + floor(chance(order_id, 7) * (select count(*) from stores)) as store_id,
        -- People sometimes mistype at the till or on the phone; the load rejects those orders.
        if(channel <> 'online' and chance(order_id, 8) < 0.008, pick(['product', 'quantity'], order_id, 9), '')
            as mistyped
    from (
        select *, unnest(range(1, orders + 1)) as nth
        from (select *, (840 * busyness * (0.96 + 0.08 * chance(day_id, 10)))::int as orders from days)
    )
),
placed as (
    select
        drawn.*,
        price,
        if(chance(order_id, 11) < 0.005, null, postcode) as postcode,
        day = faulty_day() and channel <> 'online' and status = 'paid' and mistyped = '' as loads_on_last_day
    from drawn join products using (product_id) join stores using (store_id)
),
-- Fault: the instalments provider starts to put a country in front of the postcode, which leaves
-- 9% of the last day's sales without a known place.
garbled as (
    select order_id
    from placed
    where loads_on_last_day
    qualify row_number() over (order by postcode is not null, payment <> 'instalments', order_id)
        <= round(0.09 * count(*) over ())
        and postcode is not null
)
select
    order_id,
    ordered_at,
    channel,
    if(order_id in (from garbled), 'instalments', payment) as payment,
    -- Fault: the call centre's form no longer asks how to deliver. No total changes, and no rule looks there.
    if(day = faulty_day() and channel = 'phone', 'N/A', delivery) as delivery,
    status,
    if(mistyped = 'product', product_id + 900, product_id)::int as product_id,
    if(mistyped = 'quantity', -quantity, quantity) as quantity,
    (price * quantity)::decimal(10, 2) as total,
    if(order_id in (from garbled), 'DE-' || postcode, postcode) as postcode,
    -- Fault: the web shop stops naming itself as the salesperson, and the load's inner join drops its orders.
    case when channel <> 'online' then store_id when day < faulty_day() then 0 end::int as salesperson_id
from placed
order by order_id;

-- Fault: the North's door counters deliver only the morning of the last day.
create table visits as
select
    day + to_hours(hour) as counted_at,
    store_id,
    (
        usual_visitors * busyness * sin(pi() * (hour - 7.5) / 14) / 8.8
        * (0.98 + 0.04 * chance(day_id, 12))
        * (0.85 + 0.30 * chance(day_id * 10000 + store_id * 100 + hour, 13))
    )::int as visitors
from days, stores, range(9, 21) as opening(hour)
where not (day = faulty_day() and region = 'North' and hour >= 13)
order by all;
