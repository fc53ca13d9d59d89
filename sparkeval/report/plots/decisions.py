"""Plots of what one model decided: its confusion matrix, its boundary and the images that it got right and wrong."""

import math

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from sparkeval.report.plots.marks import COLOURS, GREY, INK, SHAPES, label, labels, legend, name_rows, required
from sparkeval.report.results import RunTables, Tables, records
from sparkeval.report.wording import figure, number

MOST_COUNTED_CLASSES = 10
MOST_NAMED_CLASSES = 25
IMAGES_ACROSS = 5


def confusion_counts(results: RunTables, model: str | None = None, split: str | None = None) -> pd.DataFrame:
    """Actual classes down and predicted classes across, the positive one first."""
    rows = results.for_model("confusion", model, split)
    classes = results.ordered([*rows["actual"], *rows["predicted"]])
    counts = rows.pivot(index="actual", columns="predicted", values="count")
    return counts.reindex(index=classes, columns=classes).fillna(0)


def confusion(tables: Tables, ax: Axes, *, model: str | None = None, split: str | None = None) -> None:
    """The confusion matrix, shaded by each cell's share of its actual class."""
    counts = required(confusion_counts(RunTables.of(tables), model, split), "confusion")
    shares = counts.div(counts.sum(axis=1), axis=0).fillna(0).to_numpy()
    size = len(counts)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1.1, aspect="auto", interpolation="none")
    if size <= MOST_COUNTED_CLASSES:
        for (y, x), count in np.ndenumerate(counts.to_numpy()):
            text = number(count) + (f"\n{shares[y, x]:.1%}" if size <= 4 else "")
            colour = "white" if shares[y, x] > 0.6 else INK
            ax.text(x, y, text, ha="center", va="center", color=colour, size="large" if size <= 2 else "small")
    names = list(counts.index) if size <= MOST_NAMED_CLASSES else []
    name_rows(ax, names, 16)
    across = labels(names, 16)
    ax.set_xticks(range(len(names)), across, rotation=90 if max(map(len, across), default=0) * size > 44 else 0)
    ax.set(xlabel="Predicted", ylabel="Actual", ylim=(size - 0.5, -0.5))
    ax.tick_params(length=0)
    ax.grid(False)


def boundary(tables: Tables, ax: Axes, *, model: str | None = None) -> None:
    """The regions where a two-feature model predicts each class, with a sample of the test rows on top."""
    results = RunTables.of(tables)
    model = model or required(results["boundaries"], "boundaries")["model"].iloc[0]
    grid = required(results.where("boundaries", model=model), "boundaries").drop_duplicates(["x", "y"])
    points = results.where("boundary_points", model=model)
    classes = results.ordered([*grid["predicted"], *points["label"]])
    numbered = grid.assign(shade=grid["predicted"].map(classes.index) % len(COLOURS))
    shades = numbered.pivot(index="y", columns="x", values="shade").to_numpy()
    extent = (grid["x"].min(), grid["x"].max(), grid["y"].min(), grid["y"].max())
    regions = to_rgba_array(COLOURS, alpha=0.2)[shades]
    ax.imshow(regions, origin="lower", extent=extent, aspect="auto", interpolation="none")
    entries: dict[str, Artist] = {}
    for index, name in enumerate(classes):
        rows, mark = points[points["label"] == name], index % len(COLOURS)
        (entries[name],) = ax.plot(rows["x"], rows["y"], SHAPES[mark], color=COLOURS[mark], ms=4, mec="white", mew=0.4)
    ax.set(xlabel=label(grid["x_feature"].iloc[0], 44), ylabel=label(grid["y_feature"].iloc[0], 34))
    ax.grid(False)
    legend(ax, dict(list(entries.items())[: len(COLOURS)]))


def example_images(tables: Tables, ax: Axes, *, outcome: str = "false_positive", model: str | None = None) -> None:
    """The images of the most confident rows with one outcome, each over its label and probability."""
    results = RunTables.of(tables)
    rows = results.where("examples", model=model or results.best, outcome=outcome).dropna(subset="image")
    examples = records(required(rows, "examples").sort_values("rank").head(2 * IMAGES_ACROSS))
    for index, row in enumerate(examples):
        side, x, y = math.isqrt(len(row["image"])), index % IMAGES_ACROSS * 1.1, index // IMAGES_ACROSS * 1.55
        pixels = np.asarray(row["image"], dtype=float).reshape(side, side)
        ax.imshow(pixels, cmap="gray", extent=(x, x + 1, y + 1, y), interpolation="none")
        caption = label(row["label"], 10)
        if outcome == "wrong":
            caption = f"{label(row['label'], 5)} as {label(row['predicted'], 5)}"
        ax.text(x + 0.5, y + 1.05, caption, ha="center", va="top", weight="bold")
        ax.text(x + 0.5, y + 1.25, figure(row["probability"]), ha="center", va="top", color=GREY, size="small")
    ax.set(xlim=(0, IMAGES_ACROSS * 1.1 - 0.1), ylim=(math.ceil(len(examples) / IMAGES_ACROSS) * 1.55 - 0.1, 0))
    ax.set_axis_off()
