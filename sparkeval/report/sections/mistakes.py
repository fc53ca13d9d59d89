"""What the models get right and wrong: confusion matrices, single rows and decision boundaries."""

from collections.abc import Callable

from sparkeval.report import plots
from sparkeval.report.blocks import THIRD, Cell, Chart, Columns, Section, Table, chart, estimate_cell, table, words
from sparkeval.report.plots.decisions import IMAGES_ACROSS, confusion_counts
from sparkeval.report.results import Record, RunTables, records
from sparkeval.report.wording import SPLITS, figure, metric_name, number

OUTCOMES = {
    "false_positive": "False positives",
    "false_negative": "False negatives",
    "wrong": "Wrong",
    "true_positive": "True positives",
    "true_negative": "True negatives",
    "right": "Right",
}
MOST_BOUNDARIES = 16
MOST_UNFOLDED = 8
MOST_EXAMPLES_SHOWN = 5
MOST_EXAMPLE_FEATURES = 4


def confusion(results: RunTables) -> Section:
    if results.layout.curves_by == "class":
        height, beside = 3.8, [_commonest_mistakes(results), _by_class(results)]
    else:
        height, beside = 2.4, [_all_matrices(results)]
    title, note = f"Confusion matrix of {results.best}", "Shaded by share of the actual class."
    matrix = chart(title, note, plots.confusion, results, height=height)
    return Section("Confusion", f"Decisions on the {SPLITS[results.split]}.", [matrix, *beside])


def _all_matrices(results: RunTables) -> Table | None:
    """Every binary model's confusion matrix, as one row each."""
    matrices = {model: confusion_counts(results, model) for model in results.ranking}
    matrices = {model: counts for model, counts in matrices.items() if counts.shape == (2, 2)}
    if len(matrices) < 2 or results.run["positive"] is None:
        return None
    headers = ["Model", "True positives", "False negatives", "False positives", "True negatives"]
    cells = {model: [Cell(number(count)) for count in counts.to_numpy().ravel()] for model, counts in matrices.items()}
    rows = [[words(model), *cells[model]] for model in matrices]
    return Table("Every model", headers, rows, small=True, folded=len(rows) > MOST_UNFOLDED)


def _commonest_mistakes(results: RunTables) -> Table | None:
    rows = results.for_model("confusion")
    rows = rows[(rows["actual"] != rows["predicted"]) & (rows["count"] > 0)].nlargest(8, "count")
    columns: Columns = {
        "Actual": lambda row: words(row["actual"]),
        "Predicted": lambda row: words(row["predicted"]),
        "Count": lambda row: Cell(number(row["count"])),
    }
    return table("Commonest mistakes", rows, columns, source="confusion", small=True)


def _by_class(results: RunTables) -> Table | None:
    rows = results.for_model("class_metrics")
    found = {(row["class"], row["metric"]): row for row in records(rows)}
    stored = set(rows["metric"])

    def measured(metric: str) -> Callable[[Record], Cell]:
        shown = (lambda row: Cell(number(row["value"]))) if metric == "positives" else estimate_cell
        return lambda row: shown(found[row["class"], metric])

    metrics = [name for name in ("positives", "precision", "recall", "f1", "roc_auc") if name in stored]
    columns = {"Class": lambda row: words(row["class"])} | {metric_name(name): measured(name) for name in metrics}
    weakest = rows[rows["metric"] == "recall"].sort_values("value")
    return table("Each class against the rest, lowest recall first", weakest, columns, source="class_metrics")


def examples(results: RunTables) -> Section:
    rows = results.where("examples", model=results.best).sort_values("rank")
    intro = f"The test rows that {results.best} was surest of. A confident mistake may be a wrong label."
    blocks: list[Chart | Table | None] = []
    for outcome, title in OUTCOMES.items():
        chosen = rows[rows["outcome"] == outcome]
        if chosen["image"].notna().any():
            height = 2.7 if len(chosen) > IMAGES_ACROSS else 1.4
            note = "Each image over its label and its probability."
            blocks.append(chart(title, note, plots.example_images, results, height=height, outcome=outcome))
        elif len(chosen):
            right = outcome in ("true_positive", "true_negative", "right")
            columns = _example_columns(results, list(dict(records(chosen)[0]["features"] or {})))
            blocks.append(table(title, chosen.head(MOST_EXAMPLES_SHOWN), columns, source="examples", folded=right))
    return Section("Examples", intro, blocks)


def _example_columns(results: RunTables, features: list[str]) -> Columns:
    """A row's id is shown only if the config asks for it."""
    asked = [name.casefold() for name in results.settings.get("show", ())]
    has_id = str(results.settings.get("data", {}).get("id")).casefold() in asked
    features = features[: max(MOST_EXAMPLE_FEATURES, len(asked))]

    def feature(name: str) -> Callable[[Record], Cell]:
        return lambda row: words(dict(row["features"] or {}).get(name))

    columns: Columns = {
        "Row": lambda row: words(row["row_id"] if has_id else "", style="key"),
        "Label": lambda row: words(row["label"]),
        "Predicted": lambda row: words(row["predicted"]),
        "Probability": lambda row: Cell(figure(row["probability"])),
    }
    # A trailing space keeps a feature from replacing a column with the same header.
    return columns | {f"{name} " if name in columns else name: feature(name) for name in features}


def boundaries(results: RunTables) -> Section:
    with_boundary = set(results["boundaries"]["model"])
    models = [model for model in results.models if model in with_boundary]
    intro = "Shading is the class that a model of two features predicts; marks are test rows."
    if len(models) > MOST_BOUNDARIES:
        intro += f" These are the best {MOST_BOUNDARIES} of {len(models)} such models."
    blocks = [
        chart(model, f"Accuracy {accuracy}", plots.boundary, results, model=model, **THIRD)
        for model in sorted(models[:MOST_BOUNDARIES])
        for accuracy in [figure(results.estimate("accuracy", model)["value"])]
    ]
    return Section("Boundaries", intro, blocks)
