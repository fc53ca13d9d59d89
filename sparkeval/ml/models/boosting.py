"""XGBoost: one native fit in a task, or XGBoost's own Spark estimator when the rows are too many for a task."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, functions as F

from sparkeval.errors import InputError
from sparkeval.metrics.counts import Floats
from sparkeval.ml.features.moments import matrix
from sparkeval.ml.models.arrays import NumpyModel
from sparkeval.ml.models.boosting_params import BoostingParams
from sparkeval.ml.stage import FEATURES, LABEL, WEIGHT, category_positions, class_count, is_weighted, width
from sparkeval.spark import private
from sparkeval.spark.causes import causes
from sparkeval.spark.frames import is_local
from sparkeval.spark.mapreduce import Batches, Emitted, collect_payloads, map_partitions
from sparkeval.spark.settings import setting

# The rows times features that one task may hold. A cluster leaves little memory to Python, unlike one machine.
MOST_VALUES_ON_A_CLUSTER, MOST_VALUES_LOCALLY = 1 << 26, 1 << 28
# A fit in one task finds its bins on a sample of about this many rows, as Spark's own trees do on fewer.
ROWS_FOR_BINS = 100_000
# If more than this share of the rows was held out to find the number of rounds, the model is fitted again on them all.
MOST_LEFT_OUT = 0.1
# A few held-out rows can stop a fit too soon, and more rows bear more rounds.
FEWEST_ROUNDS_AGAIN, MORE_ROUNDS_AGAIN = 30, 1.1
HELD_OUT = "held_out"
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def library() -> Any:
    """The `xgboost` module. Raises InputError, saying what to install, if it or its native library cannot load."""
    try:
        import xgboost
    except Exception as error:
        raise InputError(
            "XGBoost cannot be loaded. Install it for the driver and the executors with `pip install xgboost-cpu`, or "
            f"on macOS with `pip install xgboost` and `brew install libomp`. ({causes(error)[-1].line})"
        ) from None
    return xgboost


class XGBoostModel(NumpyModel):
    """`booster` holds the trees in XGBoost's own binary JSON, and `gains` each feature's share of the total gain."""

    @staticmethod
    def scores(rows: Floats, learned: dict[str, Any]) -> Floats:
        booster = library().Booster({"nthread": 1}, model_file=bytearray(learned["booster"]))
        margins = booster.inplace_predict(_as_float32(rows), predict_type="margin").astype(float)
        return np.column_stack([np.zeros(len(rows)), margins]) if learned["classes"] == 2 else np.asarray(margins)


@dataclass(frozen=True)
class _Job:
    """What a worker needs for a fit. `settings` has the booster's own parameters."""

    settings: dict[str, Any]
    feature_types: list[str]
    rounds: int
    patience: int
    refit: bool
    weighted: bool

    def boosted(self, train: Callable[[int, int], Any]) -> dict[str, Any]:
        """Fit with `train(rounds, patience)`, which uses the held-out rows only to stop, unless `patience` is 0."""
        booster = train(self.rounds, self.patience)
        if self.patience:
            best = booster.best_iteration + 1
            again = min(max(int(best * MORE_ROUNDS_AGAIN), FEWEST_ROUNDS_AGAIN), self.rounds)
            booster = train(again, 0) if self.refit else booster[:best]
        by_name = booster.get_score(importance_type="total_gain")
        gains = np.array([by_name.get(f"f{position}", 0.0) for position in range(len(self.feature_types))])
        saved = np.frombuffer(booster.save_raw("ubj"), np.uint8)
        return {"booster": saved, "rounds": booster.num_boosted_rounds(), "gains": gains / (gains.sum() or 1)}


class XGBoost(BoostingParams):
    """Early stopping holds out some of the rows that it is given, so it never sees a row that it is scored on."""

    DEFAULTS: ClassVar = {"n_estimators": 100, "early_stopping_rounds": 0, "validation_fraction": 0.1, "seed": 0}

    def learn(self, rows: DataFrame) -> XGBoostModel:
        library()
        classes, categories, share = class_count(rows), category_positions(rows), self._value("validation_fraction")
        loss = (
            {"objective": "multi:softprob", "num_class": classes} if classes > 2 else {"objective": "binary:logistic"}
        )
        job = _Job(
            settings=self.booster_settings() | loss,
            feature_types=["c" if position in categories else "q" for position in range(width(rows))],
            rounds=self._value("n_estimators"),
            patience=self._value("early_stopping_rounds"),
            refit=share > MOST_LEFT_OUT,
            weighted=is_weighted(rows),
        )
        _check_settings(job, classes)
        rows = rows.withColumn(HELD_OUT, F.rand(self._value("seed")) < share)
        workers = self._workers(rows)
        learned = _distributed(job, rows, workers) if workers > 1 else _in_one_task(job, rows, self._threads(rows))
        return XGBoostModel.of(classes, "log_odds", workers=workers, **learned)

    def _workers(self, rows: DataFrame) -> int:
        """A distributed fit needs all of its task slots at once, and would wait for ever for more than there are."""
        asked, slots = self._value("num_workers"), private.barrier_slots(rows)
        if asked and asked > slots:
            raise InputError(
                f"num_workers = {asked}, but this session can run only {slots} of XGBoost's tasks at once."
            )
        most = MOST_VALUES_LOCALLY if is_local(rows) else MOST_VALUES_ON_A_CLUSTER
        return int(asked or (slots if slots > 1 and rows.count() * width(rows) > most else 1))

    def _threads(self, rows: DataFrame) -> int:
        """A run's few fits would leave most cores of a large machine idle, so there each takes a quarter of them."""
        task_cores = int(setting(rows.sparkSession, "spark.task.cpus") or 1)
        spare = min(private.barrier_slots(rows), os.cpu_count() or 1) // 4 if is_local(rows) else 0
        return int(self._value("n_jobs") or max(task_cores, spare))


def _check_settings(job: _Job, classes: int) -> None:
    """Fit one round on a row of each class. In a task, a refused setting would look like a fault of the cluster."""
    xgboost, features = library(), np.zeros((classes, len(job.feature_types)))
    rows = xgboost.DMatrix(features, np.arange(classes), feature_types=job.feature_types, enable_categorical=True)
    try:
        xgboost.train(job.settings | {"nthread": 1, "verbosity": 0}, rows, 1, evals=[(rows, "")], verbose_eval=False)
    except ValueError as error:
        reason = re.sub(r"^\[[\d:]+\] \S+ ", "", str(error).splitlines()[0])
        raise InputError(f"XGBoost refuses its parameters: {reason}") from None


def _in_one_task(job: _Job, rows: DataFrame, threads: int) -> dict[str, Any]:
    def fit(batches: Batches) -> Iterator[Emitted]:
        yield Emitted(0, {0: job.boosted(_native_trainer(job, batches, threads))})

    columns = vector_to_array(F.col(FEATURES)).alias(FEATURES), LABEL, WEIGHT, HELD_OUT
    (learned,) = collect_payloads(map_partitions(rows.select(*columns).coalesce(1), fit))
    return dict(learned)


def _native_trainer(job: _Job, batches: Batches, threads: int) -> Callable[[int, int], Any]:
    xgboost, size = library(), len(job.feature_types)
    parts = [
        (_as_float32(matrix(pa.chunked_array([batch[0]]), size)), *(np.array(each) for each in batch.columns[1:]))
        for batch in batches
    ]
    features, labels, weights, held_out = map(np.concatenate, zip(*parts, strict=True))
    del parts
    settings = job.settings | {"nthread": threads}
    options = {"feature_types": job.feature_types, "enable_categorical": True, "nthread": threads}

    def binned(chosen: Any, bins: Any) -> Any:
        given = {"label": labels[chosen], "weight": weights[chosen] if job.weighted else None, **options}
        if settings.get("tree_method") in ("exact", "approx"):
            return xgboost.DMatrix(features[chosen], **given)
        return xgboost.QuantileDMatrix(features[chosen], max_bin=settings.get("max_bin"), ref=bins, **given)

    bins = None
    if (step := len(features) // ROWS_FOR_BINS) > 1:
        # Each feature's extremes are added, so that the bins cover its range and every category.
        sample = np.vstack([features[::step], np.fmin.reduce(features), np.fmax.reduce(features)])
        bins = xgboost.QuantileDMatrix(sample, max_bin=settings.get("max_bin"), **options)

    def train(rounds: int, patience: int) -> Any:
        if not patience:
            return xgboost.train(settings, binned(slice(None), bins), rounds)
        if not (weights[held_out].any() and weights[~held_out].any()):
            raise InputError("There are too few rows to hold some out. Set early_stopping_rounds = 0.")
        seen = binned(~held_out, bins)
        watched = [(binned(held_out, seen), HELD_OUT)]
        return xgboost.train(settings, seen, rounds, evals=watched, early_stopping_rounds=patience, verbose_eval=False)

    return train


def _distributed(job: _Job, rows: DataFrame, workers: int) -> dict[str, Any]:
    # XGBoost's Spark classifier would count the classes itself, and a fold may lack one. The regressor takes any loss.
    from xgboost.spark import SparkXGBRegressor

    logging.getLogger("XGBoost-PySpark").setLevel(logging.WARNING)
    settings = {"random_state" if name == "seed" else name: value for name, value in job.settings.items()}
    settings |= {"features_col": FEATURES, "label_col": LABEL, "feature_types": job.feature_types}
    settings |= {"num_workers": workers, "force_repartition": True, "verbose": False}
    settings |= {"weight_col": WEIGHT} if job.weighted else {}

    def train(rounds: int, patience: int) -> Any:
        stopping: Any = {"validation_indicator_col": HELD_OUT, "early_stopping_rounds": patience} if patience else {}
        model: Any = SparkXGBRegressor(n_estimators=rounds, **settings, **stopping).fit(rows)
        return model.get_booster()

    return job.boosted(train)


def _as_float32(values: Floats) -> Any:
    """XGBoost computes in single precision, and refuses the infinity that a larger number would become."""
    return values.clip(-LARGEST_FLOAT32, LARGEST_FLOAT32).astype(np.float32)
