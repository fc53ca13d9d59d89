"""What shipping a model would mean: in money, for each group, and what its decisions rest on."""

from collections.abc import Callable

import pandas as pd

from sparkeval.metrics.names import MONEY
from sparkeval.report import plots
from sparkeval.report.blocks import Cell, Chart, Columns, Section, chart, height_for, table, words
from sparkeval.report.plots.data import MOST_FEATURES
from sparkeval.report.plots.estimates import MOST_GROUPS_SHOWN
from sparkeval.report.results import Record, RunTables, first
from sparkeval.report.wording import RATES, SPLITS, amount, figure, interval, number, percent, slice_name

MOST_FAIRNESS_ROWS = 60


def money(results: RunTables) -> Section:
    if (cost := results.declared("cost")) is None or "cost" not in results.metric_names:
        return Section("Money", "", [])

    def priced(row: Record) -> Cell:
        return Cell(amount(row["value"]), interval(row, amount))

    def measured(metric: str) -> Callable[[Record], Cell]:
        return lambda row: priced(results.estimate(metric, row["model"]))

    def against_baseline(row: Record) -> Cell:
        gap = first(results.where("comparisons", split=results.split, model=row["model"], metric="cost"))
        return priced(gap | {"value": gap["difference"]})

    headers = "Cost", "Saving against flagging nobody", "Saving against flagging everybody"
    columns = {"Model": lambda row: words(row["model"])} | dict(zip(headers, map(measured, MONEY), strict=True))
    columns[f"Cost less that of {first(results['comparisons'])['baseline']}"] = against_baseline
    formula = cost.definition.replace("*", "for each").replace("fp", "false alarm").replace("fn", "miss")
    priced_as = formula.replace(" + ", " and ") if "saving_vs_nobody" in results.metric_names else cost.definition
    note = "A mark shows each model's own threshold. A slightly lower point nearby may be luck in these rows."
    blocks = [
        table("", pd.DataFrame({"model": results.models}), columns, source="metrics"),
        chart("Cost at every threshold", note, plots.cost_by_threshold, results, width=7),
    ]
    return Section("Money", f"Totals on the {SPLITS[results.split]}, at a cost of {priced_as}.", blocks)


def fairness(results: RunTables) -> Section:
    rows = results.for_model("fairness", results.candidate)
    by_class = rows["class"].nunique() > 1

    def gap(name: str) -> Callable[[Record], Cell]:
        return lambda row: Cell(figure(row[name]), interval({end: row[f"{name}_{end}"] for end in ("lower", "upper")}))

    columns: Columns = {
        "Group": lambda row: words(slice_name(row)),
        "Compared with": lambda row: words(row["reference"]),
        "Class": lambda row: words(row["class"] if by_class else ""),
        "Rate": lambda row: words(RATES[row["metric"]]),
        "Of rows": lambda row: Cell(number(row["rows"] and round(row["rows"]))),
        "In the group": lambda row: Cell(percent(row["value"])),
        "Difference": gap("difference"),
        "Ratio": gap("ratio"),
        "Note": lambda row: words(row["note"]),
    }
    height = height_for(min(len(rows.query("metric == 'selection_rate'")), MOST_GROUPS_SHOWN) + 1)
    drawn = {
        "selection_rate": (
            "How often each group is flagged",
            "By the four-fifths rule, a ratio below 0.8 or above 1.25 is a gap.",
        ),
        "recall": ("How many of its true cases are flagged", "Below 1, more of the group's cases are missed."),
    }
    charts = [chart(*texts, plots.fairness, results, height=height, metric=rate) for rate, texts in drawn.items()]
    listed = rows.sort_values(["slice_by", "slice", "class"], kind="stable")
    intro = (
        f"How {results.candidate} treats each group, as a ratio to a reference group. A ratio of 1 means alike, and "
        "an interval that holds 1 means that the gap could be chance."
    )
    return Section("Fairness", intro, [*charts, table("", listed, columns, source="fairness", most=MOST_FAIRNESS_ROWS)])


def weak_spots(results: RunTables) -> Section:
    columns: Columns = {
        "Rows where": lambda row: words(row["condition"].replace("`", "")),
        "Rows": lambda row: Cell(number(row["rows"])),
        "Wrong": lambda row: Cell(percent(row["value"]), interval(row, percent)),
        "Wrong overall": lambda row: Cell(percent(row["overall"])),
    }
    rows = results.for_model("found_slices", results.candidate).sort_values("rank")
    intro = (
        f"Where {results.candidate} is wrong most often. Each was found on half of the rows, and is shown on the other."
    )
    return Section("Weak spots", intro, [table("", rows, columns, source="found_slices")])


def drivers(results: RunTables) -> Section:
    charts = [_importances(results, model) for model in dict.fromkeys([results.candidate, results.best])]
    return Section("What drives it", "The features that the scores depend on most, which need not be causes.", charts)


def _importances(results: RunTables, model: str | None) -> Chart | None:
    shuffled, impurity = (results.where(name, model=model) for name in ("permutation_importances", "importances"))
    rows, plot = (shuffled, plots.permutation_importances) if len(shuffled) else (impurity, plots.importances)
    note = "How much each feature helps its trees. This favours features with many distinct values."
    if len(shuffled):
        note = f"How much worse it does when a feature is shuffled among {number(first(rows)['rows'])} test rows."
    height = height_for(min(MOST_FEATURES, int((rows["importance"] > 0).sum())))
    return chart(f"Importances in {model}", note, plot, results, height=height, model=model) if model else None
