"""Alerts. Each needs a change from the reference that is more than chance, and also large enough to matter.

The tests on one window share a chance of about 2% of any false alarm, by Bonferroni's correction.
"""

from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd

from sparkeval.evaluation.checks import Check
from sparkeval.metrics.counts import Floats
from sparkeval.metrics.drift import LEAST_LABELLED, Shift, shares_differ
from sparkeval.metrics.intervals import Z
from sparkeval.monitoring.bins import Binning
from sparkeval.monitoring.subject import WINDOW
from sparkeval.report.results import records
from sparkeval.report.wording import figure, joined, metric_name, number, percent, slice_name

# The chance of a false alarm from all of the columns, from the flagged share, and from all of the metrics.
OF_COLUMNS, OF_FLAGS, OF_METRICS = 0.012, 0.003, 0.005
LEAST_PSI, LEAST_SHARE, LEAST_FALL = 0.1, 0.05, 0.03
# The flagged share matters if it changes by this factor, or by 10 points.
LEAST_FACTOR = 1.25
WATCHED = ("roc_auc", "roc_auc_macro", "accuracy", "precision", "recall")
FAILED = "The check {!r} fails"

type Alert = tuple[str, str]


def level_of_each(columns: int) -> float:
    """The level of each of a column's three tests."""
    return OF_COLUMNS / (3 * columns)


def on_column(binning: Binning, own: Floats, reference: Floats, shift: Shift, level: float) -> Iterator[Alert]:
    name, measures = binning.name, shift.measures
    missing, usual = measures["missing_share"], reference[-1] / reference.sum()
    if (
        abs(missing - usual) >= LEAST_SHARE
        and shares_differ(own[-1], own.sum(), reference[-1], reference.sum()) < level
    ):
        yield name, f"{name} is missing in {percent(missing)} of the rows, against {percent(usual)} in the reference."
    if measures.get("unseen_share", 0) - shift.expected_unseen >= LEAST_SHARE and shift.p_unseen < level:
        yield (
            name,
            f"{name} has values that the reference never had, in {percent(measures['unseen_share'])} of the rows.",
        )
    elif measures["psi"] >= LEAST_PSI and shift.p_value < level:
        yield name, f"{name} has shifted (PSI {measures['psi']:.2f}): {_how(binning, own[:-1], reference[:-1])}."


def on_flags(own: Floats, reference: Floats, flagged_from: int | None) -> Iterator[Alert]:
    if flagged_from is None or not own[:-1].any():
        return
    (flagged, rows), (usually, of) = ((each[flagged_from:-1].sum(), each[:-1].sum()) for each in (own, reference))
    low, high = sorted([flagged / rows, usually / of])
    if (high >= LEAST_FACTOR * low or high - low >= 0.1) and shares_differ(flagged, rows, usually, of) < OF_FLAGS:
        shares = f"{percent(flagged / rows)} of the rows, against {percent(usually / of)} in the reference"
        yield "flagged_share", f"The model flags {shares}."


def on_metrics(metrics: pd.DataFrame, reference: Mapping[str, Sequence[float | None]]) -> pd.DataFrame:
    """Alerts on the measured metrics that have surely fallen."""
    watched, found = [name for name in WATCHED if name in reference and None not in reference[name]], []
    for name in watched:
        usual, lower, _ = np.array(reference[name], float)
        rows = metrics[(metrics["metric"] == name) & _is_mostly_labelled(metrics, metrics)]
        z = (usual - rows["value"]) / np.hypot(rows["upper"] - rows["value"], usual - lower) * Z
        fallen = rows[(usual - rows["value"] >= LEAST_FALL) & (z > NormalDist().inv_cdf(1 - OF_METRICS / len(watched)))]
        for key, value in zip(fallen[WINDOW], fallen["value"], strict=True):
            found.append(
                (
                    key,
                    name,
                    f"{metric_name(name)} has fallen to {figure(value)}, from {figure(usual)} in the reference.",
                )
            )
    return pd.DataFrame(found, columns=[WINDOW, "subject", "message"])


def on_checks(checks: Sequence[Check], tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """An alert for each check that fails. An undefined figure fails, unless its window still awaits most labels."""
    found = []
    for check in checks:
        name = check.condition.metric.name
        table = tables[{"drift": "drift", "slices": "window_slice_metrics", "all": "window_metrics"}[check.scope]]
        rows = table[table["measure" if check.scope == "drift" else "metric"] == name]
        if check.scope != "drift":
            rows = rows[rows[check.figure].notna() | _is_mostly_labelled(rows, tables["window_metrics"])]
        failing = rows[~check.condition.holds(rows[check.figure].to_numpy(float))]
        for (key, subject), alike in failing.groupby([WINDOW, "column" if check.scope == "drift" else "metric"]):
            cases = sorted(
                ("no value" if row[check.figure] is None else figure(row[check.figure]))
                + (f" for {slice_name(row)}" if check.scope == "slices" else "")
                for row in records(alike)
            )
            of = f" for {subject}" if check.scope == "drift" else ""
            found.append((key, subject, f"{FAILED.format(check.text)}{of}, with {joined(cases)}."))
    return pd.DataFrame(found, columns=[WINDOW, "subject", "message"])


def _is_mostly_labelled(rows: pd.DataFrame, metrics: pd.DataFrame) -> pd.Series[bool]:
    """For each of the rows, whether its window is."""
    shares = metrics[metrics["metric"] == "labelled_share"].set_index(WINDOW)["value"]
    return rows[WINDOW].map(shares) >= LEAST_LABELLED


def _how(binning: Binning, own: Floats, reference: Floats) -> str:
    """In plain words, the value whose share has moved most, or the point where the distributions differ most."""
    if binning.levels is not None:
        now, usual = own / own.sum(), reference / reference.sum()
        at = int(np.abs(now - usual)[:-1].argmax()) if binning.levels else 0
        value = repr(binning.levels[at]) if binning.levels else "another value"
        return f"it is {value} in {percent(now[at])} of the rows, against {percent(usual[at])} in the reference"
    running = [np.cumsum(each)[1::2] / each.sum() for each in (own, reference)]
    at = int(np.abs(np.subtract(*running)).argmax())
    edge = number((binning.edges or [])[at])
    above, usually = (percent(1 - each[at]) for each in running)
    return f"it is above {edge} in {above} of the rows, against {usually} in the reference"
