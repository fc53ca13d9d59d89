"""The workers and Spark give the same rows and the same results, whatever has been done to a table."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

import sparkeval
from sparkeval.api.result import RESULT_TABLES
from sparkeval.counts import rows as ways, sampling
from sparkeval.direct import reading, splitting
from sparkeval.direct.files import files_of
from sparkeval.direct.reading import Reader
from sparkeval.spark.plans import NeedsSpark, ScannedFile

COLUMNS = """id, int(rand({0}) < 0.4) AS y, if(id % 50 = 0, NULL, float(round(rand({0} + 10), 2))) AS s,
    cast(rand({0} + 20) AS decimal(9, 7)) AS exact, smallint(id % 5) AS w, timestamp_seconds(id * 40000) AS at,
    elt(int(id % 3) + 1, 'a b/é%', NULL, 'c') AS shop, date_add(DATE '2024-01-30', int(id % 2)) AS day"""
CHANGES = [
    "ALTER TABLE {} ADD COLUMN added string",
    "ALTER TABLE {} ALTER COLUMN s TYPE double",
    "ALTER TABLE {} ALTER COLUMN w TYPE int",
    "ALTER TABLE {} ALTER COLUMN exact TYPE decimal(14, 9)",
    "ALTER TABLE {} RENAME COLUMN id TO `row.id`",
    "DELETE FROM {} WHERE exact < 0.2",
]
CONDITIONS = ["day = '2024-01-31' AND w > 0", "shop RLIKE 'b' OR shop IS NULL", "at < '1970-04-01' AND exact > 0.3"]


def scored(spark, seed, size=400):
    return spark.sql(f"SELECT {COLUMNS.format(seed)} FROM range(0, {size}, 1, 1)")


@pytest.fixture
def assert_same_results(monkeypatch):
    """Evaluate in both ways, and return who read the rows when that was left open."""

    def refuse(_):
        raise NeedsSpark("a test")

    def compare(*given, **options):
        found = sparkeval.evaluate(*given, **options)
        with monkeypatch.context() as patch:
            patch.setattr(ways, "files_of", refuse)
            expected = sparkeval.evaluate(*given, **options)
        assert expected.about["read_by"] == "spark: a test"
        for table in RESULT_TABLES:
            pd.testing.assert_frame_equal(found.to_pandas(table), expected.to_pandas(table), rtol=1e-9, atol=1e-12)
        return found.about["read_by"]

    return compare


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_a_delta_table_after_any_changes_and_in_any_version(
    spark, tmp_path, small_ranges, assert_same_rows, assert_same_results, seed
):
    random, path = np.random.default_rng(seed), str(tmp_path / "the table")
    features = {"delta.columnMapping.mode": "name", "delta.enableTypeWidening": "true"}
    scored(spark, seed).write.format("delta").options(**features).partitionBy(["shop", "day"][seed:]).save(path)
    for change in random.permutation(CHANGES):
        spark.sql(change.format(f"delta.`{path}`"))
    spark.sql(f"INSERT INTO delta.`{path}` SELECT {COLUMNS.format(seed + 5)}, 'new' FROM range(0, 400, 1, 1)")
    for version in (0, random.integers(1, len(CHANGES)), len(CHANGES) + 1):
        frame = spark.read.format("delta").option("versionAsOf", int(version)).load(path)
        assert assert_same_rows(frame) > assert_same_rows(frame.where(random.choice(CONDITIONS))) > 0
    options = {"weight": "w", "by": ["added", ("shop", "day"), "floor(s * 3)"], "baseline": "s", "drop_missing": True}
    assert assert_same_results(path, "y", ["s", "exact"], where=CONDITIONS[2 * seed], **options) == "workers"
    assert assert_same_results(path, "y", "exact", version=0) == "workers"


def test_rows_that_a_deletion_vector_hides_stay_hidden(spark, tmp_path):
    scored(spark, 0).write.format("delta").option("delta.enableDeletionVectors", "true").save(str(tmp_path))
    spark.sql(f"DELETE FROM delta.`{tmp_path}` WHERE id < 100")
    result = sparkeval.evaluate(tmp_path, "y", "exact")
    assert (result.value("rows"), result.about["read_by"]) == (300, "spark: the table has the feature deletionVectors")


def test_a_table_that_changes_during_the_job_is_read_as_it_was(spark, tmp_path, monkeypatch):
    scored(spark, 0).write.format("delta").save(str(tmp_path))
    before = sparkeval.evaluate(tmp_path, "y", "exact").to_pandas("metrics")

    def overwrite_first(frame):
        scored(spark, 1, 50).write.format("delta").mode("overwrite").save(str(tmp_path))
        return files_of(frame)

    monkeypatch.setattr(ways, "files_of", overwrite_first)
    result = sparkeval.evaluate(tmp_path, "y", "exact")
    assert (result.about["read_by"], result.about["source_version"]) == ("workers", 0)
    pd.testing.assert_frame_equal(result.to_pandas("metrics"), before)


def test_parquet_files_of_many_row_groups_with_classes_in_columns_or_in_an_array(
    spark, tmp_path, small_ranges, assert_same_results
):
    random = np.random.default_rng(0)
    for part in range(3):
        shares = random.dirichlet([1, 1, 1], 300).round(2)
        columns = {"y": pa.array(random.choice(list("abc"), 300)).dictionary_encode(), "all": list(shares)}
        table = pa.table(columns | dict(zip("abc", shares.T, strict=True)))
        pq.write_table(table, tmp_path / f"{part}.parquet", row_group_size=70)
    assert assert_same_results(tmp_path, "y", classes={name: name for name in "abc"}) == "workers"
    assert assert_same_results(spark.read.parquet(str(tmp_path)), "y", "all", classes=list("abc")) == "workers"


@pytest.mark.parametrize("sampled", [True, False])
def test_a_worker_that_meets_an_ancient_date_hands_the_job_back(
    spark, tmp_path, monkeypatch, assert_same_results, sampled
):
    days = [date(2024, 1, 1), date(1500, 1, 1)] * 2
    pq.write_table(pa.table({"y": [0, 1, 1, 0], "s": [0.1, 0.9, 0.4, 0.5], "day": days}), tmp_path / "rows.parquet")
    monkeypatch.setattr(sampling, "SAMPLE_RATE", 1.0 if sampled else 1e-9)
    assert assert_same_results(tmp_path, "y", "s", by="day") == "spark: a date is before 1900"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda rows: rows.limit(5), "not a plain scan"),
        (lambda rows: rows.sample(0.5), "not a plain scan"),
        (lambda rows: rows.join(rows, "id"), "not a plain scan"),
        (lambda rows: rows.select("_metadata.row_index"), "metadata"),
        (lambda rows: rows.select(F.input_file_name()), "InputFileName"),
        (lambda rows: rows.cache(), "InMemoryTableScan|Scan In-memory"),
    ],
)
def test_other_frames_are_left_to_spark(spark, tmp_path, change, why):
    pq.write_table(pa.table({"id": [1, 2]}), tmp_path / "rows.parquet")
    frame = change(spark.read.parquet(str(tmp_path)))
    with pytest.raises(NeedsSpark, match=why):
        files_of(frame.select("*"))
    frame.unpersist()


@pytest.mark.parametrize(
    ("columns", "why"),
    [({"N": [1]}, "letter case"), ({"n": [1.5]}, "double for a column of int64"), ({"n": [1] * 99}, "has changed")],
)
def test_a_file_that_differs_from_its_table_is_left_to_spark(spark, tmp_path, read, columns, why):
    pq.write_table(pa.table({"n": [1]} if why == "has changed" else columns), tmp_path / "rows.parquet")
    frame = spark.read.schema("n long").parquet(str(tmp_path))
    pq.write_table(pa.table(columns), tmp_path / "rows.parquet")
    with pytest.raises(NeedsSpark, match=why):
        read(frame)


def test_a_damaged_page_is_not_read_as_numbers(spark, tmp_path, read):
    spark.range(0, 5_000, 1, 1).selectExpr("rand(0)").write.parquet(str(tmp_path / "rows"), compression="none")
    (file,) = Path(tmp_path).glob("rows/*.parquet")
    content = bytearray(file.read_bytes())
    content[2_000] ^= 1
    file.write_bytes(content)
    with pytest.raises(OSError, match="CRC"):
        read(spark.read.parquet(str(file)))


def test_row_groups_outside_a_condition_are_not_read(spark, tmp_path, assert_same_rows):
    columns = {"n": np.arange(100), "t": [f"{n:02}" for n in range(100)], "pair": [{"a": 1, "b": 2}] * 100}
    pq.write_table(pa.table(columns), tmp_path / "rows.parquet", row_group_size=10)
    for condition, read_rows in {"n >= 29 AND n < 35": 20, "t = '50'": 10, "n = 5 OR n = 95": 100}.items():
        frame = spark.read.parquet(str(tmp_path)).where(condition).select("n")
        files, seen = files_of(frame), []
        list(Reader.batches(files.reader, files.tasks[0][0], lambda rows, seen=seen: seen.append(len(rows)) or rows))
        assert sum(seen) == read_rows and assert_same_rows(frame)


def test_columns_that_are_all_outside_the_files_still_have_their_rows(spark, tmp_path, assert_same_rows):
    scored(spark, 0).write.partitionBy("w", "day").parquet(str(tmp_path / "rows"))
    frame = spark.read.schema("missing double, w decimal(3, 0), day date").parquet(str(tmp_path / "rows"))
    assert assert_same_rows(frame) == 400


@pytest.mark.parametrize("seed", range(20))
def test_every_row_group_is_in_exactly_one_task(seed):
    random = np.random.default_rng(seed)
    sizes = (10 ** random.uniform(1, 9.5, random.integers(1, 30))).astype(int).tolist()
    groups = {str(n): random.integers(0, 1_000, random.integers(0, 9)).tolist() for n in range(len(sizes))}
    files = [ScannedFile(name, size, []) for name, size in zip(groups, sizes, strict=True)]
    tasks = splitting.split(files, random.random(), int(random.integers(1, 9)))
    found = [(part.file.uri, n) for parts in tasks for part in parts for n in part.row_groups(groups[part.file.uri])]
    assert sorted(found) == sorted((name, n) for name, each in groups.items() for n, rows in enumerate(each) if rows)


def test_a_batch_of_long_arrays_has_few_rows(spark, tmp_path, read, monkeypatch):
    monkeypatch.setattr(reading, "MOST_BATCH_VALUES", 1_000)
    spark.range(0, 60, 1, 1).selectExpr("array_repeat(double(id), 99) AS p").write.parquet(str(tmp_path / "p"))
    assert list(map(len, read(spark.read.parquet(str(tmp_path / "p")).selectExpr("p[0] AS first")))) == [10] * 6


def test_a_batch_of_long_text_has_few_rows(spark, tmp_path, read, monkeypatch):
    monkeypatch.setattr(reading, "MOST_BATCH_VALUES", 1_000)
    pq.write_table(pa.table({"text": [f"{number:0800}" for number in range(60)]}), tmp_path / "text.parquet")
    assert max(map(len, read(spark.read.parquet(str(tmp_path / "text.parquet"))))) <= 10


def test_a_subquery_on_a_partition_column_is_applied(spark, tmp_path):
    rows = spark.range(90).selectExpr("id % 2 AS y", "id / 90 AS s", "id % 3 AS day")
    rows.write.format("delta").partitionBy("day").save(str(tmp_path))
    result = sparkeval.evaluate(tmp_path, "y", "s", where=f"day = (SELECT max(day) FROM delta.`{tmp_path}`)")
    assert (result.value("rows"), result.about["read_by"]) == (30, "spark: an expression has a subquery")
