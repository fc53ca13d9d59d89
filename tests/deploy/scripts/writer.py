"""Publish a run for each id. The run called `victim` stops before its `runs` row, and waits to be killed."""

import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd

import sparkeval

lake, spark = sparkeval.Lake("lake"), sparkeval.spark_session()


def files(run_id):
    lake.write_text(lake.report_path(run_id), run_id)
    if run_id == "victim":
        time.sleep(600)


print("ready", flush=True)
while not Path("go").exists():
    time.sleep(0.01)
for run_id in sys.argv[1:]:
    metrics = pd.DataFrame({"model": run_id, "metric": ["f1", "ks"]})
    lake.publish(spark, {"run_id": run_id}, {"metrics": metrics}, files=partial(files, run_id))
