"""Format numbers, metric names and slice names for a reader."""

import json
from collections.abc import Callable, Sequence

from sparkeval.report.results import Record

NO_VALUE = "\N{EN DASH}"
SPLITS = {"train": "training rows", "cv": "cross-validated rows", "test": "test rows", "all": "evaluated rows"}
PLAIN_NUMBERS = ("rows", "positives", "dropped_rows", "trained_rows", "threshold")
RATES = {
    "selection_rate": "Rows that are flagged",
    "recall": "True cases that are flagged",
    "fpr": "Other rows that are flagged",
    "precision": "Flags that are right",
}
ACRONYMS = {"roc", "auc", "pr", "mcc", "ks", "npv", "fpr", "fnr", "f1", "f2", "j", "ece"}


def number(value: float | None) -> str:
    """Format a quantity of any size, such as a count, a threshold or a feature's mean."""
    if value is None:
        return NO_VALUE
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.4g}"


def figure(value: float | None) -> str:
    """Format a metric to three decimals, or to more if it would otherwise look like exactly 0 or 1."""
    if value is not None and abs(value) < 1e-15:  # what rounding leaves of an exact 0
        value = 0
    if value is None or abs(value) >= 100 or 0 < abs(value) < 1e-5:
        return number(value)
    places = next((places for places in (3, 4, 5) if round(value, places) not in (0, 1)), 3 if value in (0, 1) else 6)
    return f"{value + 0.0:.{places}f}"


def amount(value: float | None) -> str:
    """Format a sum of money, whose currency is not known."""
    if value is None:
        return NO_VALUE
    return f"{round(value):,}" if abs(value) >= 100 else f"{round(value, 2) + 0.0:g}"


def percent(share: float | None) -> str:
    """Format a share in whole percent, or more finely if it would otherwise look like none or all."""
    if share is None:
        return NO_VALUE
    return f"{share:.0%}" if share in (0, 1) or 0.095 <= share <= 0.95 else f"{float(figure(share)) * 100:.6g}%"


def interval(row: Record, shown: Callable[[float], str] = figure) -> str:
    if row["lower"] is None or row["upper"] is None:
        return ""
    return f"{shown(row['lower'])} to {shown(row['upper'])}"


def p_value(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else figure(value)


def metric_name(metric: str, capital: bool = True) -> str:
    words = " ".join(word.upper() if word in ACRONYMS else word for word in metric.split("_"))
    return words[:1].upper() + words[1:] if capital else words


def sentence(note: str) -> str:
    return f"{note[:1].upper()}{note[1:].rstrip('.')}."


def slice_name(row: Record) -> str:
    """`country = DE`, or `country = DE, device = phone` for crossed columns."""
    by, value = row["slice_by"], row["slice"]
    pairs = [(by, value)]
    if by.startswith('["') and by.endswith('"]') and value is not None and value.startswith("["):
        pairs = list(zip(json.loads(by), json.loads(value), strict=False))
    return ", ".join(f"{name} = {'(missing)' if part is None else part}" for name, part in pairs)


def joined(names: Sequence[str], most: int = 3) -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    parts = list(names) if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
