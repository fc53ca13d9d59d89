import pytest

from sparkeval.errors import InputError
from sparkeval.lake import Lake
from sparkeval.spark.settings import temporary_settings
from sparkeval.tables import TABLES


@pytest.fixture(scope="module")
def lake(tmp_path_factory, spark, publish):
    """One finished run, half of another, and two datasets."""
    lake = Lake(tmp_path_factory.mktemp("lake"))
    publish(lake, "whole", 0.5)
    with pytest.raises(ZeroDivisionError):
        publish(lake, "half", 0.25, then=lambda: 1 / 0)
    lake.write_dataset(spark.range(0, 4, 1, 1), "my-rows")
    lake.write_dataset(spark.range(0, 7, 1, 1), "metrics")
    return lake


def test_results_and_datasets_join_by_name(lake, spark):
    query = """SELECT (SELECT count(*) FROM `my-rows`), (SELECT count(*) FROM dataset_metrics), sum(value)
               FROM METRICS JOIN runs USING (run_id)"""
    assert tuple(lake.sql(spark, query).first()) == (4, 7, 1.0)


def test_a_table_that_no_run_has_filled_is_empty(lake, spark):
    rows = lake.sql("SELECT * FROM comparisons")
    assert (rows.columns, rows.count()) == (TABLES["comparisons"].columns, 0)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * FROM metrcs", "no table 'metrcs'. Did you mean 'metrics'"),
        ("SELECT valu FROM metrics", "`valu` cannot be resolved.*`value`"),
        ("SELEC 1", "Syntax error"),
    ],
)
def test_a_bad_query_gets_one_line(lake, spark, query, message):
    with pytest.raises(InputError, match=message) as refusal:
        lake.sql(spark, query)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    "query", ["DELETE FROM metrics", "UPDATE metrics SET value = 1", "INSERT INTO metrics SELECT * FROM metrics"]
)
def test_a_query_cannot_change_results(lake, spark, stored, query):
    with pytest.raises(InputError):
        lake.sql(spark, query)
    assert stored(lake, "metrics", "value") == {"whole": [0.5, 0.5], "half": [0.25, 0.25]}


@pytest.mark.slow
def test_registered_views_show_whole_runs_to_a_session_that_knows_no_sparkeval(lake, spark, publish):
    assert lake.register(spark, "evals") == ["dataset_metrics", "metrics", "predictions", "runs"]
    other = spark.newSession()
    try:
        assert {row.run_id for row in other.table("evals.metrics").collect()} == {"whole"}
        publish(lake, "later", 0.0)
        assert {row.run_id for row in other.table("evals.metrics").collect()} == {"whole", "later"}
    finally:
        spark.sql("DROP DATABASE evals CASCADE")
        lake.delete_runs("later")


def test_an_empty_lake_is_queried_without_being_made(tmp_path, spark):
    lake = Lake(tmp_path / "none")
    assert lake.sql(spark, "SELECT * FROM runs").count() == 0
    lake.compact(spark)
    with pytest.raises(InputError, match="holds no runs"):
        lake.register(spark, "evals")
    assert lake.runs().empty
    assert not (tmp_path / "none").exists()


def test_a_variable_in_a_literal_stays_text_in_any_session(lake, spark):
    with temporary_settings(spark, {"spark.sql.variable.substitute": "true"}):
        assert lake.sql(spark, "SELECT '${env:HOME}' FROM runs").first()[0] == "${env:HOME}"
