"""A model scores the same rows alike, whatever holds them and in whatever types."""

import json
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc
from pyspark.sql import functions as F

from sparkeval.api.ingesting import ingest
from sparkeval.api.predicting import predict
from sparkeval.api.running import run
from sparkeval.errors import InputError, SparkevalError
from sparkeval.experiment.saved import load_model
from sparkeval.lake import Lake
from sparkeval.spark.frames import from_pandas
from sparkeval.spark.settings import temporary_settings

ROWS, SCORED = 300, 12


def table():
    random = np.random.default_rng(0)
    seconds = random.integers(0, 10**7, (2, ROWS))
    rows = pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "amount": random.normal(50, 10, ROWS).round(2),
            "ratio": random.random(ROWS).astype("float32"),
            "count": random.integers(0, 9, ROWS),
            "paid": random.random(ROWS) < 0.5,
            "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, ROWS), "D")).date,
            "at": pd.Timestamp("2024-02-01") + pd.to_timedelta(seconds[0], "s"),
            "wait": pd.to_timedelta(seconds[1] // 20 - 10_000, "s"),
            "month": pd.PeriodIndex(random.choice(["2024-01", "2024-02", "2024-03"], ROWS), freq="M"),
            "code": random.choice(["007", "12", "300"], ROWS),
            "place": random.choice(["north", "south"], ROWS),
            "answer": random.choice(["yes", "no"], ROWS),
            "batch": random.choice(pd.date_range("2024-05-01", periods=3).date, ROWS),
            "pair": list(random.random((ROWS, 2)).astype("float32")),
        }
    )
    rows.loc[3, ["amount", "day", "at", "wait", "place"]] = None
    return rows.assign(y=(rows["ratio"] + random.random(ROWS) > 1).astype(int))


def each(convert):
    return lambda values: values.map(convert, na_action="ignore")


# Other ways to hold a column's values.
FORMS = {
    "amount": [each(repr), each(lambda value: Decimal(repr(value))), lambda values: values.astype("Float64")],
    "ratio": [lambda values: values.astype(str), lambda values: values.astype(str).astype(float)],
    "count": [each(str), lambda values: values.astype("uint64"), lambda values: values.astype("float16")],
    "paid": [each(str), each(int), each(lambda paid: "yes" if paid else "no"), lambda values: values.astype(float)],
    "day": [each(str), pd.to_datetime, lambda values: pd.to_datetime(values, utc=True)],
    "at": [
        each(str),
        lambda values: values.dt.as_unit("s"),
        lambda values: values.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata"),
        each(lambda at: at.tz_localize("UTC").tz_convert("America/Lima").isoformat()),
    ],
    "wait": [
        lambda values: values.dt.as_unit("s"),
        lambda values: values.dt.as_unit("ms"),
        each(str),
        each(lambda wait: wait.isoformat()),
    ],
    "month": [each(str)],
    "code": [each(int), each(float), lambda values: values.astype("category")],
    "place": [each(lambda place: f" {place}"), lambda values: values.astype("string[pyarrow]")],
    "answer": [each(lambda answer: answer == "yes"), lambda values: values],
    "batch": [each(str), pd.to_datetime, each(lambda day: f"{day}T00:00:00")],
    "pair": [each(lambda pair: [float(str(value)) for value in pair])],
}


@pytest.fixture(scope="module")
def trained(spark, tmp_path_factory):
    """A run in a lake whose name Spark would take for a pattern, with some test rows and the scores that it stored."""
    folder = tmp_path_factory.mktemp("same")
    lake, rows = Lake(folder / "lake [v2] {a}"), table()
    rows.to_parquet(folder / "rows.parquet")
    ingest(folder / "rows.parquet", "rows", lake)
    features = [name for name in rows if name not in ("id", "y")]
    config = {
        "data": {"source": "rows", "label": "y", "id": "id", "features": features, "categories": ["batch", "code"]},
        "split": {"folds": 2},
        "models": {"m": {"kind": "logistic_regression"}},
    }
    run(config, lake, run_id="r")
    stored = lake.read_run("r", ["predictions", "coefficients"])
    assert (stored["coefficients"]["coefficient"] != 0).all()
    scores = stored["predictions"].query("split == 'test'").astype({"row_id": int}).set_index("row_id")["score"]
    chosen = sorted({3, *scores.index[:SCORED]})
    expected = scores_of(rows.loc[chosen], lake)
    np.testing.assert_allclose(expected[scores.index[:SCORED]], scores[:SCORED], rtol=0, atol=1e-12)
    return lake, rows.loc[chosen], expected


def scores_of(source, lake, **how):
    scored = predict(source, run="r", lake=lake, **how).select("id", "score")
    return scored.toPandas().set_index("id")["score"].sort_index()


def saved_as(format, rows, folder):
    path = folder / f"rows.{format}"
    listed = rows.assign(pair=rows["pair"].map(lambda pair: [float(str(value)) for value in pair]))
    if format == "parquet":
        rows.to_parquet(path)
    elif format == "csv":
        listed.to_csv(path, index=False)
    elif format == "jsonl":
        listed.astype({"month": str}).to_json(path, orient="records", lines=True, date_format="iso")
    elif format == "xlsx":
        listed.assign(wait=each(str)(rows["wait"])).astype({"month": str, "pair": str}).to_excel(path, index=False)
    else:
        plain = listed.assign(wait=each(str)(rows["wait"])).astype({"month": str})
        orc.write_table(pa.Table.from_pandas(plain, preserve_index=False), str(path))
    return path


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl", "xlsx", "orc"])
@pytest.mark.slow
def test_from_a_file_of_any_format(trained, tmp_path, format):
    lake, rows, expected = trained
    np.testing.assert_allclose(scores_of(saved_as(format, rows, tmp_path), lake), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("turn", [0, *(pytest.param(turn, marks=pytest.mark.slow) for turn in (1, 2, 3))])
def test_in_any_type_from_a_frame_or_a_file(spark, trained, tmp_path, turn):
    lake, rows, expected = trained
    rows = rows.assign(**{name: forms[turn % len(forms)](rows[name]) for name, forms in FORMS.items()})
    sources = [rows, saved_as("parquet", rows, tmp_path)]
    if turn == 0:
        sources.append(spark.createDataFrame(pa.Table.from_pandas(rows, preserve_index=False)))
    with temporary_settings(spark, {"spark.sql.session.timeZone": "America/New_York"} if turn % 2 else {}):
        for source in sources:
            np.testing.assert_allclose(scores_of(source, lake), expected, rtol=0, atol=1e-12)


def test_any_other_column_may_be_present_and_is_written(spark, trained):
    lake, rows, expected = trained
    others = pd.DataFrame({0: pd.cut(rows["count"], 2), "Note": 1j, "note": [1, "a"] * 6 + [None] * (len(rows) - 12)})
    predict(pd.concat([rows, others], axis="columns"), run="r", lake=lake, into="scored")
    again = spark.read.format("delta").load(lake.tables.dataset_path("scored"))
    assert {"0", "Note_1", "note_2"} < set(again.columns)
    np.testing.assert_allclose(scores_of(again, lake), expected, rtol=0, atol=1e-12)


def test_a_batch_may_lack_every_value_of_a_column(trained):
    lake, rows, expected = trained
    lacking = rows.loc[[3]].assign(amount="N/A", day=np.nan, at=None, wait=np.nan)
    assert scores_of(lacking, lake)[3] == pytest.approx(expected[3], abs=1e-12)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("day", "20240131", "'day' held dates or times.*'20240131'"),
        ("at", "'2024'", "'at' held dates or times.*'2024'"),
        ("wait", "90", "'wait' held durations.*does not say its unit"),
        ("amount", "day", "'amount' held numbers"),
        ("count", "wait", "'count' held numbers"),
        ("paid", "2", "'paid' held booleans"),
        ("pair", "0.5", "'pair' held arrays"),
    ],
)
def test_what_cannot_mean_the_same_is_refused(spark, trained, name, value, message):
    lake, rows, _ = trained
    with pytest.raises(InputError, match=message):
        predict(from_pandas(spark, rows).withColumn(name, F.expr(value)), run="r", lake=lake)


def test_a_model_of_the_first_release_reads_parquet_as_it_did(trained, tmp_path):
    """It has no record of its columns' types, and it saw a duration as the count that the file stores."""
    lake, rows, expected = trained
    old = Lake(shutil.copytree(lake.root, tmp_path / "old"))
    path = Path(old.files.model_path("r", "m"), "model.json")
    document = json.loads(path.read_text()) | {"format": 1}
    del document["files"]
    for part in (part for vector in document["vectors"].values() for part in vector["parts"]):
        del part["feature"]["stored_as"]
    path.write_text(json.dumps(document))
    columns = pa.Table.from_pandas(rows.astype({"wait": "timedelta64[s]", "month": str}))
    pq.write_table(columns, tmp_path / "rows.parquet")
    np.testing.assert_allclose(scores_of(tmp_path / "rows.parquet", old), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", ["100% 5%20a", "at 12:30", "at 12:30 [v2]*"])
def test_a_model_loads_from_a_folder_of_any_name(spark, trained, tmp_path, name):
    lake, rows, expected = trained
    folder = shutil.copytree(lake.files.model_path("r", "m"), tmp_path / name / "m")
    scored = load_model(spark, str(folder)).transform(from_pandas(spark, rows))
    np.testing.assert_allclose(scored.toPandas()["score"], expected, rtol=0, atol=1e-12)


def test_a_model_with_any_file_removed_is_named(spark, trained, tmp_path):
    folder = shutil.copytree(trained[0].files.model_path("r", "m"), tmp_path / "r" / "m")
    files = [path for path in folder.rglob("[!._]*") if path.is_file()]
    assert len(files) >= 3
    for file in files:
        kept = file.read_bytes()
        for damage in (file.unlink, lambda file=file: file.write_bytes(b"{")):
            damage()
            with pytest.raises(SparkevalError, match=r"model 'm' of the run 'r' is damaged.*--run-id r --replace"):
                load_model(spark, str(folder))
        file.write_bytes(kept)
