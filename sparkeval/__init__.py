"""Train and evaluate classifiers on Spark over a Delta lake, with exact metrics at any size.

Names are imported on first use, so that `sparkeval --help` and Spark's Python workers start quickly.
"""

import warnings

from sparkeval.errors import InputError, SparkevalError
lazy import sparkeval.ml as ml
lazy from sparkeval.api.evaluating import evaluate
lazy from sparkeval.api.ingesting import ingest
lazy from sparkeval.api.monitoring import monitor
lazy from sparkeval.api.predicting import load, predict
lazy from sparkeval.api.result import Result
lazy from sparkeval.api.running import run
lazy from sparkeval.evaluation.thresholds import ThresholdRule
lazy from sparkeval.experiment.transformer import TrainedModel
lazy from sparkeval.lake import Lake
lazy from sparkeval.metrics import metric
lazy from sparkeval.sources.options import ReadOptions
lazy from sparkeval.spark.session import spark_session

__all__ = ["InputError", "SparkevalError", "evaluate", "ingest", "metric", "ml", "predict", "run", "spark_session"]
__all__ += ["Lake", "ReadOptions", "Result", "ThresholdRule", "TrainedModel", "load", "monitor"]

# PySpark warns of pandas 3 even when it is given Arrow. sparkeval's rows never go to or from Spark as pandas.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
