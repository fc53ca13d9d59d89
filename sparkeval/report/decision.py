"""The decision at the top of the page: whether to ship, and why, in words that need no statistics."""

from sparkeval.metrics.names import MONEY
from sparkeval.report.answer import SIGNIFICANCE, Finding, adjusted_p, findings
from sparkeval.report.results import Record, RunTables, first
from sparkeval.report.wording import amount, figure, joined, metric_name, percent

TOPIC = "Decision"
NO_RULES = "No checks were set, so nothing here says whether that is good enough."


def with_decision(results: RunTables) -> list[Finding]:
    """The decision, and then the findings that it rests on."""
    return [*filter(None, [decision(results)]), *findings(results)]


def decision(results: RunTables) -> Finding | None:
    """The checks decide. Without any, the paired test against a named baseline does, in money if it can."""
    model, baseline, checks = results.candidate, results.baseline, results.where("checks", model=results.candidate)
    if model is None:
        return None
    metric = "cost" if "cost" in results.metric_names else results.metric
    gap = first(results.where("comparisons", split=results.split, model=model, baseline=baseline, metric=metric))
    facts = " ".join(filter(None, [_what_it_does(results, model), _money(results, model), _gain(results, gap)]))
    keep = f"Keep {baseline}; do not ship {model}" if baseline else f"Do not ship {model}"
    if failed := list(checks[~checks["passed"].eq(True)]["rule"].unique()):
        why = f"It fails the check{'s' * (len(failed) > 1)} {joined([f'“{rule}”' for rule in failed])}."
        return Finding(TOPIC, keep, f"{why} {facts}", "bad")
    if first(results.where("thresholds", model=model))["note"] and results.run["kind"] == "run":
        return Finding(TOPIC, keep, "No threshold meets the rule, so it cannot make decisions.", "bad")
    if len(checks):
        passes = "It passes every check."
        if _is_better(results, gap) is False:
            return Finding(TOPIC, f"{model} passes its checks, but does worse than {baseline}", facts, "caution")
        return Finding(
            TOPIC, f"Ship {model}{f' in place of {baseline}' if baseline else ''}", f"{passes} {facts}", "good"
        )
    if (is_better := _is_better(results, gap)) is None:
        open_question = f"No clear reason to replace {baseline}" if baseline else f"{model} is the one to consider"
        return Finding(TOPIC, open_question, f"{facts} {NO_RULES}".strip(), "caution" if baseline else "plain")
    if is_better:
        return Finding(TOPIC, f"{model} does better than {baseline}", f"{facts} {NO_RULES}", "good")
    return Finding(TOPIC, keep, facts, "bad")


def _is_better(results: RunTables, gap: Record) -> bool | None:
    """None unless the difference from the baseline is more than chance."""
    p = adjusted_p(gap)
    return None if p is None or p >= SIGNIFICANCE else _is_gain(results, gap)


def _is_gain(results: RunTables, gap: Record) -> bool:
    metric = results.declared(gap["metric"])
    return bool(gap["difference"] * (metric.direction if metric else results.direction) > 0)


def _what_it_does(results: RunTables, model: str) -> str:
    recall, precision, accuracy = (
        results.estimate(name, model)["value"] for name in ("recall", "precision", "accuracy")
    )
    if recall is None:
        return "" if accuracy is None else f"It is right on {percent(accuracy)} of the rows."
    if precision is None:
        return "At its threshold it flags no row."
    cases = (
        f"the rows where {results.run['label']} is {results.run['positive']}"
        if results.run["positive"]
        else "the positive rows"
    )
    return f"It flags {percent(recall)} of {cases}, and {percent(precision)} of its flags are right."


def _money(results: RunTables, model: str) -> str:
    cost, nobody, everybody = (results.estimate(name, model)["value"] for name in MONEY)
    if cost is None or nobody is None or everybody is None:
        return "" if cost is None else f"Its mistakes on these rows cost {amount(cost)}."
    return (
        f"Its mistakes on these rows cost {amount(cost)}, against {amount(cost + nobody)} for flagging nobody"
        f" and {amount(cost + everybody)} for flagging everybody."
    )


def _gain(results: RunTables, gap: Record) -> str:
    if gap["difference"] is None:
        return ""
    is_cost = gap["metric"] == "cost"
    size = (amount if is_cost else figure)(abs(gap["difference"]))
    if not gap["difference"]:
        return f"It ties with {gap['baseline']} in {metric_name(gap['metric'], capital=False)}."
    if is_cost:
        text = f"It costs {size} {'less' if gap['difference'] < 0 else 'more'} than {gap['baseline']}"
    else:
        side = "better" if _is_gain(results, gap) else "worse"
        text = f"Its {metric_name(gap['metric'], capital=False)} is {size} {side} than that of {gap['baseline']}"
    if adjusted_p(gap) is None:
        return f"{text}, which could not be tested."
    return f"{text}, which {'could be' if _is_better(results, gap) is None else 'is more than'} chance."
