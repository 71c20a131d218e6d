name: shop
timezone: Europe/Berlin
connections: {dw: dw.sqlite}
tables:
  sales: {file: sales.csv, time: day, loaded_at: loaded, derive: {gross: amount * 2}}
checks:
  - {check: not_null, table: sales, column: [id, amount]}
  - {check: not_null, table: sales, column: amount, tolerance: 1}
  - {name: Revenue, check: metric, table: sales, measure: sum(gross), min: 1, where: id > 0}
  - {id: new-rows, check: range, table: sales, column: id, min: 1, window: since_last_run}
  - {name: Shape, check: schema, table: dw.shops}
  - {name: Size, check: trend, table: dw.shops}
  - name: Agrees
    check: reconcile
    source: sales
    target: {file: sales.csv, time: day, where: id <> 4}
    measures: {revenue: sum(amount)}
