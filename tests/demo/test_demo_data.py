import datetime as dt
import shutil
import sqlite3
from contextlib import closing

import duckdb
import pytest
import yaml

from dvkit.demo import build
from dvkit.demo.shop import TIMEZONE
from dvkit.errors import DvkitError

LAST_DAY = dt.date(2026, 3, 11)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("demo"), LAST_DAY).parent


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "it's a copy")


def ask(folder, query):
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as warehouse:
        return warehouse.execute(query).fetchall()


def lost_orders(folder):
    return ask(
        folder,
        """select distinct ordered_at::date, channel from stg_orders where status = 'paid'
        and order_id not in (select order_id from fact_sales union all select order_id from etl_rejects)""",
    )


def test_staging_is_a_copy_of_the_shop(built):
    query = "select count(*), sum(quantity), count(salesperson_id), max(ordered_at) || '' from "
    with closing(sqlite3.connect(built / "shop.sqlite")) as shop:
        assert shop.execute(query + "orders").fetchall() == ask(built, query + "stg_orders")


def test_only_the_last_days_online_orders_are_lost(built):
    assert lost_orders(built) == [(LAST_DAY, "online")]


def test_nine_percent_have_no_place_on_the_last_day(built):
    shares = "select date_key, round(avg((geography_key = -1)::int), 2) as share from fact_sales group by 1"
    assert ask(built, f"{shares} having share > 0.03") == [(20260311, 0.09)]


def test_garden_vanishes_on_the_last_day(built):
    sales = "fact_sales join dim_product using (product_key)"
    assert ask(built, f"select max(date_key) from {sales} where category = 'Garden'") == [(20260310,)]


def test_the_north_has_only_its_morning_on_the_last_day(built):
    hours = "select counted_at::date, region, count(distinct counted_at) as hours"
    visits = "fact_visits join dim_store using (store_key)"
    assert ask(built, f"{hours} from {visits} group by all having hours <> 12") == [(LAST_DAY, "North", 4)]


def test_yesterday_is_reckoned_in_the_suites_zone(built):
    assert yaml.safe_load((built / "dvkit.yml").read_bytes())["timezone"] == TIMEZONE


def test_a_current_demo_is_not_written_again(folder):
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    assert build(folder, LAST_DAY) == folder / "dvkit.yml"
    assert before == {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_stale_demo_moves_on_and_keeps_the_users_edits(folder):
    (folder / "dvkit.yml").write_text("name: mine")
    build(folder, dt.date(2026, 3, 12))
    assert lost_orders(folder) == [(dt.date(2026, 3, 12), "online")]
    assert (folder / "dvkit.yml").read_text() == "name: mine"


def test_mending_the_join_brings_the_orders_back(folder):
    script = folder / "etl/4_fact_sales.sql"
    script.write_text(script.read_text().replace("join dim_salesperson", "left join dim_salesperson"))
    build(folder, LAST_DAY)
    assert lost_orders(folder) == []


def test_a_broken_script_is_named_and_the_data_survives(folder):
    (folder / "etl/1_tables.sql").write_text("crate table")
    with pytest.raises(DvkitError, match=r"1_tables\.sql failed"):
        build(folder, LAST_DAY)
    assert lost_orders(folder) == [(LAST_DAY, "online")]


def test_changed_data_is_not_replaced(folder):
    (folder / "exports/finance.csv").write_text("mine")
    with pytest.raises(DvkitError, match=r"finance\.csv has been changed"):
        build(folder, dt.date(2026, 3, 12))
    assert (folder / "exports/finance.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["dvkit.yml", "warehouse.duckdb"])
def test_a_strangers_file_stops_the_build_before_anything_is_written(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(DvkitError, match="is not the demo's"):
        build(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DvkitError, match="Choose another folder"):
        build(tmp_path / "file")
