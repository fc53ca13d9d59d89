import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

START = pd.Timestamp("2026-03-02", tz="UTC")


@pytest.fixture(scope="session")
def stream():
    """Seeded rows over some days from 2 March 2026. Their scores are too timid, and `shift` moves a feature."""

    def make(days, rows_a_day, seed=0, shift=0.0):
        random, size = np.random.default_rng(seed), len(days) * rows_a_day
        seconds = np.repeat(days, rows_a_day) * 86_400 + random.integers(86_400, size=size)
        x, plan = random.normal(shift, size=size), random.choice(["a", "b", "c"], size, p=[0.6, 0.3, 0.1])
        margin = 1.5 * x + 0.7 * (plan == "b") - 0.8
        columns = {
            "id": seed * 10**7 + np.arange(size),
            "at": START + pd.to_timedelta(seconds, "s"),
            "x": x,
            "plan": plan,
        }
        columns |= {"count": random.poisson(2, size), "p": expit(margin / 2)}
        return pd.DataFrame(columns | {"y": np.where(random.random(size) < expit(margin), "yes", "no")})

    return make


@pytest.fixture(scope="session")
def config():
    def make(source, reference="at < '2026-03-03'", evaluate=None, **data):
        given = {"source": str(source), "time": "at", "every": "day", "score": "p", "label": "y", "positive": "yes"}
        given = {key: value for key, value in (given | data).items() if value is not None}
        return {"name": "watch", "data": given, "reference": {"where": reference}, "evaluate": evaluate or {}}

    return make
