"""Whether the results meet the user's checks."""

from collections.abc import Iterable, Mapping

import pandas as pd

from sparkeval.errors import InputError
from sparkeval.evaluation.conditions import Check


def require_scopes(checks: Iterable[Check], *, sliced: bool, paired: bool) -> None:
    for check in checks:
        if check.scope == "slices" and not sliced:
            raise InputError(f"The check {check.text!r} needs slices. Say what to slice by.")
        if check.scope == "baseline" and not paired:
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
