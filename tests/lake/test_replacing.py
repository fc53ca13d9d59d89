"""Wherever a replacement stops, the lake shows the old run or the new one, whole."""

import itertools
import shutil

import pandas as pd
import pytest
from deltalake import DeltaTable, QueryBuilder

from sparkeval import storage
from sparkeval.errors import InputError, SparkevalError
from sparkeval.experiment.deployed import SavedModel
from sparkeval.lake import Lake, finished, replacing
from sparkeval.lake.publishing import publishing
from sparkeval.lake.table_store import TableStore

CHANGES = [(storage, name) for name in ("write_text", "move", "copy", "remove")]
CHANGES += [(replacing, "_delete"), (replacing, "_add")]


class Killed(BaseException):
    """Nothing catches it, so the lake is left as a kill would leave it."""


def kill(*_):
    raise Killed


def seen(lake, run_id="it"):
    """Every figure and file of the run, as the commands that start no JVM read them."""
    tables = lake.read_run(run_id, ["metrics", "predictions"])
    files = storage.names_in(lake.files.model_path(run_id, "tree")), storage.read_text(lake.files.report_path(run_id))
    return [*tables["metrics"].value, *tables["predictions"].score], *files


def whole(value):
    return [value] * 5, [f"{value}.json"], str(value)


def seen_by_another_engine(lake):
    query = QueryBuilder()
    for table in ("runs", "metrics", "predictions"):
        query.register(table, DeltaTable(lake.tables.path(table)))
    return [
        value
        for column, table in (("value", "metrics"), ("score", "predictions"))
        for batch in query.execute(f"SELECT {column} FROM {table} JOIN runs USING (run_id) WHERE runs.run_id = 'it'")
        for value in batch[column].to_pylist()
    ]


@pytest.fixture(scope="module")
def original(tmp_path_factory, spark, publish):
    """Two runs that share their data files, as compaction leaves them."""
    lake = Lake(tmp_path_factory.mktemp("original"))
    publish(lake, "it", 1.0)
    publish(lake, "other", 5.0)
    for table in ("runs", "metrics", "predictions"):
        DeltaTable(lake.tables.path(table)).optimize.compact()
    return lake


@pytest.fixture
def lake(original, tmp_path):
    return Lake(shutil.copytree(original.root, tmp_path / "lake"))


def test_killed_before_the_new_run_is_whole(lake, publish, monkeypatch):
    for module, name in ((TableStore, "append"), (replacing, "mark_ready")):
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(module, name, kill)
            publish(lake, "it", 2.0, replace=True)
        assert seen_by_another_engine(lake) == [1.0] * 5
        assert seen(lake) == whole(1.0)
    with pytest.raises(ZeroDivisionError):
        publish(lake, "it", 2.0, replace=True, then=lambda: 1 / 0)
    assert seen(lake) == whole(1.0)
    assert storage.names_in(f"{lake.root}/replacing") == []


def test_killed_at_each_step_of_the_swap(lake, publish, monkeypatch, tmp_path, spark):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        mark = replacing.mark_ready
        patch.setattr(replacing, "mark_ready", lambda draft: kill(mark(draft)))
        publish(lake, "it", 2.0, replace=True)

    for allowed in itertools.count():
        copy, made = Lake(shutil.copytree(lake.root, tmp_path / str(allowed))), itertools.count()

        def limited(change, made=made, allowed=allowed):
            return lambda *given: (change if next(made) < allowed else kill)(*given)

        with monkeypatch.context() as patch:
            for module, name in CHANGES:
                patch.setattr(module, name, limited(getattr(module, name)))
            try:
                copy.runs()
                break
            except Killed:
                assert seen_by_another_engine(copy) in ([1.0] * 5, [], [2.0] * 5)
        assert (seen(copy), seen(copy, "other")) == (whole(2.0), whole(5.0))
        assert seen_by_another_engine(copy) == [2.0] * 5
        assert (len(copy.runs()), copy.files.pending()) == (2, [])
    assert allowed > 12
    assert copy.sql(spark, "SELECT sum(score) FROM predictions").first()[0] == 21


def test_the_old_runs_other_tables_go_and_new_ones_come(lake, spark):
    with publishing(lake, spark, {"run_id": "it"}, {"gains": pd.DataFrame({"model": ["new"]})}, replace=True):
        pass
    assert list(lake.read_run("it", ["gains"])["gains"].model) == ["new"]
    assert seen_by_another_engine(lake) == []
    assert lake.files.run_ids() == {"other"}


def test_a_table_that_its_owner_has_given_another_format(lake, spark, publish):
    alter = f"ALTER TABLE delta.`{lake.tables.path('metrics')}` SET TBLPROPERTIES"
    spark.sql(f"{alter} (delta.appendOnly = true, delta.enableChangeDataFeed = true)")
    with pytest.raises(InputError, match=r"delta\.appendOnly"):
        publish(lake, "it", 2.0, replace=True)
    assert seen(lake) == whole(1.0)
    spark.sql(f"{alter} (delta.appendOnly = false)")
    publish(lake, "it", 2.0, replace=True)
    assert (seen(lake), seen(lake, "other")) == (whole(2.0), whole(5.0))


def test_reading_a_runs_files_while_it_is_replaced_is_an_error(lake, publish):
    model = SavedModel(lake, "it", "tree", lake.read_run("it")["runs"])
    assert len(model.table("metrics")) == 2
    with pytest.raises(SparkevalError, match="replaced or deleted"), finished.unchanged(lake, model.run):
        publish(lake, "it", 2.0, replace=True)
    for read in (lambda: model.table("metrics"), lambda: model.described):
        with pytest.raises(SparkevalError, match="replaced or deleted"):
            read()
