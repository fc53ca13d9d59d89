"""`sparkeval.evaluate` in a warm session, given a source's name. Every time includes reading the files."""

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from sklearn import metrics as sk

import sparkeval
from benchmarks import data
from benchmarks.timing import Line, once, warm

ROWS = 20_000_000
WIDTHS = data.wide, data.plain


def ours(path, scores=("s",), repeats=3, **options):
    timed = warm(lambda: sparkeval.evaluate(path, "y", scores, **options), repeats)
    assert timed.answer.about["read_by"] == "workers"
    return timed


def in_both_formats(work, path):
    return {f"{work}, Parquet": path, f"{work}, Delta": data.as_delta(path)}.items()


def with_polars(path, scores, by=None):
    """Precision, recall, F1, average precision and AUC."""
    rows = pl.scan_parquet(f"{path}/*.parquet")
    five = [polars_ds.query_binary_metrics("y", score, threshold=0.5).alias(score) for score in scores]
    return (rows.group_by(by).agg(five) if by else rows.select(five)).collect()


def with_scikit_learn(path, weight=None):
    """The same five."""
    rows = pd.read_parquet(path, columns=["y", "s", *([weight] if weight else [])])
    weighted = {"sample_weight": rows[weight] if weight else None}
    sk.precision_recall_fscore_support(rows["y"], rows["s"] >= 0.5, average="binary", **weighted)
    sk.average_precision_score(rows["y"], rows["s"], **weighted)
    return sk.roc_auc_score(rows["y"], rows["s"], **weighted)


def with_mllib(rows, area="areaUnderROC"):
    return BinaryClassificationEvaluator(labelCol="y", rawPredictionCol="s", metricName=area).evaluate(rows)


def beside_polars(work, path, scores=("s",), target=None):
    theirs = warm(lambda: with_polars(path, scores))
    for name, source in in_both_formats(work, path) if target else [(work, path)]:
        mine = ours(source, scores)
        for score in scores:
            assert abs(mine.answer.value("roc_auc", score) - theirs.answer[score][0]["roc_auc"]) < 1e-9
        yield Line(name, mine.seconds, "polars-ds", theirs.seconds, target)


def distinct(spark):
    yield from beside_polars("20M distinct scores", data.table(data.mixed, ROWS), target=4)


def slow_peers(spark):
    path, work = data.table(data.mixed, ROWS), "20M distinct scores"
    mine, theirs = ours(path), once(lambda: with_scikit_learn(path))
    assert abs(mine.answer.value("roc_auc") - theirs.answer) < 1e-9
    yield Line(work, mine.seconds, "scikit-learn", theirs.seconds)
    theirs = once(lambda: with_mllib(spark.read.parquet(path)))
    assert abs(mine.answer.value("roc_auc") - theirs.answer) < 1e-3, "MLlib bins, so it is only near"
    yield Line(work, mine.seconds, "MLlib, AUC alone", theirs.seconds, 100)


def through_spark(spark):
    """`coalesce` changes nothing here, but the frame is then no plain scan."""
    path = data.table(data.mixed, ROWS)
    for score, work in {"s": "20M distinct scores", "tied": "20M rows, 1,001 distinct scores"}.items():
        mine = warm(lambda score=score: sparkeval.evaluate(spark.read.parquet(path).coalesce(1_000), "y", score))
        assert mine.answer.about["read_by"].startswith("spark")
        yield Line(f"{work}, read by Spark", mine.seconds, "read by the workers", ours(path, [score]).seconds)


def models(spark):
    yield from beside_polars("5M rows, 8 models", data.table(data.models, ROWS // 4), [f"s{n}" for n in range(8)], 3)


def ties(spark):
    yield from beside_polars("20M rows, 1,001 distinct scores", data.table(data.mixed, ROWS), ["tied"], 1)


def slices(spark):
    path = data.table(data.mixed, ROWS)
    theirs = warm(lambda: (with_polars(path, ["s"]), with_polars(path, ["s"], "thousand")))
    for work, source in in_both_formats("20M rows, the whole and 1,000 slices", path):
        mine = ours(source, by="thousand")
        found = mine.answer.to_pandas("slice_metrics").query("metric == 'roc_auc'").set_index("slice")["value"]
        assert all(abs(found[str(key)] - five["roc_auc"]) < 1e-9 for key, five in theirs.answer[1].iter_rows())
        yield Line(work, mine.seconds, "polars-ds", theirs.seconds, 2)


def many_slices(spark):
    path = data.table(data.mixed, ROWS)
    many = once(lambda: sparkeval.evaluate(path, "y", "s", by="many"))
    yield Line(
        "20M rows in 100,000 slices", many.seconds, "polars-ds", once(lambda: with_polars(path, ["s"], "many"))[0]
    )


def weighted(spark):
    path = data.table(data.mixed, ROWS)
    mine, theirs = ours(path, weight="w"), once(lambda: with_scikit_learn(path, "w"))
    assert abs(mine.answer.value("roc_auc") - theirs.answer) < 1e-9
    yield Line("20M weighted rows", mine.seconds, "scikit-learn", theirs.seconds, 3)


def multiclass(spark):
    path, columns = data.table(data.classes, ROWS // 10), {n: f"p{n}" for n in range(10)}

    def with_scikit_learn():
        rows = pd.read_parquet(path)
        y, chances = rows["y"].to_numpy(), rows[list(columns.values())].to_numpy()
        sk.confusion_matrix(y, predicted := chances.argmax(axis=1))
        sk.precision_recall_fscore_support(y, predicted)
        sk.log_loss(y, chances)
        sk.average_precision_score(np.eye(10)[y], chances)
        return sk.roc_auc_score(y, chances, multi_class="ovr")

    mine, theirs = ours(path, (), classes=columns), once(with_scikit_learn)
    assert abs(mine.answer.value("roc_auc_macro") - theirs.answer) < 1e-9
    yield Line("2M rows, 10 classes", mine.seconds, "scikit-learn", theirs.seconds, 3)


def paired(spark):
    for work, path in in_both_formats("20M rows, paired DeLong", data.table(data.mixed, ROWS)):
        # The shorter work goes first, so that it warms the session.
        alone, mine = ours(path, ["s", "other"]), ours(path, ["s", "other"], baseline="s")
        gap = alone.answer.value("roc_auc", "other") - alone.answer.value("roc_auc", "s")
        assert abs(mine.answer.to_pandas("comparisons")["difference"][0] - gap) < 1e-9
        yield Line(work, mine.seconds, "both models, no test", alone.seconds, 1 / 2)


def groups(spark):
    path = data.table(data.grouped, ROWS)
    alone = ours(path)
    for kind, column in {"integer": "customer", "text": "name"}.items():
        mine = ours(path, group=column)
        assert mine.answer.value("roc_auc") == alone.answer.value("roc_auc")
        yield Line(f"20M rows in 2M groups, {kind} ids", mine.seconds, "no groups", alone.seconds, 1 / 4)


def discover(spark):
    path = data.table(data.weak_spot, ROWS // 4, 1_250_000)
    mine = ours(path, discover=True)
    assert all(name in mine.answer.to_pandas("found_slices")["condition"][0] for name in ("plan 3", "x0", "x7"))
    yield Line("5M rows, `discover` on 20 columns", mine.seconds, "no search", ours(path).seconds, 1 / 10)


def search(spark):
    path = data.table(data.mixed, ROWS)
    mine = ours(path, threshold=sparkeval.ThresholdRule(maximize="recall", subject_to="precision >= 0.7"))
    assert mine.answer.value("precision") >= 0.7
    yield Line("20M rows, choosing a threshold", mine.seconds, "a fixed threshold", ours(path).seconds)


def small(spark):
    path = data.table(data.plain, 1_000)

    def six_metrics():
        rows = spark.read.parquet(path).selectExpr("*", "double(s >= 0.5) AS prediction")
        for name in ("accuracy", "precisionByLabel", "recallByLabel", "fMeasureByLabel"):
            MulticlassClassificationEvaluator(labelCol="y", metricName=name, metricLabel=1).evaluate(rows)
        return [with_mllib(rows, area) for area in ("areaUnderROC", "areaUnderPR")]

    mine, theirs = ours(path, repeats=15), warm(six_metrics, 15)
    assert abs(mine.answer.value("roc_auc") - theirs.answer[0]) < 1e-3
    yield Line("1,000 rows", mine.seconds, "MLlib, six metrics", theirs.seconds, 1)


def shapes(spark):
    yield from beside_polars("20M rows, each file sorted", data.table(data.ordered, ROWS))
    yield from beside_polars("20M rows, 0.1% positive", data.table(data.rare, ROWS))


def many_files(spark):
    yield from beside_polars("5M rows in 2,500 files", data.table(data.plain, ROWS // 4, 2_000), target=1)


def wide(spark):
    tables = [in_both_formats("1M rows of 502 columns", data.table(shape, ROWS // 20, 250_000)) for shape in WIDTHS]
    for (work, path), (_, narrow) in zip(*tables, strict=True):
        mine, theirs = ours(path, repeats=9), ours(narrow, repeats=9)
        assert mine.answer.value("roc_auc") == theirs.answer.value("roc_auc")
        yield Line(work, mine.seconds, "two columns", theirs.seconds, 1 / 1.3)


CASES = [distinct, slow_peers, through_spark, models, ties, slices, many_slices, weighted, multiclass, paired, search]
CASES += [groups, discover, small, shapes, many_files, wide]
