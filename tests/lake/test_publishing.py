import errno
import json
from pathlib import Path

import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake

from sparkeval import storage
from sparkeval.errors import InputError
from sparkeval.lake import Lake, delta_log, querying
from sparkeval.lake.publishing import publishing
from sparkeval.lake.table_store import TableStore
from sparkeval.spark.settings import temporary_settings
from sparkeval.tables import FORMAT_VERSION, TABLES

SESSION_DEFAULTS = {
    f"spark.databricks.delta.properties.defaults.{name}": value
    for name, value in {
        "enableDeletionVectors": "true",
        "enableTypeWidening": "true",
        "enableRowTracking": "true",
        "appendOnly": "true",
        "columnMapping.mode": "name",
        "feature.v2Checkpoint": "supported",
    }.items()
}


class Stopped(BaseException):
    """Ends a publish where it stands. Nothing catches it, so the lake is left as a kill would leave it."""


def stop(*_):
    raise Stopped


def seen_by_sql(lake, spark):
    rows = lake.sql(spark, "SELECT run_id, value FROM metrics UNION ALL SELECT run_id, score FROM predictions")
    return sorted(map(tuple, rows.collect()))


def test_a_run_stopped_at_any_step_is_unseen_and_heals(lake, spark, publish, stored, monkeypatch):
    publish(lake, "old", 1.0)
    append = TableStore.append
    for last in ("metrics", "runs"):
        with monkeypatch.context() as patch, pytest.raises(Stopped):
            patch.setattr(
                TableStore, "append", lambda *given, last=last: (stop if given[3] == last else append)(*given)
            )
            publish(lake, "new", 2.0)
        assert stored(lake, "predictions", "score")["new"] == [2.0] * 3
        assert seen_by_sql(lake, spark) == [("old", 1.0)] * 5
        assert list(lake.runs().run_id) == ["old"]
        with pytest.raises(InputError, match="no run 'new'"):
            lake.read_run("new")

    publish(lake, "new", 3.0)
    assert seen_by_sql(lake, spark) == [("new", 3.0)] * 5 + [("old", 1.0)] * 5
    assert storage.names_in(lake.files.model_path("new", "tree")) == ["3.0.json"]
    assert lake.files.pending() == []


def test_a_finished_run_is_replaced_only_when_asked_and_never_seen_mixed(lake, spark, publish, stored):
    publish(lake, "it", 1.0)
    with pytest.raises(InputError, match=r"already exists.*--replace"):
        publish(lake, "it", 2.0)
    opened_before = lake.sql(spark, "SELECT value FROM metrics")

    meanwhile = []
    publish(lake, "it", 2.0, replace=True, then=lambda: meanwhile.append(seen_by_sql(lake, spark)))

    assert meanwhile == [[("it", 1.0)] * 5]
    assert [row.value for row in opened_before.collect()] == [1.0, 1.0]
    assert stored(lake, "metrics", "value") == {"it": [2.0, 2.0]}
    assert len(lake.runs()) == 1
    assert storage.names_in(lake.files.model_path("it", "tree")) == ["2.0.json"]


@pytest.mark.slow
def test_a_run_is_replaced_in_a_folder_that_only_spark_can_write_to(tmp_path, spark, publish):
    lake = Lake(tmp_path / "a|b [c]")
    publish(lake, "it", 1.0)
    publish(lake, "it", 2.0, replace=True)
    assert list(lake.read_run("it", ["metrics"])["metrics"].value) == [2.0, 2.0]


def test_a_run_with_a_unicode_line_separator_in_its_name_is_replaced(lake, publish):
    publish(lake, "it", 1.0)
    publish(lake, "it", 2.0, replace=True, name="a\u2028b\x85c")
    assert list(lake.runs()["name"]) == ["a\u2028b\x85c"]


def test_spark_writes_where_the_file_system_has_no_hard_links(tmp_path, spark, publish, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    publish(lake := Lake(tmp_path), "it", 1.0)
    (commit,) = DeltaTable(lake.tables.path("runs")).history()
    assert commit["engineInfo"].startswith("Apache-Spark")


@pytest.mark.parametrize("brackets", ["[a]", "(a)"])
@pytest.mark.slow
def test_delta_rs_reads_every_table_at_the_oldest_protocol(tmp_path, spark, brackets):
    lake = Lake(tmp_path / f"l'été 100% {brackets} `b` #c ${{env:HOME}}")
    tables = {name: pd.DataFrame({"model": [name]}) for name in TABLES if name != "runs"}
    with temporary_settings(spark, SESSION_DEFAULTS):
        with publishing(lake, spark, {"run_id": "all", "versions": {"a": "1"}}, tables):
            pass
        lake.write_dataset(spark.range(1), "rows")
        assert {name: spark.conf.get(name) for name in SESSION_DEFAULTS} == SESSION_DEFAULTS

    assert delta_log.delta_table(lake.tables.dataset_path("rows")).protocol().min_reader_version == 1
    for name, declared in TABLES.items():
        table = delta_log.delta_table(lake.tables.path(name))
        assert (table.protocol().min_reader_version, table.protocol().min_writer_version) == (1, 2)
        comments = [(field.name, field.metadata["comment"]) for field in table.schema().fields]
        assert comments == [(field.name, field.comment) for field in declared.fields]
    read = lake.read_run(None, TABLES)
    assert {name: list(read[name].model) for name in tables} == {name: [name] for name in tables}
    assert read["runs"].versions[0] == {"a": "1"}
    assert lake.sql(spark, "SELECT model FROM gains").first().model == "gains"
    with publishing(lake, spark, {"run_id": "other"}, {}):
        pass
    lake.delete_runs(spark, ["other"])
    assert list(lake.runs().run_id) == ["all"]


def test_a_newer_format_is_refused_and_credentials_are_not_stored(lake, spark, publish, stored):
    url = "jdbc:postgresql://me:hunter2@db/sales?password=hunter2"
    publish(lake, "now", 1.0, source=url, config=json.dumps({"source": url}))
    run = lake.runs().iloc[0]
    assert run.source == json.loads(run.config)["source"] == "jdbc:postgresql://***@db/sales?password=***"
    assert list(run.tables) == ["metrics", "predictions"]
    assert not Path(lake.tables.path("checks")).exists()

    DeltaTable(lake.tables.path("runs")).update(new_values={"format_version": FORMAT_VERSION + 1})
    for use in (
        lake.runs,
        lambda: lake.read_run("now"),
        lambda: lake.sql(spark, "SELECT * FROM metrics"),
        lambda: lake.check_dataset("rows"),
        lambda: lake.delete_runs(spark, ["now"]),
        lambda: lake.compact(spark),
        lambda: lake.register(spark, "results"),
        lambda: publish(lake, "next", 2.0),
    ):
        with pytest.raises(InputError, match=f"format version {FORMAT_VERSION + 1}.*Upgrade"):
            use()
    assert stored(lake, "metrics", "value") == {"now": [1.0, 1.0]}


def test_delete_and_compact_keep_the_other_runs(lake, spark, publish, stored, monkeypatch, caplog):
    for value, run_id in enumerate(["a", "a.b", "é-2"]):
        publish(lake, run_id, float(value))
    with pytest.raises(Stopped):
        publish(lake, "half", 9.0, then=stop)
    with pytest.raises(InputError, match="no run 'typo'"):
        lake.delete_runs(spark, ["a.b", "typo"])
    # As if its job had been killed just after writing the `runs` row.
    lake.files.mark_pending("a.b")

    monkeypatch.setattr(querying, "MANY_FILES", 1)

    lake.delete_runs(spark, ["a"])
    lake.sql(spark, "SELECT 1")
    lake.compact(spark)
    lake.sql(spark, "SELECT 1")

    assert caplog.text.count("`sparkeval compact` makes") == 1
    assert list(lake.runs().run_id) == ["é-2", "a.b"]
    assert stored(lake, "predictions", "score") == {"a.b": [1.0] * 3, "é-2": [2.0] * 3}
    assert storage.names_in(f"{lake.root}/models") == ["a.b", "é-2"]
    assert storage.names_in(f"{lake.root}/reports") == ["a.b.html", "é-2.html"]
    assert lake.files.pending() == []
    for name in ("runs", "metrics", "predictions"):
        table = DeltaTable(lake.tables.path(name))
        assert (len(table.file_uris()), table.protocol().min_reader_version) == (1, 1)


@pytest.mark.parametrize("columns", [["id", "part"], ["id", "part", "a b"]])
def test_overwriting_a_dataset_keeps_its_properties_and_none_of_its_rows(lake, spark, columns):
    kept = {"delta.enableChangeDataFeed": "true", "delta.deletedFileRetentionDuration": "interval 30 days"}
    path = lake.tables.dataset_path("rows")
    write_deltalake(path, pd.DataFrame({"id": [1, 2], "part": [1, 2]}), partition_by="part", configuration=kept)

    with temporary_settings(spark, {"spark.sql.sources.partitionOverwriteMode": "dynamic"}):
        lake.write_dataset(spark.range(1, 2).select(["id"] * len(columns)).toDF(*columns), "rows", "overwrite")

    detail = spark.sql(f"DESCRIBE DETAIL delta.`{path}`").first()
    assert kept.items() <= detail.properties.items() and detail.partitionColumns == ["part"]
    assert [row.asDict() for row in lake.sql(spark, "SELECT * FROM rows").collect()] == [dict.fromkeys(columns, 1)]


def test_small_tables_get_checkpoints_that_spark_reads_and_keep_their_owners_changes(lake, spark):
    path, rows = lake.tables.path("metrics"), pd.DataFrame({"metric": ["f1"], "value": 0.5})
    lake.tables.append(spark, "first", "metrics", rows)
    spark.sql(f"ALTER TABLE delta.`{path}` ALTER COLUMN value COMMENT 'ours'")
    spark.sql(f"ALTER TABLE delta.`{path}` ADD COLUMN owner string")
    for number in range(50):
        lake.tables.append(spark, f"run{number}", "metrics", rows)
    assert list(Path(path).glob("_delta_log/*.checkpoint.parquet"))
    for commit in Path(path).glob(f"_delta_log/{'0' * 19}?.*"):
        commit.unlink()
    stored = spark.read.format("delta").load(str(Path(path).rename(Path(path).with_name("moved"))))
    assert stored.where("value = 0.5 AND owner IS NULL").count() == 51
    assert stored.schema["value"].metadata["comment"] == "ours"


def test_a_table_of_many_parts_is_stored_in_its_order(lake, spark):
    parts = [pd.DataFrame({"metric": [f"{part:02}"] * 100}) for part in range(40)]
    for run_id in ("creates", "appends"):
        lake.tables.append(spark, run_id, "metrics", pd.concat(parts, ignore_index=True))
    stored = [pd.read_parquet(file)["metric"] for file in Path(lake.tables.path("metrics")).glob("*.parquet")]
    assert [(len(each), each.is_monotonic_increasing) for each in stored] == [(4_000, True)] * 2


def test_a_table_of_many_batches_is_read_in_its_order(lake, spark):
    lake.tables.append(spark, "long", "metrics", pd.DataFrame({"value": map(float, range(50_000))}))
    table = delta_log.delta_table(lake.tables.path("metrics"))
    for _ in range(10):
        assert delta_log.select(table, "*", "run_id = 'long'")["value"].tolist() == list(range(50_000))
