select order_id, order_date, channel, country, amount
from {{ ref("stg_orders") }} join {{ ref("stg_customers") }} using (customer_id)
where status = 'paid'
