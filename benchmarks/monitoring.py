"""`sparkeval.monitor` in a warm session, on a Delta table of scores with a file a day and one of late labels."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import convert_to_deltalake, write_deltalake

import sparkeval
from benchmarks import data
from benchmarks.timing import Line, once

START, DAYS, DAYS_TO_A_LABEL, REFERENCE_END, THRESHOLD = (
    pd.Timestamp("2026-01-01", tz="UTC"),
    365,
    30,
    "2026-01-29",
    0.4,
)
NO_TELEMETRY = {"NML_DISABLE_USAGE_LOGGING": "1", "NML_DISABLE_USER_ANALYTICS": "1"}


def day_of(number, rows):
    """One day's scored rows, with 18 numbers and two categories, and their labels."""
    random = np.random.default_rng(number)
    columns = data.customers(random, rows)
    ids, y = number * rows + np.arange(rows), columns.pop("y")
    times = START + pd.to_timedelta(number * 86_400 + random.integers(86_400, size=rows), "s")
    columns = {name: each.astype(np.float32) if each.dtype == float else each for name, each in columns.items()}
    scored = columns | {"id": ids, "at": times.as_unit("us"), "p": data.scores(random, y)}
    return pa.table({"at": scored.pop("at")} | scored), pa.table({"id": ids, "y": y})


def year(folder, rows):
    """Write the tables, and return a config. The last month has no labels yet."""
    for name in ("scored", "labels"):
        (folder / name).mkdir()
    for number in range(DAYS):
        scored, labels = day_of(number, rows // DAYS)
        pq.write_table(scored, folder / "scored" / f"{number:03}.parquet", use_dictionary=["plan", "region"])
        if number < DAYS - DAYS_TO_A_LABEL:
            pq.write_table(labels, folder / "labels" / f"{number:03}.parquet", use_dictionary=["y"])
    for name in ("scored", "labels"):
        convert_to_deltalake(folder / name)
    return {
        "data": {"source": folder / "scored", "time": "at", "every": "day", "score": "p", "label": "y"},
        "labels": {"source": folder / "labels", "on": "id"},
        "reference": {"where": f"at < '{REFERENCE_END}'"},
        "evaluate": {"threshold": THRESHOLD},
    }


def beside_nannyml(spark):
    """NannyML has no build for this Python, so NANNYML_PYTHON names one that has it."""
    with tempfile.TemporaryDirectory() as name:
        config = year(folder := Path(name), 2_000_000)
        sparkeval.monitor(config, folder / "warming")
        mine = once(lambda: sparkeval.monitor(config, folder / "lake"))
        rebuilt = once(lambda: sparkeval.monitor(config, folder / "lake", rebuild=True))
        script = [os.environ["NANNYML_PYTHON"], Path(__file__).parent / "bare" / "with_nannyml.py"]
        given = folder / "scored", folder / "labels", REFERENCE_END, str(THRESHOLD)
        theirs = json.loads(
            subprocess.run([*script, *given], env=os.environ | NO_TELEMETRY, check=True, stdout=subprocess.PIPE).stdout
        )
    areas = mine.answer.to_pandas("window_metrics").query("metric == 'roc_auc'")["value"].dropna()
    assert np.allclose(areas, theirs["roc_auc"], rtol=0, atol=1e-9)
    yield Line("2M rows x 20 in 365 days, from nothing", mine.seconds, "NannyML", theirs["seconds"])
    yield Line("The same with `--rebuild`, which keeps the reference", rebuilt.seconds, "NannyML", theirs["seconds"], 5)


def refresh(spark):
    with tempfile.TemporaryDirectory() as name:
        config, rows = year(folder := Path(name), 50_000_000), 50_000_000 // DAYS

        def monitor(**options):
            return once(lambda: sparkeval.monitor(config, folder / "lake", **options))

        yield Line("50M rows x 20 in 365 days, from nothing", monitor().seconds)
        write_deltalake(folder / "scored", day_of(DAYS, rows)[0], mode="append")
        write_deltalake(folder / "labels", day_of(DAYS - DAYS_TO_A_LABEL, rows)[1], mode="append")
        changed, unchanged, rebuilt = monitor(), monitor(), monitor(rebuild=True)
    assert [len(each.answer.refreshed) for each in (changed, unchanged, rebuilt)] == [2, 0, DAYS + 1]
    for table in ("window_metrics", "window_estimates", "drift"):
        pd.testing.assert_frame_equal(*(each.answer.to_pandas(table) for each in (changed, rebuilt)), rtol=1e-9)
    yield Line("The same, after a new day and a day's labels", changed.seconds, "`--rebuild`", rebuilt.seconds, 10)
    yield Line("The same, with no change", unchanged.seconds)


CASES = [beside_nannyml, refresh]
