sources:
  - name: raw
    tables: [{name: orders}, {name: customers}]
models:
  - {name: stg_orders, columns: [{name: order_id, data_tests: [unique]}]}
  - {name: stg_customers, columns: [{name: customer_id, data_tests: [unique]}]}
  - {name: orders, columns: [{name: order_id, data_tests: [unique]}]}
  - {name: daily_revenue, columns: [{name: order_date, data_tests: [unique]}]}
