{{ config(materialized="view") }}
select order_id, order_date from {{ ref("stg_orders") }} where status = 'returned'
