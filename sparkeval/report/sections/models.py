"""The section on the models: their settings, their tuning, and the features that they rely on."""

from sparkeval.report import plots
from sparkeval.report.blocks import Cell, Chart, Columns, Section, Table, chart, height_for, table, words
from sparkeval.report.plots.data import MOST_FEATURES
from sparkeval.report.results import Record, RunTables, first
from sparkeval.report.wording import figure, metric_name, number, p_value

MOST_EXPLAINED = 2


def models(results: RunTables) -> Section:
    blocks: list[Chart | Table | None] = []
    # The candidate's and the best model's charts are near the top of the page.
    for model in (
        model for model in _leading(results, "importances") if model not in (results.candidate, results.best)
    ):
        used = int((results.where("importances", model=model)["importance"] > 0).sum())
        height = height_for(min(MOST_FEATURES, used))
        note = "Impurity favours features with many distinct values."
        blocks.append(chart(f"Importances in {model}", note, plots.importances, results, height=height, model=model))
    for model in _leading(results, "ensemble_members"):
        height = height_for(len(results.where("ensemble_members", model=model)) + 1)
        note = "Steady members join the stack, and variable ones the bagging level. Bias includes the labels' noise."
        title = f"Bias and variance in {model}"
        blocks.append(chart(title, note, plots.bias_variance, results, height=height, model=model))
    blocks += [_settings(results), _tuning(results)]
    blocks += [_coefficients(results, model) for model in _leading(results, "coefficients")]
    return Section("Models", "What each model is, and what the leading ones rely on.", blocks)


def _leading(results: RunTables, explained_in: str) -> list[str]:
    """The best few models that have rows in the table. Models of the data's features come before ensembles."""
    explained = set(results[explained_in]["model"])
    described = results["models"].dropna(subset="inputs")
    stacked = {model for model, inputs in zip(described["model"], described["inputs"], strict=True) if len(inputs)}
    return sorted((model for model in results.models if model in explained), key=stacked.__contains__)[:MOST_EXPLAINED]


def _parameters(row: Record) -> Cell:
    return words(", ".join(f"{name}={value}" for name, value in dict(row["params"] or {}).items()))


def _settings(results: RunTables) -> Table | None:
    columns: Columns = {
        "Model": lambda row: words(row["model"], row["kind"]),
        "Inputs": lambda row: words("" if row["inputs"] is None else ", ".join(row["inputs"])),
        "Parameters": _parameters,
        "Method": lambda row: words(row["method"]),
        "Seconds": lambda row: Cell(number(row["seconds"] and round(row["seconds"], 1))),
        "Note": lambda row: words("failed", row["note"], "bad") if row["status"] == "failed" else words(row["note"]),
    }
    rows = results["models"]
    return table("Settings", rows, columns, source="models", folded=bool(rows["note"].isna().all()), most=100)


def _tuning(results: RunTables) -> Table | None:
    columns: Columns = {
        "Model": lambda row: words(row["model"], *(["chosen", "best"] if row["chosen"] else [])),
        "Parameters": _parameters,
        "Metric": lambda row: words(metric_name(row["metric"])),
        "Mean over folds": lambda row: Cell(figure(row["value"])),
        "Deviation": lambda row: Cell(figure(row["spread"])),
        "Note": lambda row: words(row["note"]),
    }
    rows = results["tuning"].sort_values(["model", "candidate"])
    return table("Tuning", rows, columns, source="tuning", folded=True, most=100)


def _coefficients(results: RunTables, model: str) -> Table | None:
    rows = results.where("coefficients", model=model).sort_values("coefficient", key=abs, ascending=False)
    by_class = rows["class"].nunique() > 1
    columns: Columns = {
        "Feature": lambda row: words(row["feature"]),
        "Class": lambda row: words(row["class"] if by_class else ""),
        "Coefficient": lambda row: Cell(number(row["coefficient"])),
        "Standard error": lambda row: Cell(number(row["std_error"])),
        "z": lambda row: Cell(number(row["z"])),
        "p": lambda row: Cell(p_value(row["p_value"])),
    }
    note = "How much a unit of the prepared feature raises the logarithm of the odds, the largest first."
    fit = first(results.where("models", model=model))
    if fit["residual_deviance"] is not None:
        note += f" Null deviance {number(fit['null_deviance'])}, residual deviance {number(fit['residual_deviance'])}."
    return table(f"Coefficients of {model}", rows, columns, source="coefficients", note=note, folded=True)
