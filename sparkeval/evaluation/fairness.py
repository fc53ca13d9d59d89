"""The `fairness` table: each group of a protected column against its reference group."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from sparkeval.errors import unknown
from sparkeval.evaluation.labels import label_text, same_label
from sparkeval.metrics.fairness import FIGURES, RATES, gaps
from sparkeval.metrics.totals import SeriesTotals

NO_THRESHOLD = "the model has no threshold"


def reference_index(column: str, values: Sequence[str | None], given: object) -> int:
    """Which of a column's values the user named. 1 matches 1.0 and true. Raises InputError if none does."""
    if label_text(given) in values:
        return values.index(label_text(given))
    if matches := [at for at, value in enumerate(values) if value is not None and same_label(value, given)]:
        return matches[0]
    raise unknown(f"reference group in {column!r} called", label_text(given), filter(None, values))


def fairness_rows(
    names: pd.DataFrame, given: object, by_class: Mapping[str, SeriesTotals], decided: bool
) -> Iterator[pd.DataFrame]:
    """One model's rows for one column, whose groups have these `names`. The reference is `given`, or else the largest.

    `by_class` has the groups' counts for each class that is judged. `decided` is False if there is no threshold.
    """
    values, any_class = list(names["slice"]), next(iter(by_class.values()))
    sizes = np.where(names["slice"].isna(), 0, any_class.positive_rows + any_class.negative_rows)
    reference = int(sizes.argmax()) if given is None else reference_index(names["slice_by"][0], values, given)
    for name, totals in by_class.items():
        for rate in RATES.values():
            rows = names.join(gaps(rate, totals, reference)).assign(reference=values[reference], **{"class": name})
            rows = rows.drop(index=reference) if len(rows) > 1 else rows.assign(note="there is no other group")
            yield (
                rows
                if decided
                else rows.drop(columns="rows").assign(**dict.fromkeys(FIGURES, np.nan), note=NO_THRESHOLD)
            )
