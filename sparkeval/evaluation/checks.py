"""Whether the results meet the user's checks."""

from collections.abc import Mapping

import pandas as pd

from sparkeval.errors import InputError
from sparkeval.evaluation.conditions import Check
from sparkeval.evaluation.request import Request


def require_scopes(request: Request) -> None:
    for check in request.checks:
        if check.scope == "slices" and not request.by:
            raise InputError(f"The check {check.text!r} needs slices. Say what to slice by.")
        if check.scope == "baseline" and (request.baseline is None or len(request.scorers) < 2):
            raise InputError(f"The check {check.text!r} needs a baseline and another model. Name the baseline.")


def outcomes(check: Check, tables: Mapping[str, pd.DataFrame], baseline: str | None) -> pd.DataFrame:
    """One row per model, or per model and slice. An undefined figure does not pass."""
    name = check.condition.metric.name
    paired = check.scope == "baseline" and check.figure != "value"
    table = tables["comparisons" if paired else "slice_metrics" if check.scope == "slices" else "metrics"]
    rows = table[table["metric"] == name]
    figure = rows[check.figure]
    if check.scope == "baseline" and not paired:
        base = rows[rows["model"] == baseline].iloc[0]
        rows = rows[rows["model"] != baseline]
        figure = rows["value"] - base["value"]
        rows = rows.assign(note=rows["note"].where(rows["value"].isna(), base["note"]))
    passed = check.condition.holds(figure.to_numpy(float))
    about = rows.filter(["model", "slice_by", "slice"])
    return about.assign(rule=check.text, value=figure, passed=passed, note=rows["note"].where(figure.isna()))
