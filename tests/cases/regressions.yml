- case: sensitive keys that another connection lacks stay out of the SQL
  a: {t: {columns: {email: text}, rows: [[heron@example.com], [egret@example.com]]}}
  b: {t: {columns: {email: text}, rows: [[egret@example.com]]}}
  only: [postgresql, mariadb]
  suite: |
    sensitive: [email]
    checks: [{name: x, check: references, table: a.t, key: email, to: b.t}]
  exit: 1
  hides: [heron@example.com]
  expect: {x: {value: 1}}

- case: sensitive values that gained share stay out of the SQL
  files: {people.csv: "surname,region\nPlover,north\nPlover,south\nDunlin,north\nDunlin,south\n"}
  suite: |
    sensitive: [surname]
    tables: {people: {file: people.csv, dimensions: [region]}}
    checks: [{name: x, check: distribution, table: people, column: surname, expected: {Smith: 50%, Dunlin: 50%}}]
  exit: 1
  hides: [Plover]
  expect: {x: {value: 0.5}}

- case: a sensitive value that cannot be read is not quoted
  files: {people.csv: "id,born\n1,03/04/1971\n"}
  suite: |
    sensitive: [born]
    tables: {people: {file: people.csv}}
    checks: [{name: x, check: range, table: people, column: born, min: 1900-01-01}]
  exit: 2
  hides: [03/04/1971]
  expect: {x: {status: error, says: [born, time_format]}}

- case: an export with nothing but its header is empty, not broken
  files: {export.csv: "day,v\n"}
  suite: |
    tables: {export: {file: export.csv, time: day}}
    checks:
      - {name: range, check: range, table: export, column: v, min: 0}
      - {name: total, check: metric, table: export, measure: sum(v), min: 0}
  exit: 1
  expect: {range: skip, total: skip, export: fail}

- case: an empty file of rejects adds up, and an empty column has a range
  files: {sales.csv: "v,discount\n4,\n", rejects.csv: "v,reason\n"}
  suite: |
    tables: {sales: {file: sales.csv}, rejects: {file: rejects.csv}}
    checks:
      - {name: total, check: reconcile, source: sales, target: sales, rejects: rejects, measures: {v: sum(v)}}
      - {name: range, check: range, table: sales, column: discount, min: 0}
  exit: 0
  expect: {total: pass, range: pass}

- case: a pattern sees a file's values as they are written
  files: {export.csv: "price,phone\n1.50,+4912345\n2.5,+4954321\n"}
  suite: |
    tables: {export: {file: export.csv}}
    checks:
      - {name: price, check: pattern, table: export, column: price, regex: '[0-9]+\.[0-9]{2}'}
      - {name: phone, check: pattern, table: export, column: phone, regex: '\+[0-9]+'}
  exit: 1
  expect: {price: {value: 1}, phone: pass}

- case: two divisions by zero do not agree
  a: {t: {columns: {paid: int, visits: int}, rows: [[1, 0]]}}
  checks: [{name: x, check: reconcile, source: a.t, target: a.t, measures: {rate: sum(paid) / sum(visits)}}]
  exit: 0
  expect: {x: skip}

- case: distinct counts do not add up over rejects, even on a day without repeats
  only: [duckdb]
  a: {t: {columns: {buyer: text}, rows: [[ann]]}, r: {columns: {buyer: text}}}
  checks: [{name: x, check: reconcile, source: a.t, target: a.t, rejects: a.r, measures: {n: count(distinct buyer)}}]
  exit: 2
  expect: {x: {status: error, says: [add up]}}

- case: latest times agree at the coarser precision
  only: [duckdb, postgresql, mariadb]
  a: {t: {columns: {at: timestamp(3)}, rows: [["2026-03-11 08:00:00.123"]]}}
  b: {t: {columns: {at: timestamp}, rows: [["2026-03-11 08:00:00.123456"]]}}
  checks: [{name: x, check: reconcile, source: a.t, target: b.t, measures: {last: max(at)}}]
  exit: 0
  expect: {x: pass}

- case: plain times and bounds are in the suite's zone
  only: [duckdb, postgresql]
  a:
    zoned: {columns: {at: timestamptz}, rows: [["2026-03-11 08:00:00+00"]]}
    plain: {columns: {at: timestamp}, rows: [["2026-03-11 09:00:00"]]}
  suite: |
    timezone: Europe/Berlin
    checks:
      - {name: sides, check: reconcile, source: a.zoned, target: a.plain, measures: {last: max(at)}}
      - {name: bound, check: metric, table: a.zoned, measure: max(at), equals: 2026-03-11 09:00:00}
      - {name: day, check: metric, table: a.plain, measure: max(at), max: 2026-03-11}
      - {name: listed, check: accepted_values, table: a.zoned, column: at, values: [2026-03-11 09:00:00]}
  exit: 0
  expect: {sides: pass, bound: pass, day: pass, listed: pass}

- case: infinity is a placeholder among times
  only: [duckdb, postgresql]
  a: {t: {columns: {at: timestamptz}, rows: [[infinity], [-infinity], ["2026-03-11 08:00:00+00"]]}}
  suite: |
    timezone: Europe/Berlin
    tables: {t: {table: a.t, time: at}}
    checks: [{name: x, check: metric, table: t, measure: max(at), max: 2030-01-01, window: all}, {check: row_count, table: t}]
  exit: 1
  expect: {x: fail, t: {status: warn, value: 2}}

- case: JSON values can repeat
  a: {t: {columns: {body: json}, rows: [['{"a": 1}'], ['{"a": 1}'], ["[]"]]}}
  checks: [{name: x, check: unique, table: a.t, key: body}]
  exit: 1
  expect: {x: {value: 1}}

- case: a dot matches no line break, and an em space is blank
  a: {t: {columns: {s: text}, rows: [["a\n"], ["\u2003"], [a]]}}
  checks:
    - {name: dot, check: pattern, table: a.t, column: s, regex: ".*"}
    - {name: blank, check: not_null, table: a.t, column: s, blank: true}
  exit: 1
  expect: {dot: {value: 1}, blank: {value: 1}}

- case: text among numbers is neither filled nor added up
  only: [sqlite]
  a: {t: {columns: {v: numeric}, rows: [[5], [""], ["1,200"]]}}
  checks:
    - {name: blank, check: not_null, table: a.t, column: v, blank: true}
    - {name: total, check: metric, table: a.t, measure: sum(v), min: 0}
  exit: 2
  expect: {blank: {value: 1}, total: {status: error, says: [text]}}

- case: a single float keeps its seventh digit
  a: {t: {columns: {v: float4}, rows: [[1234567]]}}
  checks: [{name: x, check: metric, table: a.t, measure: max(v), equals: 1234567}]
  exit: 0
  expect: {x: pass}

- case: shares of true, false and NULL
  a: {t: {columns: {paid: boolean}, rows: [[true], [true], [false], [null]]}}
  suite: |
    checks: [{name: x, check: distribution, table: a.t, column: paid, expected: {true: 50%, false: 25%, null: 25%}}]
  exit: 0
  expect: {x: pass}

- case: a constant past gives round limits
  only: [duckdb]
  a: {t: {columns: {d: date, v: int}, generate: "[[day(-i), 200 if i else 220] for i in range(70)]"}}
  suite: |
    tables: {t: {table: a.t, time: d}}
    checks: [{name: x, check: trend, table: t, measure: sum(v), tolerance: 10%}]
  exit: 0
  expect: {x: {status: pass, details: {expected: 200, low: 180, high: 220}}}

- case: an age without a unit is in hours
  only: [duckdb]
  a: {t: {columns: {at: timestamp}, rows: [["2026-03-11 20:00:00"]]}}
  suite: |
    tables: {t: {table: a.t, time: at}}
    checks: [{name: x, check: freshness, table: t, max_age: 24}]
  exit: 0
  expect: {x: {status: pass, value: 4}}

- case: a rule may look at other rows
  a: {t: {columns: {id: int, v: int}, rows: [[1, 5], [2, 4], [3, 6]]}}
  checks: [{name: x, check: rule, table: a.t, expression: v = max(v) over (order by id)}]
  exit: 1
  expect: {x: {value: 1, sample: [{id: 2}]}}

- case: the standard deviation is a sample's
  only: [duckdb, postgresql, mariadb]
  a: {t: {columns: {v: int}, rows: [[1], [2], [3]]}}
  checks: [{name: x, check: metric, table: a.t, measure: stddev(v), equals: 1}]
  exit: 0
  expect: {x: pass}

- case: groups meet across precisions, and at NaN
  only: [duckdb, postgresql]
  a: {t: {columns: {v: float4, at: timestamp(3)}, rows: [["0.1", "2026-03-11 08:00:00.123"], ["NaN", null]]}}
  b: {t: {columns: {v: float, at: timestamp}, rows: [[0.1, "2026-03-11 08:00:00.123456"], ["NaN", null]]}}
  checks: [{name: x, check: reconcile, source: a.t, target: b.t, by: [v, at]}]
  exit: 0
  expect: {x: pass}

- case: a day that may be empty needs no row, unless a minimum is given
  only: [duckdb]
  a: {t: {columns: {d: date}, rows: [[2026-03-10]]}}
  suite: |
    tables: {t: {table: a.t, time: d, allow_empty: [wednesday]}}
    checks: [{name: plain, check: row_count, table: t}, {name: given, check: row_count, table: t, min: 1}]
  exit: 1
  expect: {plain: skip, given: fail}

- case: text that is no ISO date is in no range of dates
  a:
    t: {columns: {s: text}, rows: [["2026-03-11"], ["2026-12-31 18:00"], ["31.12.2020"], ["n/a"], ["01/01/2099"]]}
  checks:
    - {name: from, check: range, table: a.t, column: s, min: 2026-01-01}
    - {name: until, check: range, table: a.t, column: s, max: 2026-12-31}
  exit: 1
  expect: {from: {value: 3}, until: {value: 3}}

- case: nor is it in a column that is only declared to hold dates
  only: [sqlite]
  a: {t: {columns: {d: date}, rows: [["2026-03-11"], ["31.12.2020"], ["n/a"]]}}
  checks: [{name: x, check: range, table: a.t, column: d, min: 2026-01-01}]
  exit: 1
  expect: {x: {value: 2}}

- case: rejects that come from nowhere are a gap
  a:
    kept: {columns: {id: int}, rows: [[1]]}
    rejected: {columns: {id: int}, rows: [[2]]}
  checks: [{name: x, check: reconcile, source: a.kept, target: a.kept, rejects: a.rejected, where: id = 2}]
  exit: 1
  expect: {x: {status: fail, sample: [{gap: -1}]}}

- case: a snapshot is read at one date under since_last_run too
  a: {t: {columns: {d: date, v: int}, generate: "[[day(-n), 30] for n in range(4)]"}}
  suite: |
    tables: {t: {table: a.t, time: d, snapshot: true, window: since_last_run}}
    checks: [{name: x, check: metric, table: t, measure: sum(v), min: 100}]
  exit: 1
  expect: {x: {value: 30}}

- case: a reference matches instants, whatever their zones
  a:
    t: {columns: {at: timestamp}, rows: [["2026-03-11 08:00:00"]]}
    same: {columns: {at: timestamp}, rows: [["2026-03-11 07:00:00"]]}
  suite: |
    tables:
      berlin: {table: a.t, timezone: Europe/Berlin}
      same: {table: a.same, timezone: UTC}
      copy: {sql: select * from t, connection: a, timezone: UTC}
    checks:
      - {name: same, check: references, table: berlin, key: at, to: same}
      - {name: other, check: references, table: berlin, key: at, to: copy}
  exit: 1
  expect: {same: pass, other: {value: 1}}

- case: and at the coarser side's precision
  only: [duckdb, postgresql, mariadb]
  a: {t: {columns: {at: timestamp(6)}, rows: [["2026-03-11 08:00:00.4"], ["2026-03-11 08:00:01.4"]]}}
  b: {t: {columns: {at: timestamp(0)}, rows: [["2026-03-11 08:00:00"]]}}
  checks: [{name: x, check: references, table: a.t, key: at, to: b.t}]
  exit: 1
  expect: {x: {value: 1}}

- case: a date refers to its midnight, and true to 1
  a:
    t: {columns: {d: date, flag: boolean}, rows: [[2026-03-11, true], [2026-03-11, false]]}
    u: {columns: {d: timestamp, flag: smallint}, rows: [["2026-03-11 00:00:00", 1]]}
  checks:
    - {name: day, check: references, table: a.t, key: d, to: a.u}
    - {name: flag, check: references, table: a.t, key: flag, to: a.u}
  exit: 1
  expect: {day: pass, flag: {value: 1}}

- case: a whole day between two times of day is a gap
  a:
    t:
      columns: {k: int, valid_from: timestamp, valid_to: timestamp}
      rows: [[1, "2025-01-01 09:15:00", "2025-02-01 10:37:12"], [1, "2025-02-02 10:37:12", null]]
  checks: [{name: x, check: scd2, table: a.t, key: k}]
  exit: 1
  expect: {x: {value: 1, says: [gap]}}

- case: a word may have letters of any alphabet
  a: {t: {columns: {s: text}, rows: [[Zoë], [Łódź], [Київ], [東京], ["a×b"], ["5€"]]}}
  checks:
    - {name: alone, check: pattern, table: a.t, column: s, regex: '\w{1,255}'}
    - {name: in a class, check: pattern, table: a.t, column: s, regex: '[\w.-]+'}
    - {name: letters, check: pattern, table: a.t, column: s, regex: '[^\W\d_]+'}
    - {name: others, check: pattern, table: a.t, column: s, regex: '.*\W.*'}
  exit: 1
  expect: {alone: {value: 2}, in a class: {value: 2}, letters: {value: 2}, others: {value: 4}}

- case: a file's time column is held to a format as it is written
  files: {t.csv: "d,v\n2026-03-11,1\n2026-03-12,2\n"}
  checks: [{name: x, check: date_format, table: {file: t.csv, time: d}, column: d, format: "%Y-%m-%d"}]
  exit: 0
  expect: {x: pass}

- case: nullif leaves a product its room, and text its case
  a: {t: {columns: {v: int, w: int, s: text}, rows: [[2000000, 4, a], [7, 0, A]]}}
  checks:
    - {name: product, check: metric, table: a.t, measure: "sum(v * v / nullif(w, 0))", equals: 1000000000000}
    - {name: text, check: metric, table: a.t, measure: "count(case when nullif(s, '') = 'a' then 1 end)", equals: 1}
  exit: 0
  expect: {product: pass, text: pass}

- case: a date is in no zone, and one stated zone shifts no key within a database
  a:
    t: {columns: {at: timestamp}, rows: [["2026-03-11 00:00:00"]]}
    days: {columns: {at: date}, rows: [[2026-03-11]]}
    loads: {columns: {at: timestamp}, rows: [["2026-03-11 00:00:00"]]}
  suite: |
    timezone: Europe/Berlin
    tables: {t: {table: a.t, timezone: UTC}}
    checks:
      - {name: day, check: references, table: t, key: at, to: a.days}
      - {name: load, check: references, table: t, key: at, to: a.loads}
  exit: 0
  expect: {day: pass, load: pass}

- case: a version may end at a midnight that is stored in another zone
  a:
    t:
      columns: {k: int, valid_from: timestamp, valid_to: timestamp}
      rows: [[1, "2024-12-31 23:00:00", "2025-01-30 23:00:00"], [1, "2025-01-31 23:00:00", null]]
  checks: [{name: x, check: scd2, table: {table: a.t, timezone: UTC}, key: k}]
  exit: 0
  expect: {x: pass}

- case: a number in a column of dates is the date that it spells
  only: [sqlite]
  a: {t: {columns: {d: date}, rows: [[20260311], [20190311]]}}
  checks: [{name: x, check: range, table: a.t, column: d, min: 2020-01-01, max: 2030-01-01}]
  exit: 1
  expect: {x: {value: 1}}

- case: curly quotes are quotes, and a list of sensitive names needs no brackets
  files: {t.csv: "id,kind,email,last_name\n1,Unknown,heron@example.com,Egret\n2,x,,\n"}
  suite: |
    sensitive: email, *_name
    tables: {t: {file: t.csv}}
    checks:
      - {name: unknown, check: unknown_ratio, table: t, column: kind, unknown: [“Unknown”], tolerance: 5%}
      - {name: secret, check: accepted_values, table: t, column: [email, last_name], values: [x]}
  exit: 1
  hides: [heron, Egret]
  expect: {unknown: {value: 0.5}, secret: {value: 1}}

- case: unknown values without their brackets are refused
  files: {t.csv: "kind\nUnknown\n"}
  checks: [{check: unknown_ratio, table: {file: t.csv}, column: kind, unknown: "Unknown, n/a"}]
  exit: 2
  says: [brackets]

- case: infinity is no bound to whole numbers
  a: {t: {columns: {v: int}, rows: [[-1], [2]]}}
  checks: [{name: x, check: range, table: a.t, column: v, min: 0, max: inf}]
  exit: 1
  expect: {x: {value: 1}}

- case: what is sensitive in a table stays so where a check names the stored table or a query on it
  a: {people: {columns: {id: int, email: text}, rows: [[1, heron@example.com], [2, egret@example.com]]}}
  files: {p.csv: "id,email\n1,stork@example.com\n"}
  suite: |
    tables:
      people: {table: a.people, sensitive: [email]}
      listed: {file: p.csv, sensitive: [email]}
    checks:
      - {name: stored, check: accepted_values, table: a.people, column: email, values: [x]}
      - {name: file, check: accepted_values, table: {file: p.csv}, column: email, values: [x]}
      - name: query
        check: accepted_values
        table: {connection: a, sql: select email as contact from people}
        column: contact
        values: [x]
  exit: 1
  hides: [namely, stork]
  expect: {stored: {value: 2}, file: {value: 1}, query: {value: 2}}
