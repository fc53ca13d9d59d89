"""`python -m benchmarks [GROUP [CASE...]]` prints the table of docs/performance.md."""

import argparse
import os
import subprocess
import sys
from functools import partial

from pyspark.sql import SparkSession

from benchmarks import commands, evaluating, interfaces, lakes, monitoring, runs, scaling, training
from benchmarks.timing import HEADER
from sparkeval import spark_session

GROUPS = ["evaluating", "scaling", "training", "runs", "monitoring", "lakes", "commands", "interfaces"]


def untuned(heap):
    """Spark's own defaults, as in a caller's session."""
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.driver.memory": heap, "spark.driver.host": "127.0.0.1", "spark.log.level": "ERROR"}
    return SparkSession.builder.config(map=settings | {"spark.ui.showConsoleProgress": "false"}).getOrCreate()


def lines(group, only):
    if group == "commands":
        yield from commands.cold(only)
        return
    if group == "interfaces":
        yield from interfaces.lines()
        return
    modules = evaluating, scaling, training, runs, monitoring, lakes
    module = next(each for each in modules if each.__name__ == f"benchmarks.{group}")
    start = {scaling: partial(untuned, "2g"), runs: None}.get(module, spark_session)
    session = [start()] if start else []
    for case in module.CASES:
        if not only or case.__name__ in only:
            yield from case(*session)


parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("group", nargs="?", choices=GROUPS)
parser.add_argument("cases", nargs="*", help="the names of functions in the group's module")
given = parser.parse_args()
if given.group:
    print(f"\n{interfaces.HEADER if given.group == 'interfaces' else HEADER}", flush=True)
    for line in lines(given.group, given.cases):
        print(line, flush=True)
else:
    for group in GROUPS:
        subprocess.run([sys.executable, "-m", "benchmarks", group], check=True)
