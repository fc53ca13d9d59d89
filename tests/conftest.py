import os
from pathlib import Path

import pytest

# Tests are many small jobs. For those, the JVM's optimising compiler and bytecode verifier cost
# more than they give, and the same generated code is needed again and again.
JVM_OPTIONS = [
    "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m",
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -Dspark.sql.codegen.cache.maxEntries=4000",
]
os.environ.setdefault("SPARK_SUBMIT_OPTS", " ".join(JVM_OPTIONS))
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a file's tests in one process, and those of `api`, so that each costly fixture is made once."""
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(folder if folder == "api" else f"{folder}.{item.path.stem}"))


@pytest.fixture(scope="session")
def spark():
    from sparkeval.spark.session import spark_session

    return spark_session()


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which the project does not ship."""
    folder = Path(os.environ.get("SPARKEVAL_TEST_DATA", SHARED_DATA))
    if not folder.is_dir():
        pytest.skip("the public data sets are not here")
    return folder


@pytest.fixture
def declares_metrics():
    """For a test that uses `sparkeval.metric`, which by design holds for the rest of the process."""
    from sparkeval.metrics import METRICS

    built_in = set(METRICS)
    yield
    for name in set(METRICS) - built_in:
        del METRICS[name]


@pytest.fixture
def no_spark(monkeypatch):
    """Fail a test whose source is not refused until its reader asks for Spark."""
    from sparkeval.sources.source import Location

    monkeypatch.setattr(Location, "spark", lambda _: pytest.fail("Spark would have been started"))


@pytest.fixture
def small_ranges(monkeypatch):
    """Make a few thousand rows take many tasks and ranges, as millions do."""
    from sparkeval.counts import ranges, sampling
    from sparkeval.direct import splitting

    monkeypatch.setattr(splitting, "FEWEST_TASK_BYTES", 1)
    monkeypatch.setattr(sampling, "SAMPLE_RATE", 0.25)
    monkeypatch.setattr(ranges, "FEWEST_PER_RANGE", 200)
    monkeypatch.setattr(ranges, "MOST_PER_RANGE", 400)
