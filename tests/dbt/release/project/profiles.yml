shop:
  target: dev
  outputs:
    prod: {type: duckdb, path: shop.duckdb, schema: prod}
    dev: {type: duckdb, path: shop.duckdb, schema: dev}
