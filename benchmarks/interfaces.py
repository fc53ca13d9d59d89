"""One job from a CSV file to SQL, through each interface, on a kind of table that nothing was tuned to."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import sparkeval
from benchmarks.commands import COMMAND, ROOT, SUBMIT, seconds
from benchmarks.timing import once

HEADER = "| Step | Rows | Python | The command | spark-submit |\n|---|--:|--:|--:|--:|"
SIZES, MOST_TRAINED_ON = (3_000, 1_000_000), 100_000
QUERY = "SELECT model, value FROM metrics JOIN runs USING (run_id) WHERE metric = 'roc_auc'"


def payments(size):
    """Text ids, a time, heavy tails, a long-tailed category, missing values, and about 6% positives."""
    random = np.random.default_rng(18)
    amount, tries, merchant = random.lognormal(3, 1.5, size).round(2), random.poisson(1, size), random.zipf(1.6, size)
    rows = pd.DataFrame({"payment": [f"p-{each:016x}" for each in random.integers(2**63, size=size)], "n": range(size)})
    rows["at"] = pd.Timestamp("2026-01-05") + pd.to_timedelta(random.integers(12 * 7 * 86_400, size=size), "s")
    rows["amount"], rows["tries"], rows["merchant"] = amount, tries, np.char.add("m", (merchant % 300).astype(str))
    rows["age"] = np.where(random.random(size) < 0.2, np.nan, random.integers(18, 90, size))
    rows["abroad"] = random.random(size) < 0.1
    risk = -5 + 0.4 * np.log1p(amount) + 0.5 * tries + 1.5 * rows["abroad"] * (merchant % 3 == 0)
    return rows.assign(fraud=np.where(risk + random.logistic(size=size) > 0, "yes", "no"))


def steps(folder):
    """For each step, its arguments as a command and as a Python function."""
    source, training, watching = folder / "payments.csv", folder / "run.toml", folder / "watch.toml"
    label = {"label": "fraud", "positive": "yes"}
    data = {"source": "payments", "where": f"n < {MOST_TRAINED_ON}", "id": "payment", "exclude": ["n", "at"]}
    watched = {"source": "scored", "time": "at", "every": "week", "score": "probability"}
    watched["features"] = ["amount", "tries", "merchant", "age", "abroad"]
    training.write_text(_section("data", data | label))
    watching.write_text(_section("data", watched | label) + _section("reference", {"where": "at < '2026-01-26'"}))
    evaluating = ["scored", "--label", "fraud", "--positive", "yes", "--score", "probability", "--by", "merchant"]
    return {
        "ingest": ([source, "--table", "payments"], lambda lake: sparkeval.ingest(source, "payments", lake)),
        "run": ([training, "--run-id", "first"], lambda lake: sparkeval.run(training, lake, run_id="first")),
        "predict": (
            ["payments", "--run", "first", "--into", "scored"],
            lambda lake: sparkeval.predict("payments", run="first", into="scored", lake=lake),
        ),
        "evaluate": (
            evaluating,
            lambda lake: sparkeval.evaluate("scored", scores="probability", by="merchant", lake=lake, **label).save(),
        ),
        "monitor": ([watching], lambda lake: sparkeval.monitor(watching, lake)),
        "sql": ([QUERY], lambda lake: sparkeval.Lake(lake).sql(QUERY).collect()),
    }


def _section(name, settings):
    return f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def lines():
    sparkeval.spark_session()
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            payments(size).to_csv((folder := Path(name)) / "payments.csv", index=False)
            for step, (arguments, function) in steps(folder).items():
                times = (
                    once(lambda function=function, folder=folder: function(folder / "python")).seconds,
                    seconds(*COMMAND, step, *arguments, "--lake", folder / "command"),
                    seconds(*SUBMIT, ROOT / "jobs" / f"{step}.py", *arguments, "--lake", folder / "submitted"),
                )
                rows = min(size, MOST_TRAINED_ON) if step == "run" else size
                yield f"| `{step}` | {rows:,} | {' | '.join(f'{each:.1f}' for each in times)} |"
