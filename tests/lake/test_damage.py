"""A table that has lost a file is named, nothing is written, and the command that the message gives mends it."""

import re
import shutil
from pathlib import Path

import pytest
from deltalake import DeltaTable

from sparkeval.cli import main
from sparkeval.errors import SparkevalError
from sparkeval.lake import Lake, finished
from sparkeval.sources.reading import read_source


@pytest.fixture(scope="module")
def originals(tmp_path_factory, publish):
    """Lakes of one run and of two."""
    one = Lake(tmp_path_factory.mktemp("one"))
    publish(one, "a", 1.0)
    two = Lake(shutil.copytree(one.root, tmp_path_factory.mktemp("two") / "lake"))
    publish(two, "b", 2.0)
    return {1: one, 2: two}


def contents(lake):
    return {path: path.read_bytes() for path in Path(lake.root).rglob("*") if path.is_file()}


def commit(version):
    return lambda table: (table / "_delta_log" / f"{version:020}.json").unlink()


def last_commit_without_trace(table):
    for path in table.glob(f"_delta_log/*{1:020}*"):
        path.unlink()


def first_data_file(table):
    Path(DeltaTable(table, version=0).file_uris()[0]).unlink()


@pytest.mark.parametrize(
    ("runs", "table", "harm", "lost"),
    [
        (1, "predictions", commit(0), ["a"]),
        (1, "runs", commit(0), ["a"]),
        (1, "metrics", shutil.rmtree, ["a"]),
        (2, "predictions", commit(0), ["a"]),
        (2, "metrics", commit(0), ["a"]),
        (2, "predictions", first_data_file, ["a"]),
        (2, "runs", first_data_file, ["a"]),
        (2, "predictions", last_commit_without_trace, ["b"]),
        (2, "runs", last_commit_without_trace, ["b"]),
    ],
)
@pytest.mark.slow
def test_damage_is_named_and_deleting_the_harmed_runs_mends_it(
    originals, tmp_path, spark, publish, stored, capsys, runs, table, harm, lost
):
    lake = Lake(shutil.copytree(originals[runs].root, tmp_path / "lake"))
    harm(Path(lake.tables.path(table)))
    before = contents(lake)
    for use in (
        lambda: lake.sql(spark, f"SELECT * FROM {table}"),
        lambda: lake.read_run("a", [table]),
        lambda: lake.compact(spark),
        lambda: publish(lake, "new", 3.0),
    ):
        with pytest.raises(SparkevalError, match=f"results/{table} is damaged") as raised:
            use()
    assert contents(lake) == before

    command = re.search("`sparkeval (.*)`", str(raised.value))[1].split()
    assert command == ["delete", *lost]
    assert main([*command, "--lake", lake.root]) == 0, capsys.readouterr().err
    publish(lake, lost[0], 3.0)
    expected = dict(list({"a": [1.0] * 3, "b": [2.0] * 3}.items())[:runs]) | {lost[0]: [3.0] * 3}
    assert stored(lake, "predictions", "score") == expected
    assert sorted(lake.runs().run_id) == sorted(expected)


@pytest.mark.parametrize("table", ["predictions", "runs"])
def test_rows_that_the_owner_deleted_are_no_damage(originals, tmp_path, spark, table):
    lake = Lake(shutil.copytree(originals[2].root, tmp_path / "lake"))
    DeltaTable(lake.tables.path(table)).delete("run_id = 'b'")
    assert [row.run_id for row in lake.sql(spark, "SELECT run_id FROM predictions").collect()] == ["a"] * 3
    finished.check_run_id(lake, "new", False)


@pytest.mark.parametrize("harm", [commit(0), first_data_file, lambda table: shutil.rmtree(table / "_delta_log")])
def test_a_damaged_dataset_is_neither_read_nor_added_to(lake, spark, harm):
    rows = spark.range(0, 3, 1, 1)
    lake.write_dataset(rows, "rows")
    harm(Path(lake.tables.dataset_path("rows")))
    before = contents(lake)
    for use in (
        lambda: lake.sql(spark, "SELECT * FROM rows"),
        lambda: lake.write_dataset(rows, "rows", "append"),
        lambda: read_source("rows", lake),
    ):
        with pytest.raises(SparkevalError, match="datasets/rows is damaged"):
            use()
    assert contents(lake) == before
