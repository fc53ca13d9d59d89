"""Plots of one binary model, with its probability on the x axis, or else its score."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from sparkeval.report.plots.marks import BLUE, COLOURS, DASHES, INK, ORANGE, SHAPES, UNIT_RANGE, legend, required
from sparkeval.report.results import RunTables, Tables
from sparkeval.report.wording import amount

BINS = 30
MOST_COSTED = 4


def precision_recall_by_threshold(
    tables: Tables, ax: Axes, *, model: str | None = None, split: str | None = None
) -> None:
    """Precision and recall at every threshold."""
    _rates(RunTables.of(tables), ax, model, split, {"precision": "Precision", "recall": "Recall"})


def rates_by_threshold(tables: Tables, ax: Axes, *, model: str | None = None, split: str | None = None) -> None:
    """The true and false positive rates at every threshold."""
    _rates(RunTables.of(tables), ax, model, split, {"recall": "True positive rate", "fpr": "False positive rate"})


def cost_by_threshold(tables: Tables, ax: Axes, *, model: str | None = None, split: str | None = None) -> None:
    """The total cost at every threshold, for one model or for the first few whose scores have the same meaning."""
    results, entries = RunTables.of(tables), dict[str, Artist]()
    names = [model] if model else list(dict.fromkeys([results.candidate, results.baseline, *results.models]))
    curves = {name: required(_curve(results, name, split).dropna(subset="cost"), "curves") for name in names if name}
    required(results["curves"], "curves")
    are_scores = {name: curve["probability"].isna().all() for name, curve in curves.items()}
    alike = [name for name in curves if are_scores[name] == next(iter(are_scores.values()))][:MOST_COSTED]
    for name, colour, dash, shape in zip(alike, COLOURS, DASHES, SHAPES, strict=False):
        (entries[name],) = ax.plot(
            *curves[name][["threshold", "cost"]].T.to_numpy(), color=colour, ls=dash, drawstyle="steps-pre"
        )
        own = results.shown_threshold(name, split), results.estimate("cost", name, split)["value"]
        if None not in own:
            ax.plot(*np.array(own, float), shape, color=colour, mec="white", ms=8)
    ax.set_ylim(bottom=min(0, *(curve["cost"].min() for curve in curves.values())))
    ax.yaxis.set_major_formatter(lambda value, _: amount(value))
    ax.set(xlabel="Threshold" if are_scores[alike[0]] else "Threshold, as a probability", ylabel="Total cost")
    legend(ax, entries)


def score_distribution(tables: Tables, ax: Axes, *, model: str | None = None, split: str | None = None) -> None:
    """A histogram of each class's scores. Rows between two stored thresholds of the curve count at the lower one."""
    results = RunTables.of(tables)
    curve = _curve(results, model, split)
    edges = np.histogram_bin_edges(curve["threshold"], BINS)
    entries: dict[str, Artist] = {}
    classes = ("Positives", "tp", "fn", BLUE, ""), ("Negatives", "fp", "tn", ORANGE, "////")
    for name, above, below, colour, hatch in classes:
        at_least = curve[above].to_numpy()
        counts, _ = np.histogram(curve["threshold"], edges, weights=at_least - np.r_[at_least[1:], 0])
        if total := at_least[0] + curve[below].iloc[0]:
            fill = (colour, 0.08 if hatch else 0.45)
            entries[name] = ax.stairs(counts / total, edges, fill=True, fc=fill, ec=colour, lw=1, hatch=hatch)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylabel("Share of the class")
    _finish(results, ax, model, split, curve, entries)


def _curve(results: RunTables, model: str | None, split: str | None) -> pd.DataFrame:
    curve = results.for_model("curves", model, split)
    finite = curve[np.isfinite(curve["threshold"]) & (results.layout.curves_by == "model")]
    ordered = required(finite, "curves").sort_values("threshold")
    return ordered.assign(threshold=ordered["probability"].fillna(ordered["threshold"]))


def _rates(results: RunTables, ax: Axes, model: str | None, split: str | None, names: dict[str, str]) -> None:
    curve = _curve(results, model, split)
    entries: dict[str, Artist] = {
        name: ax.plot(curve["threshold"], curve[column], color=colour, ls=dash, drawstyle="steps-pre")[0]
        for (column, name), colour, dash in zip(names.items(), COLOURS, DASHES, strict=False)
    }
    ax.set_ylim(UNIT_RANGE)
    _finish(results, ax, model, split, curve, entries)


def _finish(
    results: RunTables, ax: Axes, model: str | None, split: str | None, curve: pd.DataFrame, entries: dict[str, Artist]
) -> None:
    if (threshold := results.shown_threshold(model, split)) is not None:
        entries["Threshold"] = ax.axvline(threshold, color=INK, lw=1, ls=":")
    ax.set_xlabel("Score" if curve["probability"].isna().all() else "Probability")
    legend(ax, entries)
