"""Publish a run for each id, or compact. The run `victim` stops before its `runs` row, and waits to be killed.

The step `wait` lasts until there is a file `killed`.
"""

import sys
import time
from pathlib import Path

import pandas as pd

import sparkeval
from sparkeval import storage
from sparkeval.lake import lease
from sparkeval.lake.publishing import publishing

lake, spark = sparkeval.Lake(), sparkeval.spark_session(sparkeval.Lake().root)
lease.RENEW_EVERY, lease.DEAD_AFTER = 1, 15


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.01)


print("ready", flush=True)
wait_for("go")
for run_id in sys.argv[1:]:
    if run_id in ("compact", "wait"):
        lake.compact() if run_id == "compact" else wait_for("killed")
        continue
    metrics = pd.DataFrame({"model": run_id, "metric": ["f1", "ks"]})
    with publishing(lake, spark, {"run_id": run_id}, {"metrics": metrics}) as files:
        storage.write_text(files.report_path(run_id), run_id)
        if run_id == "victim":
            Path("holding").touch()
            time.sleep(600)
