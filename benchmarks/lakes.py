"""A lake of 1,000 runs, before and after it is compacted. Each is a copy of one evaluation, committed by itself."""

import tempfile

import pandas as pd

import sparkeval
from benchmarks import data
from benchmarks.interfaces import QUERY
from benchmarks.timing import Line, once, warm
from sparkeval.tables import TABLES

RUNS = 1_000


def many_runs(spark):
    result = sparkeval.evaluate(pd.read_parquet(data.table(data.plain, 1_000)), "y", "s")
    with tempfile.TemporaryDirectory() as folder:
        lake = sparkeval.Lake(folder)
        tables = lake.read_run(result.save(lake), TABLES)
        tables = {name: tables[name] for name in ("metrics", "curves", "runs")}
        tables["runs"]["tables"] = [["curves", "metrics"]]
        for number in range(1, RUNS):
            for name, rows in tables.items():
                lake.tables.append(spark, f"copy-{number}", name, rows)
        works = {
            "`lake.runs()`": lake.runs,
            "One run's `curves` in SQL": lambda: lake.sql("SELECT * FROM curves WHERE run_id = 'copy-1'").collect(),
            "One metric of every run, joined to `runs`": lambda: lake.sql(QUERY).collect(),
            "Saving an evaluation": lambda: result.save(lake),
        }
        before = {name: warm(work).seconds for name, work in works.items()}
        yield Line("`lake.compact()`", once(lake.compact).seconds)
        for name, work in works.items():
            yield Line(name, warm(work).seconds, "never compacted", before[name])


CASES = [many_runs]
