"""The leaderboard, the paired tests behind it, and what each metric is good for."""

from collections.abc import Callable, Sequence

import pandas as pd

from sparkeval.report import plots
from sparkeval.report.answer import SIGNIFICANCE, adjusted_p
from sparkeval.report.blocks import Cell, Columns, Section, Table, chart, estimate_cell, height_for, table, words
from sparkeval.report.results import Record, RunTables, records
from sparkeval.report.wording import PLAIN_NUMBERS, SPLITS, figure, joined, metric_name, number, p_value, sentence

MOST_MODELS = 100
COMPARED = ("roc_auc", "error_rate", "cost", "precision", "recall", "f1", "f1_macro")


def leaderboard(results: RunTables) -> Section:
    intro = f"Figures on the {SPLITS[results.split]}, with 95% intervals in small print."
    if len(results.models) < 2:
        return Section("Metrics", intro, [standings(results), _over_splits(results), *_every_metric(results)])
    height = height_for(len(results.models))
    note = "Overlapping intervals do not mean a tie: the paired tests decide that."
    ranked = chart(f"{metric_name(results.metric)} by model", note, plots.leaderboard, results, height=height)
    blocks = [standings(results), ranked, _over_splits(results), _comparisons(results), *_every_metric(results)]
    return Section("Leaderboard", intro, blocks)


def standings(results: RunTables) -> Table | None:
    """The headline metrics of every model, from the best figure down."""

    def name(row: Record) -> Cell:
        mark = "best" if row["model"] == results.best and len(results.models) > 1 else ""
        return words(row["model"], mark, mark)

    def measured(metric: str) -> Callable[[Record], Cell]:
        return lambda row: estimate_cell(results.estimate(metric, row["model"]))

    metrics = dict.fromkeys([results.metric, *results.layout.headlines])
    columns = {"Model": name} | {metric_name(metric): measured(metric) for metric in metrics}
    return table("", pd.DataFrame({"model": results.ranking}), columns, source="metrics", most=MOST_MODELS)


def _over_splits(results: RunTables) -> Table | None:
    if results["metrics"]["split"].nunique() < 2:
        return None
    spreads = results.where("fold_metrics", metric=results.metric).groupby("model")["value"].std().dropna()

    def on(split: str) -> Callable[[Record], Cell]:
        def cell(row: Record) -> Cell:
            text = figure(results.estimate(results.metric, row["model"], split)["value"])
            spread = spreads.get(row["model"]) if split == "cv" else None
            return Cell(text if spread is None else f"{text} \N{PLUS-MINUS SIGN} {spread:.3f}")

        return cell

    columns = {"Model": lambda row: words(row["model"]), "Train": on("train"), "CV": on("cv"), "Test": on("test")}
    title = f"{metric_name(results.metric)} on each split"
    note = "A training figure far above the others means overfitting. CV shows the deviation over folds."
    if any(results.estimate("rows", model, "train")["value"] is None for model in results.models):
        note += " Figures that would flatter an ensemble are left out."
    rows = pd.DataFrame({"model": results.ranking})
    return table(title, rows, columns, source="metrics", note=note, small=True, most=MOST_MODELS)


def _comparisons(results: RunTables) -> Table | None:
    def verdict(row: Record) -> Cell:
        p = adjusted_p(row)
        if p is None or row["difference"] is None:
            return words("not tested", row["note"])
        if p >= SIGNIFICANCE:
            return words("could be chance")
        if not (metric := results.declared(row["metric"])) or not metric.direction:
            return words("differs")
        better = row["difference"] * metric.direction > 0
        return words("better", style="good") if better else words("worse", style="bad")

    rows = results.where("comparisons", split=results.split)
    rows = rows[rows["metric"].isin([results.metric, *COMPARED])]
    rows = rows.assign(rank=rows["model"].map({model: rank for rank, model in enumerate(results.ranking)}))
    columns: Columns = {
        "Model": lambda row: words(row["model"]),
        "Metric": lambda row: words(metric_name(row["metric"])),
        "Difference": lambda row: estimate_cell(row | {"value": row["difference"]}),
        "p": lambda row: Cell(p_value(row["p_value"])),
        "p, adjusted": lambda row: Cell(p_value(row["p_adjusted"])),
        "Verdict": verdict,
    }
    return table(
        f"Paired tests against {joined(list(rows['baseline'].unique()))}",
        rows.sort_values(["metric", "rank"], ascending=[False, True]),
        columns,
        source="comparisons",
        note="Each model is at its own threshold. Verdicts follow Holm's adjusted p, at 0.05.",
        folded=len(rows) > 4,
        most=2 * MOST_MODELS,
    )


def _every_metric(results: RunTables) -> list[Table]:
    folds = results["fold_metrics"].groupby(["model", "metric"]).agg(lower=("value", "min"), upper=("value", "max"))
    ranges = dict(zip(folds.index, records(folds), strict=True))

    def cell(row: Record) -> Cell:
        if row["metric"] == "threshold":
            return Cell(number(results.shown_threshold(row["model"], row["split"])))
        if row["metric"] in PLAIN_NUMBERS:
            return Cell(number(row["value"]))
        return estimate_cell(row | ranges.get((row["model"], row["metric"]), {}) if row["split"] == "cv" else row)

    tables = []
    for split, called in reversed(SPLITS.items()):
        rows = results.where("metrics", split=split)
        if rows.empty:
            continue
        models = [model for model in results.ranking if model in set(rows["model"])]
        body = [
            [words(metric_name(metric)), *(cell(results.estimate(metric, model, split)) for model in models)]
            for metric in rows["metric"].unique()
        ]
        note = _reasons(rows, models)
        if split == "cv":
            # The note on a defined value only repeats the range over folds, so notes are shown for undefined ones only.
            note = "The small print is the range over folds. " + _reasons(rows[rows["value"].isna()], models)
        tables.append(Table(f"Every metric on the {called}", ["Metric", *models], body, note, folded=True))
    return tables


def _reasons(rows: pd.DataFrame, every_model: Sequence[str]) -> str:
    """Each distinct note once, after the metrics and the models that it concerns."""
    sentences = []
    for note, alike in rows.groupby("note", sort=False):
        metrics, models = [metric_name(name) for name in alike["metric"].unique()], list(alike["model"].unique())
        whose = f" of {joined(models)}" if len(models) < len(every_model) else ""
        sentences.append(sentence(f"{joined(metrics)}{whose}: {note}"))
    return " ".join(sentences)


def glossary(results: RunTables) -> Section:
    """A line on when to trust each metric that can rank models. The averages of a multiclass metric share a line."""
    by_name = {}
    for name in results.metric_names:
        plain = name.removesuffix("_macro").removesuffix("_weighted").removesuffix("_micro")
        if plain not in PLAIN_NUMBERS and (metric := results.declared(name)) and metric.direction and metric.trust:
            by_name[plain] = metric
    rows = [
        [words(metric_name(name), f"{'higher' if metric.direction > 0 else 'lower'} is better"), words(metric.trust)]
        for name, metric in by_name.items()
    ]
    return Section("Which metric to trust", "", [Table("", ["Metric", "When to trust it"], rows) if rows else None])
