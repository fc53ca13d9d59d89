"""Whole processes, from a cold start with the jars cached."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import data
from benchmarks.evaluating import ROWS
from benchmarks.timing import Line, once
from sparkeval.spark.jars import delta_coordinate, jars
from sparkeval.spark.private import spark_home
from sparkeval.spark.session import DEFAULTS, DELTA_EXTENSION, ONE_MACHINE_DEFAULTS

ROOT = Path(__file__).parents[1]
RELEASE = "d002f46"
COMMAND = [sys.executable, "-m", "sparkeval"]
SUBMIT = [spark_home() / "bin" / "spark-submit", "--driver-memory", "4g"]
SUBMIT += ["--conf", f"spark.pyspark.python={sys.executable}"]


def seconds(*words):
    return once(lambda: subprocess.run([*map(str, words)], check=True, capture_output=True)).seconds


def bare(script, *arguments):
    """The script gets the settings that sparkeval gives itself, and Delta's jars with no call to Ivy."""
    settings = DEFAULTS | ONE_MACHINE_DEFAULTS | {"spark.sql.extensions": DELTA_EXTENSION}
    flags = [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
    flags += ["--driver-class-path", ":".join(map(str, jars(delta_coordinate())))]
    return seconds(*SUBMIT, *flags, ROOT / "benchmarks" / "bare" / script, *arguments)


def beside_the_release(folder):
    """The released commit runs on the libraries that are installed now. The two take turns, three times."""
    subprocess.run(["git", "-C", ROOT, "archive", "-o", folder / "release.zip", RELEASE, "sparkeval"], check=True)
    shutil.unpack_archive(folder / "release.zip", folder)
    pd.read_parquet(data.table(data.plain, 1_000)).to_csv(folder / "small.csv", index=False)
    times = {ROOT: [], folder: []}
    for home in [*times] * 3:
        arguments = folder / "small.csv", "--label", "y", "--score", "s", "--lake", folder / "lake"
        times[home].append(seconds("env", "-C", home, f"PYTHONPATH={home}", *COMMAND, "evaluate", *arguments))
        shutil.rmtree(folder / "lake")
    ours, released = map(statistics.median, times.values())
    yield Line("`sparkeval evaluate`, 1,000 rows", ours, f"commit {RELEASE}", released, 1.5)


def cold_evaluate(folder):
    small, large = folder / "small.csv", data.table(data.mixed, ROWS)
    pd.read_parquet(data.table(data.plain, 1_000)).to_csv(small, index=False)
    floor = bare("write.py", small, folder / "bare")
    ways = {"`sparkeval evaluate`": [*COMMAND, "evaluate"], "`jobs/evaluate.py`": [*SUBMIT, ROOT / "jobs/evaluate.py"]}
    for name, way in ways.items():
        for size, source in {"1,000 rows": small, "20M rows": large}.items():
            taken = seconds(*way, source, "--label", "y", "--score", "s", "--lake", folder / "lake")
            shutil.rmtree(folder / "lake")
            yield Line(f"{name}, {size}", taken, "one bare Delta write", floor, 1 / 2 if source == small else None)


def cold_demo(folder):
    lake = ["--lake", folder / "lake"]
    taken, tables = seconds(*COMMAND, "demo", *lake), len(list((folder / "lake" / "results").iterdir()))
    floor = bare("demo.py", folder / "bare", tables)
    yield Line("`sparkeval demo`", taken, f"the same fits and {tables} writes, bare", floor, 1 / 1.3)
    job = [*SUBMIT, ROOT / "jobs/run.py", ROOT / "conf/wdbc.toml", "--run-id", "job"]
    yield Line("`jobs/run.py`, the demo's config", seconds(*job, *lake))
    rest = {
        "predict": ["wdbc", "--run", "job", "--into", "scored"],
        "ingest": [data.table(data.plain, 1_000), "--table", "small"],
        "sql": ["SELECT * FROM metrics"],
        "report": [],
        "runs": [],
        "--help": [],
    }
    for name, arguments in rest.items():
        yield Line(f"`sparkeval {name}`", seconds(*COMMAND, name, *arguments, *lake))


def cold(only):
    for case in (beside_the_release, cold_evaluate, cold_demo):
        if not only or case.__name__ in only:
            with tempfile.TemporaryDirectory() as folder:
                yield from case(Path(folder))
