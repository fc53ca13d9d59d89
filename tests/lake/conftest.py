import pandas as pd
import pytest
from deltalake import DeltaTable

from sparkeval import storage
from sparkeval.lake import Lake
from sparkeval.lake.publishing import publishing


@pytest.fixture(scope="session")
def publish(spark):
    """Publish a run whose every figure is `value`, with one model file and a report."""

    def publish(lake, run_id, value, *, replace=False, then=lambda: None, **run):
        metrics = pd.DataFrame({"model": "tree", "split": "test", "metric": ["f1", "ks"], "value": value})
        tables = {
            "metrics": metrics,
            "predictions": spark.range(0, 3, 1, 1).selectExpr("id AS row_id", f"{value} AS score"),
            "checks": metrics[:0],
        }
        with publishing(lake, spark, {"run_id": run_id, "kind": "run", **run}, tables, replace) as files:
            storage.write_text(f"{files.model_path(run_id, 'tree')}/{value}.json", "{}")
            storage.write_text(files.report_path(run_id), str(value))
            then()

    return publish


@pytest.fixture(scope="session")
def stored():
    """What a column holds for each run, finished or not, read by delta-rs alone."""

    def stored(lake, table, column):
        rows = DeltaTable(lake.tables.path(table)).to_pyarrow_dataset().to_table().to_pandas()
        return rows.groupby("run_id")[column].apply(sorted).to_dict()

    return stored


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "lake")
