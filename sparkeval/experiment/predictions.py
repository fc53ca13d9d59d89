"""The `predictions` table: every row once per model, scored by a model that did not see it."""

from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkeval.experiment.rows import FOLD, LABEL_TEXT, ROW_ID
from sparkeval.experiment.saved import decisions
from sparkeval.experiment.training import Training


def predictions(
    training: Training, split: str, classes: Sequence[str], thresholds: Mapping[str, float | None]
) -> DataFrame:
    """One split's rows of the table. Thresholds are in each score's units; without one, `predicted` is NULL."""
    answers = []
    for scorer in training.scorers[split]:
        decided = decisions(scorer, classes, thresholds[scorer.name])
        answers.append(F.struct(F.lit(scorer.name).alias("model"), *decided))
    about = F.lit(split).alias("split"), ROW_ID, FOLD, F.col(LABEL_TEXT).alias("label")
    rows = training.scored[split].select(*about, F.inline(F.array(*answers)))
    return rows.select("model", "split", ROW_ID, FOLD, "label", "score", "probability", "predicted")
