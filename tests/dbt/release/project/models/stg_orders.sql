select order_id, customer_id, order_date, channel, status, {{ euros("cents") }} as amount
from {{ source("raw", "orders") }}
