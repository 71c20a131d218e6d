"""Each rule on SQL where it must fire, and on correct SQL where the whole review must stay quiet."""

# ruff: noqa: E501 (a statement reads best on one line)
import pytest

from dvkit.lint import RULES, review

TABLES = """
create table orders (
    id int primary key, customer_id int not null, agent_id int, email text not null,
    day date not null, amount decimal(9, 2) not null, quantity int not null
);
create table lines (order_id int not null, line int not null, price int not null, primary key (order_id, line));
create table payments (id int primary key, order_id int not null, paid int not null);
create table customers (id int primary key, email text not null, code text unique, country text);
create table agents (agent_id int not null, name text not null);
create unique index one_agent on agents (agent_id);
create table versions (
    version_key int primary key, customer_id int not null,
    starts date not null, stops date not null, is_current boolean not null
);
create table sales (id int, amount int, quantity int);
create table facts (id int not null, amount int);
alter table facts add constraint facts_key primary key (id);
create table log (row_id int primary key, id int);
create view daily as select day, count(distinct customer_id) as buyers, count(*) as n from orders group by day;
"""
CLEAR = "delete from sales; "
LATEST = "select *, row_number() over (partition by order_id order by id desc) as rn from payments"

FAULTS = {
    "insert_without_columns": [
        CLEAR + "insert into sales select id, amount, quantity from orders",
        "insert into sales values (1, 2, 3)",
        "merge into facts f using orders o on f.id = o.id when not matched then insert values (o.id, o.amount)",
    ],
    "insert_column_count": [
        CLEAR + "insert into sales (id, amount) select id, amount, quantity from orders",
        CLEAR + "insert into sales (id, amount) select * from orders",
        CLEAR
        + "insert into sales (id, amount) select id, amount from orders union all select id from orders",
        "insert into sales (id, amount) values (1, 2), (3)",
    ],
    "insert_column_order": [
        CLEAR + "insert into sales (id, amount, quantity) select id, quantity, amount from orders",
        CLEAR + "INSERT INTO Sales (ID, Amount, Quantity) SELECT o.ID, o.Quantity, o.AMOUNT FROM Orders O",
        CLEAR + "insert into sales (id, amount, quantity) select id, paid as quantity, 1 from payments",
        CLEAR + "with f as (select amount, id from facts) insert into sales (id, amount) select * from f",
        "merge into facts f using orders o on f.id = o.id "
        "when not matched then insert (id, amount) values (o.amount, o.id)",
    ],
    "append_doubles": [
        "insert into sales (id) select id from orders on conflict do nothing",
        "replace into sales (id) select id from orders",
        "insert into log (row_id, id) select nextval('rows'), id from orders",
        "insert into sales (id) select id from orders where day = current_date",
        "insert into sales (id) select id from orders; delete from sales where id < 0",
        "delete from facts; insert into sales (id) select id from orders",
        "create table if not exists t (id int); insert into t (id) select id from orders",
        "insert into log (id) select id from orders",
        "insert into mart.t (id) select id from staging.t",
        "with sales as (select id from orders) insert into sales (id) select id from sales",
    ],
    "join_not_unique": [
        "select sum(o.amount) from lines l join orders o on o.id = l.order_id",
        "update facts f set amount = l.price from lines l where l.order_id = f.id",
        "merge into facts f using lines l on l.order_id = f.id when matched then update set amount = l.price",
        "select 1 from orders o join customers c on o.customer_id = o.customer_id",
        "select o.id from orders o join customers c on c.email = o.email",
        "select o.id from orders o left join customers using (email)",
        "select o.id from orders o, customers c where c.email = o.email",
        "select o.id from orders o join versions v on v.customer_id = o.customer_id",
        "select 1 from orders o join versions v on v.customer_id = o.customer_id and v.starts <= o.day",
        "select p.id from payments p join lines l on l.order_id = p.order_id",
        "select sum(o.amount) from orders o join lines l on l.order_id = o.id",
        "select 1 from orders o join lines l on l.order_id = o.id join payments p on p.order_id = o.id",
        "with t as (select email, day from orders group by 1, 2) select 1 from customers join t using (email)",
        "select 1 from orders o join (select distinct email, country from customers) c on c.email = o.email",
        f"select 1 from lines l join ({LATEST}) p on p.order_id = l.order_id",
        "select 1 from orders o join customers c on c.email = o.email and c.country = 'NO'",
    ],
    "inner_join_nullable": [
        "select o.id from orders o join agents a on a.agent_id = o.agent_id",
        "select id from orders inner join agents using (agent_id)",
        "update o set amount = 0 from orders o join agents a on a.agent_id = o.agent_id",
        "select id from orders natural join agents",
        "select o.id from orders o, agents a where o.agent_id = a.agent_id",
        "select o.id from agents a join orders o on o.agent_id = a.agent_id",
        "with o as (select agent_id as who from orders) select 1 from o join agents on agent_id = who",
        "select 1 from (select * from orders) o join agents a on a.agent_id = cast(o.agent_id as int)",
        "select 1 from orders o join agents a on a.agent_id = o.agent_id where o.agent_id > 0 or o.id > 0",
    ],
    "outer_join_undone": [
        "select 1 from orders o left join customers c on c.id = o.customer_id where c.country = 'NO'",
        "select 1 from orders o left join customers c on c.id = o.customer_id where country not in ('NO')",
        "select 1 from orders o left join agents a using (agent_id) where lower(a.name) not like 'x%'",
        "select 1 from orders o left join agents a using (agent_id) where a.name = 'x' or a.name > 'y'",
        "select 1 from customers c right join orders o on c.id = o.customer_id where c.country <> 'NO'",
        "select 1 from lines l left join orders o on o.id = l.order_id join customers c on c.id = o.customer_id",
    ],
    "not_in_nullable": [
        "select 1 from agents where agent_id not in (select agent_id from orders)",
        "select 1 from agents where not (agent_id in (select distinct o.agent_id from orders o))",
        "select 1 from agents where agent_id <> all (select agent_id from orders)",
        "select 1 from agents where agent_id not in (select id from orders union select agent_id from orders)",
        "select 1 from agents where name not in (select a.name from orders left join agents a using (agent_id))",
        "select 1 from agents where agent_id not in (1, null)",
    ],
    "sum_of_distinct_counts": [
        "select sum(buyers) from daily",
        "select sum(n) from (select day, count(distinct email) as n from orders group by day) t",
        "with t as (select count(distinct email) n from orders group by day) select sum(coalesce(n, 0)) from t",
        "select sum(count(distinct email)) over () from orders group by day",
        CLEAR + "insert into sales (quantity) select count(distinct email) from orders group by day; "
        "select sum(quantity) from sales",
    ],
    "unguarded_division": [
        "select amount / quantity from orders",
        "select o.amount / o.quantity from orders o left join facts f on f.id = o.id and o.quantity > 0",
        "select sum(amount) / count(*) from orders",
        "select sum(amount) / sum(quantity) from orders where quantity is not null group by day",
        "select sum(amount) / count(agent_id) from orders group by day",
        "select amount / coalesce(agent_id, 0) from orders",
        "select amount / coalesce(nullif(quantity, 0), 0) from orders",
        "select case when amount <> 0 then amount / quantity end from orders",
        "select case when quantity = 0 then amount / quantity end from orders",
        "select amount / quantity from orders where quantity >= 0",
        "select amount / quantity from orders where quantity > 0 or amount > 0",
        "select amount / 0 from orders",
        "update sales set amount = amount / quantity",
    ],
}

CORRECT = {
    "insert_without_columns": [
        CLEAR + "insert into sales by name select amount, id from orders",
        "insert into sales default values",
    ],
    "insert_column_count": [
        CLEAR + "insert into sales (id, amount) select * from facts",
        CLEAR + "insert into sales (id) select * exclude (amount) from facts",
        "truncate t; insert into t (a, b, c, d) select * from facts join payments using (id)",
    ],
    "insert_column_order": [
        CLEAR + "insert into sales (quantity, amount, id) select quantity, amount, id from orders",
        CLEAR + "insert into sales (id, amount) select order_id, id from payments",
        CLEAR + "insert into sales (id, amount) select id, id from orders",
        CLEAR + "insert into sales (id, amount) select amount as id, id as amount from orders",
    ],
    "append_doubles": [
        "delete from sales where id > 5; insert into sales (id) select id from orders where id > 5",
        "truncate table main.sales; insert into sales (id) select id from orders",
        "insert into sales (id) select id from orders o where not exists (select 1 from sales s where s.id = o.id)",
        "insert into sales (id) select id from orders where id > (select max(id) from sales)",
        "insert into sales (id) select o.id from orders o left join sales s on s.id = o.id where s.id is null",
        "insert into facts (id) select id from orders on conflict do nothing",
        "insert into sales (id) select id from orders on conflict (id) do nothing",
        "replace into elsewhere (id) select id from orders",
        "insert into facts (id) select id from orders",
        "insert into sales (id) select id from orders; delete from orders",
        "create temporary table t (id int); insert into t (id) select id from orders",
        "drop table if exists t; create table t (id int); insert into t (id) select id from orders",
    ],
    "join_not_unique": [
        "select sum(l.price * o.quantity), sum(case when o.amount > 0 then 1 end) from lines l join orders o on o.id = l.order_id",
        "select sum(o.amount) from lines l join orders o on o.id = l.order_id where l.line = 1",
        "update lines l set price = o.amount from orders o where l.order_id = o.id",
        "update orders o set amount = 0 from agents a where a.agent_id = o.agent_id",
        "merge into facts f using orders o on o.id = f.id when matched then update set amount = o.amount",
        "merge into facts f using lines l on l.order_id = f.id when matched then delete",
        "select 1 from orders o join customers c on c.id = o.customer_id",
        "select o.day, sum(l.price * o.quantity) from orders o join lines l on l.order_id = o.id group by 1",
        "select 1 from customers c join orders o on o.customer_id = c.id join lines l on l.order_id = o.id",
        "select 1 from payments p join lines l on l.order_id = p.order_id and l.line = 1",
        "select 1 from orders o join versions v on v.customer_id = o.customer_id and v.is_current",
        "select 1 from orders o join versions v using (customer_id) where o.day between v.starts and v.stops",
        "select 1 from lines join (select order_id, sum(paid) from payments group by 1) p using (order_id)",
        "select 1 from orders join (select distinct email from customers) c using (email)",
        "select 1 from orders join (select distinct on (email) email, id from customers) c using (email)",
        f"select 1 from lines l join ({LATEST}) p on p.order_id = l.order_id and p.rn = 1",
        f"with a as ({LATEST}), b as (select * from a where rn = 1) select 1 from lines join b using (order_id)",
        f"select 1 from lines join ({LATEST} qualify rn = 1) p using (order_id)",
        "select distinct o.id from orders o join customers c on c.email = o.email",
        "select 1 from orders o left join customers c on c.email = o.email where c.id is null",
        "select 1 from orders join daily using (day)",
        "select 1 from orders cross join customers",
        "with customers as (select * from customers where id > 0) "
        "select 1 from orders o join customers c on c.id = o.customer_id",
    ],
    "inner_join_nullable": [
        "select 1 from orders o left join agents a on a.agent_id = o.agent_id",
        "select 1 from orders o join agents a on a.agent_id = coalesce(o.agent_id, -1)",
        "select 1 from orders o join agents a on a.agent_id = o.agent_id where o.agent_id is not null",
        "select 1 from (select * from orders where agent_id is not null) o join agents using (agent_id)",
        "select 1 from orders o join agents a on a.agent_id is not distinct from o.agent_id",
        "select 1 from orders o join customers c on c.code = o.email",
    ],
    "outer_join_undone": [
        "select 1 from orders o left join customers c on c.id = o.customer_id and c.country = 'NO'",
        "select 1 from orders o left join agents a using (agent_id) where a.name is null",
        "select 1 from orders o left join agents a using (agent_id) where a.name = 'x' or a.name is null",
        "select 1 from orders o left join agents a using (agent_id) where coalesce(a.name, '') <> 'x'",
        "select 1 from orders o left join agents a using (agent_id) where a.name is distinct from 'x'",
        "select 1 from orders o left join agents a using (agent_id) where amount > 0 and agent_id > 0",
        "select 1 from orders o left join versions v on v.version_key = o.id where v.is_current is not true",
    ],
    "not_in_nullable": [
        "select 1 from customers where id not in (select customer_id from orders)",
        "select 1 from agents where agent_id not in (select agent_id from orders where agent_id is not null)",
        "select 1 from agents where agent_id not in (select coalesce(agent_id, -1) from orders)",
        "select 1 from agents where agent_id not in (select o.agent_id from orders o where o.agent_id > 0)",
        "select 1 from agents where agent_id in (select agent_id from orders)",
        "select 1 from customers where country not in ('NO', 'SE')",
    ],
    "sum_of_distinct_counts": [
        "select sum(n), max(buyers) from daily",
        "select sum(n) from (select count(distinct id) as n from orders group by day) t",
        "select count(distinct customer_id), sum(amount) from orders",
    ],
    "unguarded_division": [
        "select amount / 100.0, amount / (60 * 60), amount % 7, amount / -2, amount / power(2, id) from orders",
        "select amount / nullif(quantity, 0), amount / cast(greatest(quantity, 1) as float) from orders",
        "select case when quantity = 0 then null else amount / quantity end from orders",
        "select case when o.quantity > 0 and amount > 0 then amount / quantity end from orders o",
        "select o.amount / f.amount from orders o left join facts f on f.id = o.id and f.amount > 0",
        "select o.amount / o.quantity from orders o join facts f on f.id = o.id and o.quantity > 0",
        "select case quantity when 0 then 0 else amount / quantity end from orders",
        "select case when coalesce(agent_id, 0) = 0 then 0 else amount / agent_id end from orders",
        "select amount / case when quantity = 0 then 1 else quantity end from orders",
        "select case when id <> quantity then amount / (id - quantity) end from orders",
        "select amount / quantity from orders where quantity <> 0",
        "select sum(amount) / count(*), sum(amount) / count(distinct email) from orders group by day",
        "select sum(amount) / sum(quantity) from orders group by day having sum(quantity) > 0",
        "select 1 / count(*) over () from orders",
        "select 1 / (count(*) + 1) from orders",
        "select 1 / n from daily",
        "select 1 / q from (select quantity as q from orders where quantity > 0) t",
    ],
}


def examples(by_rule):
    return [
        pytest.param(rule, sql, id=f"{rule}-{at}") for rule in RULES for at, sql in enumerate(by_rule[rule])
    ]


def found(folder, sql):
    (folder / "1_tables.sql").write_text(TABLES)
    (folder / "2_load.sql").write_text(sql)
    return [(finding.rule, finding.status) for finding in review(folder).findings]


@pytest.mark.parametrize(("rule", "sql"), examples(FAULTS))
def test_fires_alone(tmp_path, rule, sql):
    assert found(tmp_path, sql) == [(rule, "fail")]


@pytest.mark.parametrize(("rule", "sql"), examples(CORRECT))
def test_stays_quiet(tmp_path, rule, sql):
    assert found(tmp_path, sql) == []


@pytest.mark.parametrize(
    ("dialect", "sql", "rules"),
    [
        ("snowflake", "select div0(amount, quantity), div0null(amount, quantity) from orders", []),
        (
            "snowflake",
            "select iff(quantity = 0 and id > 1, 0, amount / quantity) from orders",
            ["unguarded_division"],
        ),
        ("oracle", "select decode(quantity, 0, 0, amount / quantity) from orders", []),
        ("oracle", "select decode(quantity, 0, amount / quantity, 0) from orders", ["unguarded_division"]),
        ("oracle", "select 1 from orders o, agents a where o.agent_id = a.agent_id(+)", []),
        (
            "oracle",
            "select 1 from agents a, orders o where o.agent_id = a.agent_id(+) and a.name = 'x'",
            ["outer_join_undone"],
        ),
        ("oracle", "select 1 from orders o, agents a where o.agent_id(+) = a.agent_id(+)", ["unreadable"]),
        (
            "spark",
            "insert overwrite table sales partition (id = 1) select amount, quantity from orders",
            ["insert_without_columns"],
        ),
        (
            "postgres",
            "\\set ON_ERROR_STOP on\ntruncate sales; insert into sales (id) select id from orders",
            [],
        ),
        ("postgres", "\\i other.sql", ["unreadable"]),
        ("tsql", "set nocount on\ndelete from sales\ninsert into sales (id) select id from orders\ngo", []),
        ("tsql", "print 'x'\nupdate sales set amount = amount / id", ["unguarded_division"]),
        ("tsql", "print 'x' update sales set amount = amount / id", ["unreadable"]),
    ],
)
def test_the_habits_of_each_dialect(tmp_path, dialect, sql, rules):
    (tmp_path / "1_tables.sql").write_text(TABLES)
    (tmp_path / "2_load.sql").write_text(sql)
    assert [finding.rule for finding in review(tmp_path, dialect=dialect).findings] == rules
