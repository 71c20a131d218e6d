"""What a run saw at the time outweighs what the data show of that time now."""

REFERENCES = "check: references, table: t, key: shop, to: {file: shops.csv, key: shop}"


def with_ten_days(project, *checks):
    project.data("day,shop", *(f"2026-03-{day:02},{n % 4}" for day in range(1, 11) for n in range(40)))
    project.define(*checks, table="time: day")


def test_keys_that_a_dimension_lost_today_are_new(anywhere):
    with_ten_days(anywhere, REFERENCES)
    anywhere.data("shop", *"0123", name="shops")
    assert anywhere.run(9).status == "pass"
    anywhere.data("shop", *"012", name="shops")
    (result,) = anywhere.run(10)
    assert result.news == "new"
    assert result.why[-1].startswith("It is new: the check passed for 2026-03-09.")
    assert result.why[-1].endswith("has lost keys.")


def test_without_an_earlier_run_it_may_be_either(project):
    with_ten_days(project, REFERENCES)
    project.data("shop", *"012", name="shops")
    (result,) = project.run(10)
    assert result.news is None and "has lost keys, or it is old" in result.why[-1]


def test_a_pass_within_a_tolerance_does_not_make_an_old_fault_new(project):
    check = "name: low, check: range, table: t, column: shop, max: 2"
    with_ten_days(project, f"{check}, tolerance: 50%")
    assert project.run(9).status == "pass"
    with_ten_days(project, f"{check}, tolerance: 5%")
    assert project.run(10)[0].why[-1].startswith("It is not new")
