import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pyspark.errors import StreamingQueryException
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import SQLTransformer

import sparkeval
from sparkeval.api.predicting import predict
from sparkeval.errors import InputError

ADDED = ["score", "probability", "predicted"]
MARKS = ["scored_by", "score_threshold", "probability_threshold"]


@pytest.mark.slow
def test_a_new_process_reproduces_the_stored_test_predictions(churn, lake):
    command = ["predict", "customers", "--version", "0", "--run", "churn", "--model", "stack", "--into", "scored"]
    subprocess.run([sys.executable, "-m", "sparkeval", *command, "--lake", lake], check=True)
    scored = pd.read_parquet(lake / "datasets" / "scored").set_index("id")
    stored = churn.predictions.query("model == 'stack'")
    again = scored.loc[stored["row_id"].astype(int), ADDED]
    assert again.to_numpy().tolist() == stored[ADDED].to_numpy().tolist()


def test_the_rows_keep_their_columns(churn, lake):
    rows = churn.data.head(20)
    scored = predict(rows, run="churn", lake=lake).toPandas()
    assert list(scored) == [*rows.rename(columns={"score": "input_score"}), *ADDED, *MARKS]
    np.testing.assert_array_equal(scored["input_score"], rows["score"])


def test_a_file_with_unseen_categories_and_missing_values(churn, lake, tmp_path):
    stats = churn.feature_stats.set_index("feature")
    path = tmp_path / "new.csv"
    path.write_text(
        "code,plan.paid,label,fold,features,score\n"
        f"EU,false,south,1,0.5,{stats['median']['score']!s}\nEU,false,south,1,0.5,\nEU,false,moon,1,0.5,\n"
    )
    filled, missing, unseen = predict(path, run="churn", model="logistic", lake=lake).toPandas()["score"]
    south = churn.coefficients.query("model == 'logistic' and feature == 'label=south'")["coefficient"].item()
    assert (missing, unseen) == pytest.approx((filled, filled - south), abs=1e-12)


@pytest.mark.parametrize(
    ("given", "levels"),
    [(None, ["1.10", "1.1", "1,234", "NA"]), ([7.0, 1e7], ["007", "10000000"]), ([True, False], ["TRUE", "FALSE"])],
)
def test_categories_are_known_whatever_type_a_batch_suggests(churn, lake, tmp_path, given, levels):
    rows = churn.data.iloc[[1] * len(levels)].assign(code=given or levels)
    rows.to_csv(tmp_path / "new.csv", index=False)
    scored = predict(rows if given else tmp_path / "new.csv", run="churn", model="logistic", lake=lake).toPandas()
    slopes = churn.coefficients.query("model == 'logistic'").set_index("feature")["coefficient"]
    expected = [slopes[f"code={level}"] for level in levels]
    assert np.diff(scored["score"]) == pytest.approx(np.diff(expected), abs=1e-12)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({}, {"run": "chrun"}, "Did you mean 'churn'"),
        ({}, {"model": "logistik"}, "Did you mean 'logistic'"),
        ({}, {"into": "customers"}, "already exists"),
        ({}, {"where": "fold > 1"}, "Filter the frame"),
        ({"features": "1,5"}, {}, "'features' held numbers in training.*'1,5'"),
    ],
)
def test_a_mistake_is_refused(churn, lake, change, settings, message):
    with pytest.raises(InputError, match=message):
        predict(churn.data.head().assign(**change), **{"run": "churn", "lake": lake, "into": "never"} | settings)
    assert not (lake / "datasets" / "never").exists()


def test_a_missing_feature_is_named(churn, lake):
    with pytest.raises(InputError, match="'fold'"):
        predict(churn.data.head().drop(columns="fold"), run="churn", lake=lake)


def test_no_rows_give_no_rows(churn, lake):
    assert predict(churn.data.head(0), run="churn", model="stack", lake=lake).toPandas().empty


def test_a_loaded_model_is_saved_with_a_pipeline_and_then_needs_no_lake(churn, lake, spark, tmp_path):
    for part in ("results", "models"):
        shutil.copytree(lake / part, tmp_path / "lake" / part)
    rows = spark.createDataFrame(churn.data.head(200).rename(columns={"fold": "raw"}))
    stages = [
        SQLTransformer(statement="SELECT *, raw AS fold FROM __THIS__"),
        sparkeval.load("churn:stack", tmp_path / "lake"),
    ]
    shutil.rmtree(tmp_path / "lake")
    Pipeline(stages=stages).fit(rows).save(str(tmp_path / "saved"))
    scored = PipelineModel.load(str(tmp_path / "saved")).transform(rows).toPandas().set_index("id")
    stored = (
        churn.predictions.query("model == 'stack'").astype({"row_id": int}).query("split == 'test' and row_id < 200")
    )
    assert (
        len(stored) > 50
        and scored.loc[stored["row_id"], ADDED].to_numpy().tolist() == stored[ADDED].to_numpy().tolist()
    )
    assert set(scored["scored_by"]) == {"churn:stack"}
    (metadata,) = (tmp_path / "saved").glob("stages/1_*/metadata/part-*")
    assert json.loads(metadata.read_text())["class"] == "sparkeval.TrainedModel"


def test_a_stream_is_scored_and_a_value_that_cannot_be_read_stops_it(churn, lake, spark, tmp_path):
    rows, model = churn.data.head(50).astype({"features": float}), sparkeval.load("churn:stack", lake=lake)
    as_text = rows.assign(features=rows["features"].map(repr))
    as_text.to_parquet(tmp_path / "1.parquet")
    stream = spark.readStream.schema(spark.read.parquet(str(tmp_path)).schema).parquet(str(tmp_path))
    query = model.transform(stream).writeStream.format("memory").queryName("streamed").start()
    try:
        query.processAllAvailable()
        expected = predict(rows, run="churn", model="stack", lake=lake).toPandas()
        pd.testing.assert_frame_equal(spark.table("streamed").toPandas()[ADDED], expected[ADDED])
        as_text.assign(features="1,5").to_parquet(tmp_path / "_2.parquet")
        (tmp_path / "_2.parquet").rename(tmp_path / "2.parquet")
        with pytest.raises(StreamingQueryException, match=r"'features' held numbers in training.*'1,5'"):
            query.processAllAvailable()
    finally:
        query.stop()
