"""The checks, and the slices where the best model does worst."""

from collections.abc import Callable

from sparkeval.report import plots
from sparkeval.report.blocks import (
    MOST_TABLE_ROWS,
    Cell,
    Columns,
    Section,
    Table,
    chart,
    estimate_cell,
    height_for,
    table,
    words,
)
from sparkeval.report.plots.estimates import MOST_SLICES_SHOWN
from sparkeval.report.results import Record, RunTables, records
from sparkeval.report.wording import SPLITS, counted, figure, metric_name, number, slice_name

BY_SLICE = ("prevalence", "roc_auc", "roc_auc_macro", "accuracy", "precision", "recall", "f1", "f1_macro")


def checks(results: RunTables) -> Section:
    """One row for each rule and model, however many slices it covers; failures come first."""
    rows = results["checks"].assign(failed=lambda rows: ~rows["passed"].eq(True))
    rows = rows.sort_values(["failed", "value", "rule", "model", "slice"], ascending=[False, True, True, True, True])
    groups = rows.groupby(["rule", "model"], dropna=False)["failed"]
    rows = rows.assign(failures=groups.transform("sum"), cases=groups.transform("size"))

    def outcome(row: Record) -> Cell:
        slices = f"in {row['failures']:,} of {counted(row['cases'], 'slice')}" if row["slice_by"] else ""
        return words("failed", slices, "bad") if row["failed"] else words("passed", style="good")

    columns: Columns = {
        "Check": lambda row: words(row["rule"]),
        "Model": lambda row: words(row["model"]),
        "Outcome": outcome,
        "For instance": lambda row: words(row["slice_by"] and slice_name(row)),
        "Value": lambda row: Cell(figure(row["value"])),
        "Note": lambda row: words(row["note"]),
    }
    ungated = f" They do not apply to the baseline, {results.baseline}." * (
        results.baseline not in (None, *rows["model"])
    )
    found = table("", rows.drop_duplicates(["rule", "model"]), columns, source="checks")
    return Section("Checks", "A figure that is undefined does not pass." + ungated, [found])


def slices(results: RunTables) -> Section:
    worst = results.weak_slices().head(MOST_SLICES_SHOWN)
    columns: Columns = {
        "Slice": lambda row: words(slice_name(row)),
        "Rows": lambda row: Cell(number(row["rows"])),
        "Metric": lambda row: words(metric_name(row["metric"])),
        "In the slice": estimate_cell,
        "Overall": lambda row: Cell(figure(row["overall"])),
    }
    note = "Only slices that fall short by more than chance, ranked by the least gap that their intervals allow."
    blocks = [
        chart("Weakest slices", note, plots.worst_slices, results, height=height_for(len(worst) + 1)),
        table("The same, in figures", worst, columns, source="worst_slices", small=True),
        _by_slice(results, folded=not worst.empty),
    ]
    return Section("Slices", f"Where {results.best} does worst, on the {SPLITS[results.split]}.", blocks)


def _by_slice(results: RunTables, folded: bool) -> Table | None:
    rows = results.for_model("slice_metrics")
    sizes = rows[rows["metric"] == "rows"].sort_values(["value", "slice_by", "slice"], ascending=[False, True, True])
    shown = sizes.head(MOST_TABLE_ROWS)[["slice_by", "slice"]].astype(object)
    figures = rows.astype({"slice": object}).merge(shown, on=["slice_by", "slice"]) if len(shown) else rows.head(0)
    found = {(row["slice_by"], row["slice"], row["metric"]): row for row in records(figures)}

    def measured(metric: str) -> Callable[[Record], Cell]:
        def cell(row: Record) -> Cell:
            key = (row["slice_by"], row["slice"], metric)
            return estimate_cell(found[key]) if key in found else Cell(figure(None))

        return cell

    columns = {"Slice": lambda row: words(slice_name(row)), "Rows": lambda row: Cell(number(row["value"]))}
    columns |= {metric_name(metric): measured(metric) for metric in BY_SLICE}
    if len(sizes) <= MOST_TABLE_ROWS:
        return table("Every slice", sizes.sort_values(["slice_by", "slice"]), columns, source="", folded=folded)
    return table("The largest slices", sizes, columns, source="slice_metrics", folded=folded)
