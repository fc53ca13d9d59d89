"""Compare each group's rates with those of a reference group.

Both intervals are recovered from the two rates' own intervals, so they hold with weights and with grouped rows too. The
difference has Newcombe's interval, and the ratio has Donner and Zou's.
"""

import numpy as np
import pandas as pd

from sparkeval.metrics.at_threshold import proportion
from sparkeval.metrics.counts import Floats
from sparkeval.metrics.declarations import METRICS, NEITHER, ThresholdMetric
from sparkeval.metrics.intervals import Interval, effective_rows
from sparkeval.metrics.totals import SeriesTotals

SELECTION_RATE = proportion("selection_rate", "(tp + fp) / total", direction=NEITHER)
RATES = {"selection_rate": SELECTION_RATE} | {
    name: rate for name in ("recall", "fpr", "precision") if isinstance(rate := METRICS[name], ThresholdMetric)
}
FIGURES = ("value", *(f"{gap}{end}" for gap in ("difference", "ratio") for end in ("", "_lower", "_upper")))
# A rate must be a share of at least this many rows, in the group and in the reference.
FEWEST_JUDGED_ROWS = 20


def gaps(rate: ThresholdMetric, totals: SeriesTotals, reference: int) -> pd.DataFrame:
    """For each series, the `FIGURES` against the series `reference`, the `rows` that it is a share of, and a `note`."""
    assert rate.denominator
    value, interval = rate.estimate(totals)
    assert interval
    rows = np.nan_to_num(effective_rows(rate.denominator(totals.counts), rate.denominator(totals.squares)))
    other, around_other = value[[reference]], Interval(*(end[[reference]] for end in interval))
    few = (rows < FEWEST_JUDGED_ROWS - 1e-6) | np.isnan(interval.lower)
    note = np.where(
        few, "too few rows to judge", np.array("too few rows in the reference to judge" if few[reference] else None)
    )
    figures = {"value": value, "difference": value - other, "ratio": np.where(other > 0, value / other, np.nan)}
    for name, between in (("difference", _difference), ("ratio", _ratio)):
        ends = between(value, interval, other, around_other).only_where(
            ~few & ~few[reference] & ~np.isnan(figures[name])
        )
        figures |= {f"{name}_lower": ends.lower, f"{name}_upper": ends.upper}
    return pd.DataFrame(figures | {"metric": rate.name, "rows": rows, "note": pd.Series(note, dtype=object)})


def _difference(first: Floats, around_first: Interval, second: Floats, around_second: Interval) -> Interval:
    fall = np.hypot(first - around_first.lower, around_second.upper - second)
    rise = np.hypot(around_first.upper - first, second - around_second.lower)
    return Interval(first - second - fall, first - second + rise)


def _ratio(first: Floats, around_first: Interval, second: Floats, around_second: Interval) -> Interval:
    """Each end solves a quadratic, which is written here so that a rate of 0 needs no case of its own."""
    (low, high), (other_low, other_high) = (
        [end * (2 * rate - end) for end in around] for rate, around in ((first, around_first), (second, around_second))
    )
    both = first * second
    lower = low / (both + np.sqrt(np.maximum(both**2 - low * other_high, 0)))
    upper = (both + np.sqrt(np.maximum(both**2 - high * other_low, 0))) / other_low
    return Interval(np.where(first > 0, lower, 0), upper)
