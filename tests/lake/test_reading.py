"""A table's frame is the same whether Delta or plain Parquet reads it."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

from sparkeval.lake import delta_log
from sparkeval.lake.reading import read_version
from sparkeval.sources.reading import read_source

COLUMNS = """id AS n, id % 2 AS odd, id / 3BD AS third, timestamp_micros(id) AS at, named_struct('a', array(id)) AS s,
    map('k', id) AS m, CAST(NULL AS STRING) AS nothing"""


def is_read_by_delta(spark, path):
    """Checks the latest version against Delta's own reading of it."""
    ours, theirs = read_version(spark, path, delta_log.commits(path)[0]), spark.read.format("delta").load(path)
    assert ours.schema == theirs.schema
    assert sorted(ours.collect(), key=repr) == sorted(theirs.collect(), key=repr) != []
    return (
        "Delta"
        in ours._jdf.queryExecution().sparkPlan().collectLeaves().head().relation().fileFormat().getClass().getName()
    )


@pytest.fixture
def rows(spark):
    return spark.sql(f"SELECT {COLUMNS} FROM range(0, 4, 1, 1)").withMetadata(
        "n", {"ml_attr": {"vals": ["a"], "max": 1.0}}
    )


def test_a_table_that_lost_rows_and_gained_a_column_is_read_as_parquet(spark, rows, tmp_path):
    path = str(tmp_path / "day=1" / "a {1} %20*")
    rows.write.format("delta").save(path)
    rows.where("n > 0").write.format("delta").mode("overwrite").save(path)
    rows.where("n = 0").withColumn("new", F.lit(7)).write.format("delta").save(path, mode="append", mergeSchema=True)
    assert not is_read_by_delta(spark, path)


@pytest.mark.parametrize("options", [{"partitionBy": "odd"}, {"delta.columnMapping.mode": "name"}])
def test_other_tables_are_left_to_delta(spark, rows, tmp_path, options):
    rows.write.format("delta").save(str(tmp_path), **options)
    assert is_read_by_delta(spark, str(tmp_path))


def test_a_dataset_of_vectors_is_not_taken_for_damaged(spark, rows, lake):
    for mode in ("create", "append"):
        lake.write_dataset(rows.select(array_to_vector(F.array("n")).alias("v")), "vectors", mode)
    assert is_read_by_delta(spark, lake.tables.dataset_path("vectors"))
    assert read_source("vectors", lake).frame.count() == lake.sql("SELECT v FROM vectors").count() == 8


def test_padded_text_keeps_its_type(spark, tmp_path):
    spark.sql(f"CREATE TABLE delta.`{tmp_path}/padded` (code CHAR(3) COMMENT 'Padded') USING delta")
    spark.sql(f"INSERT INTO delta.`{tmp_path}/padded` VALUES ('a')")
    assert not is_read_by_delta(spark, f"{tmp_path}/padded")


def test_an_emptied_data_file_is_an_error_and_not_fewer_rows(spark, tmp_path):
    for value in range(2):
        write_deltalake(tmp_path, pa.table({"n": [value]}), mode="append")
    next(tmp_path.glob("*.parquet")).write_bytes(b"")
    with pytest.raises(Exception, match="FAILED_READ_FILE"):
        read_version(spark, str(tmp_path), 1).collect()


def test_a_table_that_lost_only_its_checkpoint_is_read(spark, tmp_path):
    write_deltalake(tmp_path, pa.table({"n": [7]}))
    DeltaTable(tmp_path).create_checkpoint()
    next(tmp_path.glob("_delta_log/*.checkpoint.parquet")).unlink()
    assert read_version(spark, str(tmp_path), 0).first().n == 7
