"""Publish a run for each id, or compact. The run `victim` stops before its `runs` row, and waits to be killed."""

import sys
import time
from pathlib import Path

import pandas as pd

import sparkeval
from sparkeval import storage
from sparkeval.lake.publishing import publishing

lake, spark = sparkeval.Lake(), sparkeval.spark_session(sparkeval.Lake().root)


print("ready", flush=True)
while not Path("go").exists():
    time.sleep(0.01)
for run_id in sys.argv[1:]:
    if run_id == "compact":
        lake.compact(spark)
        continue
    metrics = pd.DataFrame({"model": run_id, "metric": ["f1", "ks"]})
    with publishing(lake, spark, {"run_id": run_id}, {"metrics": metrics}) as files:
        storage.write_text(files.report_path(run_id), run_id)
        if run_id == "victim":
            time.sleep(600)
