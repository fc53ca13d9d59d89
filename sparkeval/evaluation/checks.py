"""Parse checks such as `slices: roc_auc.lower > 0.8`, and test the results against them."""

import operator
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkeval.errors import InputError, unknown
from sparkeval.evaluation.estimates import NO_SCORES
from sparkeval.metrics import Metric, fairness, lookup
from sparkeval.metrics.counts import Floats
from sparkeval.metrics.declarations import ThresholdMetric
from sparkeval.metrics.multiclass import AverageMetric

SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
SCOPES = ("slices", "baseline", "fair")
TABLE_OF_SCOPE = {"all": "metrics", "baseline": "metrics", "slices": "slice_metrics", "fair": "fairness"}
FIGURES = ("value", "lower", "upper")
PAIRED_FIGURES = ("difference", "p_value", "p_adjusted")


@dataclass(frozen=True)
class Condition:
    metric: Metric
    sign: str
    bound: float

    def __str__(self) -> str:
        return f"{self.metric.name} {self.sign} {self.bound:g}"

    def holds(self, values: Floats) -> NDArray[np.bool_]:
        """False for NaN. A value within rounding error of the bound counts as equal to it."""
        snapped = np.where(np.abs(values - self.bound) <= 1e-13 * abs(self.bound), self.bound, values)
        return np.asarray(SIGNS[self.sign](snapped, self.bound))


@dataclass(frozen=True)
class Check:
    """A condition on one figure of a metric: over all rows, in every slice, against the baseline, or in `fairness`."""

    text: str
    scope: str
    figure: str
    condition: Condition


def parse_condition(text: str, defined: Sequence[Metric] = ()) -> Condition:
    parts = re.fullmatch(r"([^<>]+)(>=|<=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*", text)
    if not parts:
        raise InputError(f"{text!r} is not a rule. Write a metric, one of >= <= > <, and a number: 'recall >= 0.9'.")
    return Condition(lookup(parts[1], defined), parts[2], float(parts[3]))


def parse_check(text: str, defined: Sequence[Metric] = ()) -> Check:
    """Parse `[slices: | baseline: | fair:] METRIC[.FIGURE] SIGN NUMBER`. Raises InputError for any other text."""
    scope, _, rule = (part.strip() for part in text.rpartition(":"))
    if scope and scope not in SCOPES:
        raise unknown("scope of a check", scope, SCOPES)
    figure = "value"
    if named := re.search(r"\.([a-z_]{2,})(?=\s*[<>])", rule):
        figure, rule = named[1], rule[: named.start()] + rule[named.end() :]
    figures = {"baseline": FIGURES + PAIRED_FIGURES, "fair": fairness.FIGURES}.get(scope, FIGURES)
    if figure not in figures:
        raise unknown("figure", figure, figures)
    if scope == "fair":
        if (rate := re.split(r"[<>]", rule)[0].strip()) not in fairness.RATES:
            raise unknown("rate to compare between groups", rate, fairness.RATES)
        return Check(text, scope, figure, parse_condition(rule, [fairness.SELECTION_RATE]))
    condition = parse_condition(rule, defined)
    metric, figure = condition.metric, "value" if figure == "difference" else figure
    is_of_decisions = isinstance(metric.of if isinstance(metric, AverageMetric) else metric, ThresholdMetric)
    if scope == "baseline" and figure != "value" and not (is_of_decisions or metric.name == "roc_auc"):
        raise InputError(f"In {text!r}: only roc_auc and threshold metrics have a paired test. Leave out '.{figure}'.")
    return Check(text, scope or "all", figure, condition)


def require_scopes(checks: Iterable[Check], *, sliced: bool, paired: bool, fair: bool) -> None:
    for check in checks:
        if check.scope == "slices" and not sliced:
            raise InputError(f"The check {check.text!r} needs slices. Give `by`.")
        if check.scope == "baseline" and not paired:
            raise InputError(f"The check {check.text!r} needs a baseline and another model. Name the baseline.")
        if check.scope == "fair" and not fair:
            raise InputError(f"The check {check.text!r} needs groups to compare. Name their column with `fair`.")


def outcomes(
    check: Check, tables: Mapping[str, pd.DataFrame], baseline: str | None, gated: Collection[str]
) -> pd.DataFrame:
    """The check's rows of the `checks` table: one per `gated` model, or per slice too. An undefined value fails."""
    paired = check.scope == "baseline" and check.figure != "value"
    table = tables["comparisons" if paired else TABLE_OF_SCOPE[check.scope]]
    rows = table[table["metric"] == check.condition.metric.name]
    if check.scope == "baseline" and not paired:
        base = rows[rows["model"] == baseline].iloc[0]
        rows = rows[rows["model"] != baseline]
        rows = rows.assign(
            value=rows["value"] - base["value"], note=rows["note"].where(rows["value"].isna(), base["note"])
        )
    if rows.empty:
        return pd.DataFrame({"model": list(gated), "rule": check.text, "passed": False, "note": NO_SCORES})
    rows = rows[rows["model"].isin(gated)]
    figure = rows[check.figure]
    # In `fairness`, a note says that the group cannot be judged.
    unjudged = figure.isna() | (rows["note"].notna() & (check.scope == "fair"))
    passed = check.condition.holds(figure.to_numpy(float)) & ~unjudged
    note = rows["note"].fillna("the reference's rate is 0") if check.scope == "fair" else rows["note"]
    about = rows.filter(["model", "slice_by", "slice", "class"])
    return about.assign(rule=check.text, value=figure, passed=passed, note=note.where(unjudged))
