import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import DecisionTreeClassifier, LogisticRegression, NaiveBayes, RandomForestClassifier
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel
from scipy.optimize import minimize
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import average_precision_score, f1_score, log_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from sparkeval.errors import InputError
from sparkeval.ml import (
    BaggingClassifier,
    Evaluator,
    LinearDiscriminant,
    NearestNeighbours,
    StackingClassifier,
    TwoLevelEnsemble,
    fitting,
)
from sparkeval.ml.ensembles.blending import Blending
from sparkeval.ml.models import defaults
from sparkeval.ml.models.voting import VotingForest
from sparkeval.ml.stage import FEATURES, LABEL, WEIGHT, label_metadata

DOCS = Path(__file__).parents[2] / "docs"


def test_a_stack_learns_nothing_from_a_member_that_memorises(vectors, chances):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2000, 3)), random.integers(0, 2, 2000)
    model = StackingClassifier(estimators=[NearestNeighbours(k=1)], numFolds=3).fit(vectors(x[:1000], y[:1000]))
    found = chances(model, vectors(x[1000:], y[1000:]))[:, 1]
    assert roc_auc_score(y[1000:], found) == pytest.approx(0.5, abs=0.05)
    # Trained on in-sample scores, it would be sure of every row.
    assert np.abs(found - 0.5).max() < 0.1


def example(page, **given):
    """The names that a docs page's Python leaves behind."""
    (code,) = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    exec(code, given)
    return SimpleNamespace(**given)


def test_the_documented_pipeline_sorts_its_members_and_is_saved_and_loaded(sample, vectors, chances, tmp_path):
    x, y = sample(rows=1000)
    test = vectors(x[400:], y[400:])
    docs = example("ensembles.md", train=vectors(x[:400], y[:400]))
    assert [each.level for each in docs.model.stages[1].estimates] == ["stack", "bagging", "stack"]
    added = ["scaled", "rawPrediction", "probability", "prediction"]
    assert docs.model.transform(test).columns == [*test.columns, *added]
    found = chances(docs.model, test)
    member = LinearDiscriminantAnalysis().fit(x[:400], y[:400]).decision_function(x[400:])
    assert roc_auc_score(y[400:], found[:, 1]) > roc_auc_score(y[400:], member) - 0.01
    docs.model.save(str(tmp_path / "model"))
    np.testing.assert_array_equal(chances(PipelineModel.load(str(tmp_path / "model")), test), found)
    docs.pipeline.save(str(tmp_path / "pipeline"))
    linear, nearest, _ = Pipeline.load(str(tmp_path / "pipeline")).getStages()[1].getOrDefault("estimators")
    assert (linear.getMaxIter(), nearest.getOrDefault("k")) == (3, 1)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_top_level_is_averaged_with_the_stack(vectors, chances, classes):
    random = np.random.default_rng(0)
    stack = random.dirichlet(np.ones(classes), 200)
    x, y = np.column_stack([stack[:, 1:] if classes == 2 else stack, random.random(200)]), np.arange(200) % classes
    frame = vectors(x, y)
    found = chances(Blending(estimator=NearestNeighbours(k=5), stackWeight=0.3).fit(frame), frame)
    np.testing.assert_allclose(found, 0.3 * stack + 0.7 * KNeighborsClassifier(5).fit(x, y).predict_proba(x))


@pytest.mark.parametrize("weak", [0, 1])
def test_the_inputs_are_weighted_for_the_least_squared_error(vectors, chances, weak):
    y = np.arange(200) % 2
    x = 0.4 * y[:, None] + 0.6 * np.random.default_rng(0).random((200, 3))
    x[:, weak] = np.roll(x[:, weak], 1)
    found = chances(Blending(estimator=NearestNeighbours(k=5)).fit(frame := vectors(x, y)), frame)[:, 1]
    shrinkage = ((x - y[:, None]) ** 2).mean(axis=0).min() * 10 / 200
    weights = minimize(
        lambda w: ((x @ w - y) ** 2).mean() + shrinkage * w @ w,
        np.ones(3) / 3,
        bounds=[(0, 1)] * 3,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-14,
    ).x
    assert weights[weak] < 1e-6
    upper = KNeighborsClassifier(5).fit(x, y).predict_proba(x)[:, 1]
    np.testing.assert_allclose(found, 0.75 * x @ weights + 0.25 * upper, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_stack_cannot_reverse_a_member(vectors, classes):
    y = np.arange(300) % classes
    wrong = np.random.default_rng(0).dirichlet(np.ones(classes), 300) + 1 - np.eye(classes)[y]
    frame = vectors((wrong / classes)[:, 1:] if classes == 2 else wrong / classes, y)
    stacked = fitting_rows(frame, classes)
    model = fitting.fit(defaults.stack(defaults.Shape([100] * classes, stacked=True)), stacked)
    np.testing.assert_allclose(model.coefficientMatrix.toArray(), 0, atol=1e-9)


def fitting_rows(frame, classes):
    label = frame["label"].alias(LABEL, metadata=label_metadata(classes))
    return frame.select(frame["features"].alias(FEATURES), label, frame["w"].alias(WEIGHT))


def test_cross_validator_tunes_a_member_on_a_loss(sample, vectors):
    frame = vectors(*sample(3))
    tree = DecisionTreeClassifier(minInstancesPerNode=20)
    validator = CrossValidator(
        estimator=BaggingClassifier(estimator=tree, numEstimators=2),
        estimatorParamMaps=[{tree.maxDepth: 0}, {tree.maxDepth: 1}],
        evaluator=Evaluator(metricName="log_loss"),
        numFolds=2,
        seed=1,
    )
    model = validator.fit(frame)
    assert model.avgMetrics[0] == pytest.approx(np.log(3), abs=0.05)
    assert model.bestModel.models[0].depth > 0, model.avgMetrics


def test_the_documented_search_is_saved_and_loaded(sample, vectors, chances, tmp_path):
    frame = vectors(*sample())
    model = example("models.md", train=frame, test=frame).tuned
    assert model.bestModel.learned["k"] == 15
    model.save(str(tmp_path / "tuned"))
    np.testing.assert_array_equal(
        chances(CrossValidatorModel.load(str(tmp_path / "tuned")), frame), chances(model, frame)
    )


@pytest.mark.parametrize("vote", ["mean", "majority"])
def test_bagging_combines_its_models(sample, vectors, chances, vote):
    x, y = sample(3)
    frame = vectors(x, y)
    model = BaggingClassifier(estimator=NaiveBayes(modelType="gaussian"), numEstimators=3, vote=vote).fit(frame)
    each = np.array([[member.predictProbability(Vectors.dense(row)) for row in x[:20]] for member in model.models])
    assert not np.allclose(each[0], each[1])
    expected = (np.eye(3)[each.argmax(axis=2)] if vote == "majority" else each).mean(axis=0)
    np.testing.assert_allclose(chances(model, frame)[:20], expected, atol=1e-12)


def test_a_voting_forest_counts_its_trees_predictions(sample, vectors, chances):
    x, y = sample(3)
    frame = vectors(x, y)
    model = VotingForest(estimator=RandomForestClassifier(numTrees=5, maxDepth=4, seed=1)).fit(frame)
    votes = [[int(tree.predict(Vectors.dense(row))) for row in x[:30]] for tree in model.learned["model"].trees]
    np.testing.assert_allclose(chances(model, frame)[:30], np.eye(3)[votes].mean(axis=0))


def test_the_evaluator_equals_scikit_learn(sample, vectors, chances):
    x, y = sample()
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    frame = vectors(x, y, weights)
    model = LogisticRegression(maxIter=3).fit(frame)
    found, scored = chances(model, frame)[:, 1], model.transform(frame)
    for evaluator, expected in [
        (
            Evaluator(metricName="average_precision", weightCol="w"),
            average_precision_score(y, found, sample_weight=weights),
        ),
        (Evaluator(metricName="f1"), f1_score(y, found >= 0.5)),
        (Evaluator(metricName="log_loss", scoreCol="rawPrediction", margins=True), log_loss(y, found)),
    ]:
        assert evaluator.evaluate(scored) == pytest.approx(expected, abs=1e-9)
    for metric in ("log_loss", "f1"):
        with pytest.raises(InputError, match="set margins=True"):
            Evaluator(metricName=metric, scoreCol="rawPrediction").evaluate(scored)
    with pytest.raises(InputError, match="undefined"):
        Evaluator().evaluate(scored.where("label = 1"))


def test_saved_stages_name_no_file_of_ours(sample, vectors, tmp_path):
    ensemble = TwoLevelEnsemble(estimators=[LinearDiscriminant(), NearestNeighbours(k=3)], numFolds=2)
    Pipeline(stages=[ensemble]).fit(vectors(*sample())).save(str(tmp_path / "saved"))
    saved = " ".join(path.read_text() for path in (tmp_path / "saved").rglob("metadata/part-*"))
    names = set(re.findall(r'"sparkeval\.([\w.]+)"', saved))
    assert names == {f"ml.{name}Model" for name in ("Stacking", "Blending", "LDA", "NearestNeighbours")}


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_tree_refuses_a_feature_that_is_not_finite(sample, vectors, value):
    x, y = sample()
    x[::2, 1] = value
    with pytest.raises(Exception, match="MUST NOT be NaN or Infinity"):
        BaggingClassifier(estimator=DecisionTreeClassifier(), numEstimators=2).fit(vectors(x, y))
