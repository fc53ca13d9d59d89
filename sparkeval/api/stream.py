"""A first monitor, on a simulated stream with late labels and one broken column."""

from pathlib import Path

import numpy as np
import pandas as pd

from sparkeval.api.monitoring import MonitorResult, monitor
from sparkeval.lake import Lake
from sparkeval.metrics.counts import sigmoid
from sparkeval.progress import step
from sparkeval.spark.frames import from_pandas
from sparkeval.spark.session import spark_session

WEEKS, ROWS_A_WEEK, BROKEN_FROM_WEEK, WEEKS_TO_A_LABEL = 20, 1_500, 14, 3
START = pd.Timestamp("2026-01-05", tz="UTC")
CONFIG = {
    "name": "demo_stream",
    "data": {
        **{"source": "demo_scored", "time": "scored_at", "every": "week"},
        **{"score": "probability", "label": "churned", "positive": "yes"},
    },
    "labels": {"source": "demo_outcomes", "on": "request_id"},
    "reference": {"where": "scored_at < '2026-02-02'"},
    "evaluate": {"threshold": 0.3, "by": ["plan"]},
}


def demo_monitor(lake: str | Path | Lake | None = None) -> MonitorResult:
    """Write the stream's two datasets to the lake, unless they are there, and refresh their monitor."""
    into = Lake(lake)
    for name, rows in simulated().items():
        if name not in into.tables.datasets():
            into.check_dataset(name)
            spark = spark_session(into.root)
            with step(f"Writing the dataset {name}"):
                into.write_dataset(from_pandas(spark, rows).coalesce(1), name)
    return monitor(CONFIG, into)


def simulated() -> dict[str, pd.DataFrame]:
    """Customers who are scored for churn. Late in the stream, their tenure starts to arrive in days and not months."""
    random, size = np.random.default_rng(0), WEEKS * ROWS_A_WEEK
    weeks = np.sort(random.uniform(0, WEEKS, size))
    months, charge = random.gamma(2, 12, size).round(), random.normal(65, 20, size).round(2)
    plan = random.choice(["monthly", "yearly", "two_years"], size, p=[0.55, 0.25, 0.2])

    def chance(tenure: np.ndarray) -> np.ndarray:
        return sigmoid(-1.6 - 0.04 * tenure + 0.02 * charge + 1.1 * (plan == "monthly") - 0.6 * (plan == "two_years"))

    tenure = np.where(weeks < BROKEN_FROM_WEEK, months, months * 30)
    times = START + pd.to_timedelta((weeks * 7 * 86_400).astype(int), "s")
    scored = pd.DataFrame({"request_id": np.arange(size), "scored_at": times, "tenure": tenure, "charge": charge})
    outcomes = scored[["request_id"]].assign(churned=np.where(random.random(size) < chance(months), "yes", "no"))
    has_come = weeks + WEEKS_TO_A_LABEL * random.uniform(0.7, 1.3, size) < WEEKS
    return {"demo_scored": scored.assign(plan=plan, probability=chance(tenure)), "demo_outcomes": outcomes[has_come]}
