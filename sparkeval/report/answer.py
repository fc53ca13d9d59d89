"""The findings at the top of the page: the best model, whether its lead is real, its threshold, and its faults."""

from typing import Literal, NamedTuple

import pandas as pd

from sparkeval.metrics import lookup
from sparkeval.metrics.declarations import ThresholdMetric
from sparkeval.metrics.weak_slices import FEWEST_RANKED_ROWS
from sparkeval.report.results import Record, RunTables, first, records
from sparkeval.report.wording import (
    RATES,
    SPLITS,
    counted,
    figure,
    interval,
    joined,
    metric_name,
    number,
    p_value,
    percent,
    sentence,
    slice_name,
)

SIGNIFICANCE = 0.05
FIXED_RULES = (None, "default", "given", "saved")
FIXED_BECAUSE = {"default": "It is the default, not tuned.", "saved": "The model was saved with it."}
Tone = Literal["good", "caution", "bad", "plain"]


class Finding(NamedTuple):
    topic: str
    verdict: str
    detail: str
    tone: Tone = "plain"


class Matchup(NamedTuple):
    """The best model against one other, on the same rows."""

    rival: str
    lead: float
    p: float


def findings(results: RunTables) -> list[Finding]:
    finders = (
        _best_model,
        _lead,
        _threshold,
        _checks,
        _fairness,
        _weakest_slices,
        _weak_spots,
        _left_out,
        _failed_models,
    )
    found = (find(results) for find in finders)
    return [finding for finding in found if finding]


def adjusted_p(comparison: Record) -> float | None:
    """A comparison's p-value after Holm's adjustment, or the raw one if it was not adjusted."""
    p: float | None = comparison["p_value"] if comparison["p_adjusted"] is None else comparison["p_adjusted"]
    return p


def _best_model(results: RunTables) -> Finding | None:
    if results.best is None:
        return None
    estimate, rows = results.estimate(results.metric), results.estimate("rows")["value"]
    detail = f"{metric_name(results.metric)} {figure(estimate['value'])}"
    if estimate["value"] is None:
        detail = f"{metric_name(results.metric)} is undefined"
    elif interval(estimate):
        detail += f" (95% interval {interval(estimate)})"
    detail += f" on {'the' if rows is None else number(rows)} {SPLITS[results.split]}."
    if len(results.models) == 1:
        return Finding("Model", results.best, detail)
    if results.split == "test":
        detail += " It was chosen without seeing them."
    top = results.estimate(results.metric, results.ranking[0])
    if top["value"] != estimate["value"]:
        detail += f" There, {top['model']} happens to do best, with {figure(top['value'])}."
    return Finding(f"Best of {len(results.models)} models", results.best, detail)


def _matchups(results: RunTables, metric: str) -> list[Matchup]:
    matchups = []
    for row in records(results.where("comparisons", split=results.split, metric=metric)):
        p = adjusted_p(row)
        if results.best in (row["model"], row["baseline"]) and row["difference"] is not None and p is not None:
            rival, sign = (row["baseline"], 1) if row["model"] == results.best else (row["model"], -1)
            direction = results.direction if metric == results.metric else lookup(metric).direction
            matchups.append(Matchup(rival, sign * direction * row["difference"], p))
    return sorted(matchups, key=lambda matchup: matchup.lead)


def _lead(results: RunTables) -> Finding | None:
    if len(results.models) < 2:
        return None
    topic = "Is its lead real?"
    ranks_decisions = isinstance(results.declared(results.metric), ThresholdMetric | None)
    tests = ("error_rate", "roc_auc") if ranks_decisions else ("roc_auc", "error_rate")
    metric = next((name for name in (results.metric, *tests) if _matchups(results, name)), None)
    if metric is None:
        note = first(results["comparisons"].dropna(subset="note"))["note"]
        return Finding(topic, "Not tested", sentence(note or "name a baseline to get paired tests between the models"))
    matchups = _matchups(results, metric)
    tied = [matchup for matchup in matchups if matchup.p >= SIGNIFICANCE]
    behind = [matchup for matchup in matchups if matchup.p < SIGNIFICANCE and matchup.lead < 0]
    ahead = [matchup for matchup in matchups if matchup.p < SIGNIFICANCE and matchup.lead >= 0]
    groups = {"It is behind": behind, "These rows cannot tell it from": tied, "It is ahead of": ahead}
    sentences = [f"{words} {joined([matchup.rival for matchup in group])}." for words, group in groups.items() if group]
    sentences = sentences if len(matchups) > 1 else []
    tested = {results.best, *(matchup.rival for matchup in matchups)}
    if untested := [model for model in results.models if model not in tested]:
        sentences.append(f"It was not tested against {joined(untested)}.")
    nearest = (behind or tied or ahead)[0]
    p = p_value(nearest.p)
    gap = f"{'leads' if nearest.lead > 0 else 'trails'} {nearest.rival} by {figure(abs(nearest.lead))}"
    sentences.append(
        f"It {gap if nearest.lead else f'ties with {nearest.rival}'} in {metric_name(metric, capital=False)}"
        f" (p {p if p.startswith('<') else '= ' + p})."
    )
    if behind:
        return Finding(topic, "No, another does better", " ".join(sentences), "bad")
    if tied:
        return Finding(topic, "It could be chance", " ".join(sentences), "caution")
    return Finding(topic, "Yes, where tested" if untested else "Yes", " ".join(sentences), "good")


def _threshold(results: RunTables) -> Finding | None:
    chosen = first(results.where("thresholds", model=results.best))
    score = results.estimate("threshold")["value"] if chosen["threshold"] is None else chosen["threshold"]
    searched = chosen["rule"] not in FIXED_RULES
    if score is None:
        if chosen["note"] is None:
            return None
        if searched:
            return Finding("Threshold", "None meets the rule", sentence(chosen["note"]), "bad")
        return Finding("Threshold", "None", sentence(chosen["note"]), "caution")
    verdict, sentences = f"Score \N{GREATER-THAN OR EQUAL TO} {number(score)}", []
    if chosen["probability"] is not None:
        verdict = f"Probability \N{GREATER-THAN OR EQUAL TO} {figure(chosen['probability'])}"
    if searched:
        sentences.append(f"Rule: {chosen['rule']}{', on cross-validated scores' if chosen['split'] == 'cv' else ''}.")
    elif chosen["rule"] in FIXED_BECAUSE:
        sentences.append(FIXED_BECAUSE[chosen["rule"]])
    reached = {name: results.estimate(name)["value"] for name in ("precision", "recall")}
    gives = [f"no {name}" if value is None else f"{name} {figure(value)}" for name, value in reached.items()]
    sentences.append(f"On the {SPLITS[results.split]} it gives {joined(gives)}.")
    if without := list(results["thresholds"].dropna(subset="note")["model"]):
        sentences.append(f"{'No threshold meets the rule' if searched else 'There is none'} for {joined(without)}.")
    return Finding("Threshold", verdict, " ".join(sentences))


def _checks(results: RunTables) -> Finding | None:
    checks = results["checks"]
    if checks.empty:
        return None
    failed = checks[~checks["passed"].eq(True)]
    rules = list(checks["rule"].unique())
    if failed.empty:
        return Finding("Checks", "All passed", f"{joined(rules)}.", "good")
    failures = [
        f"{rule} fails for {joined(list(map(str, rows['model'].unique())))}"
        + (f", in {counted(len(rows[['slice_by', 'slice']].drop_duplicates()), 'slice')}." if sliced else ".")
        for rule, rows in failed.groupby("rule", sort=False)
        for sliced in [rows["slice_by"].notna().any()]
    ]
    return Finding("Checks", f"{len(failures)} of {len(rules)} failed", " ".join(failures[:3]), "bad")


def _weakest_slices(results: RunTables) -> Finding | None:
    worst = records(results.weak_slices().head(3))
    if not worst:
        return _no_weak_slice(results)
    row = worst[0]
    detail = (
        f"{metric_name(row['metric'])} {figure(row['value'])} on {counted(row['rows'], 'row')},"
        f" against {figure(row['overall'])} overall."
    )
    if others := [
        f"{slice_name(each)} ({metric_name(each['metric'], capital=False)} {figure(each['value'])})"
        for each in worst[1:]
    ]:
        detail += f" Next: {'; '.join(others)}."
    return Finding("Weakest slice", slice_name(row), detail, "caution")


def _no_weak_slice(results: RunTables) -> Finding | None:
    """The finding when no slice is weak, which says how many slices were too small to test."""
    figures = results.for_model("slice_metrics")
    sizes = figures[figures["metric"] == "rows"]
    if sizes.empty:
        return None
    testable = figures[figures["metric"].isin([results.metric, "roc_auc", "error_rate"]) & figures["lower"].notna()]
    large = sizes[sizes["value"] >= FEWEST_RANKED_ROWS]
    tested = len(large.merge(testable[["slice_by", "slice"]].drop_duplicates(), on=["slice_by", "slice"]))
    if not tested:
        why = f"No slice has both an interval and the {FEWEST_RANKED_ROWS} rows that a test needs."
        return Finding("Weakest slice", "Cannot tell", why, "caution")
    detail = "No slice is surely worse than the whole."
    if tested < len(sizes):
        detail += f" For {len(sizes) - tested:,} of the {len(sizes):,}, there are too few rows to tell."
    return Finding("Weakest slice", "None stands out", detail)


def _fairness(results: RunTables) -> Finding | None:
    rows = results.for_model("fairness", results.candidate)
    if rows.empty:
        return None
    # The gap that is widest even at the near end of its interval.
    rows = rows.assign(least=pd.concat([rows["difference_lower"], -rows["difference_upper"]], axis=1).max(axis=1))
    unjudged = [slice_name(row) for row in records(rows.dropna(subset="note").drop_duplicates(["slice_by", "slice"]))]
    caveat = f" Some rates cannot be judged for {joined(unjudged)}." if unjudged else ""
    if rows["least"].isna().all():
        return Finding("Fairness", "Cannot tell", sentence(first(rows)["note"] or "there are too few rows"), "caution")
    if (widest := first(rows.nlargest(1, "least")))["least"] <= 0:
        detail = f"No group's rates differ from the reference's by more than chance.{caveat}"
        return Finding("Fairness", "No clear gap", detail, "caution" if unjudged else "plain")
    of_class = f" as {widest['class']}" if results.layout.curves_by == "class" else ""
    detail = (
        f"{RATES[widest['metric']]}{of_class}: {percent(widest['value'])} in this group, against "
        f"{percent(max(widest['value'] - widest['difference'], 0))} for {widest['reference']}.{caveat}"
    )
    return Finding("Widest gap between groups", slice_name(widest), detail, "caution")


def _weak_spots(results: RunTables) -> Finding | None:
    spots = results.for_model("found_slices", results.candidate).sort_values("rank")
    if spots.empty:
        detail = "No condition on up to three columns marks rows where it is surely wrong more often."
        searched = (
            results.settings.get("discover") and results.estimate("accuracy", results.candidate)["value"] is not None
        )
        return Finding("Weak spots", "None found", detail) if searched else None
    spot = first(spots)
    where = spot["condition"].replace("`", "")
    detail = f"That is among the rows where {where}. Overall, it is wrong on {percent(spot['overall'])}."
    detail += f" The search found {counted(len(spots) - 1, 'other spot')}." if len(spots) > 1 else ""
    return Finding("Weakest spot", f"Wrong on {percent(spot['value'])}", detail, "caution")


def _left_out(results: RunTables) -> Finding | None:
    if (rows := results.estimate("trained_rows")["value"]) is None:
        return None
    return Finding("Left out", counted(rows, "row"), "A model was trained on them, so they would have flattered it.")


def _failed_models(results: RunTables) -> Finding | None:
    failed = records(results.where("models", status="failed"))
    if not failed:
        return None
    return Finding("Failed to train", joined([row["model"] for row in failed]), failed[0]["note"] or "", "bad")
