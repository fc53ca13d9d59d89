"""Every command over SPARK_REMOTE. Given the argument `refusing`, the host acts as a serverless one does."""

import sys

from pyspark.errors import AnalysisException
from pyspark.sql.connect.conf import RuntimeConf
from pyspark.sql.connect.dataframe import DataFrame

from sparkeval.cli import main

# Every host has to tell these, since PySpark itself asks for them.
TOLD = ("spark.sql.session.timeZone", "spark.sql.execution.py", "spark.python.")


def refuse(*_, **__):
    raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] This is not supported on serverless compute.")


name, told = sys.argv[1], RuntimeConf.get
if name == "refusing":
    RuntimeConf.set = RuntimeConf.unset = refuse
    RuntimeConf.get = lambda conf, key, *rest: told(conf, key, *rest) if key.startswith(TOLD) else refuse()
    DataFrame.persist = DataFrame.cache = DataFrame.unpersist = DataFrame.localCheckpoint = refuse

commands = [
    ["run", f"{name}.toml", "--run-id", name],
    ["evaluate", "rows", "--label", "y", "--score", "new", "--baseline", "old", "--by", "shop", "--run-id", f"{name}2"],
]
if name == "usual":
    commands = [
        ["ingest", "rows.csv", "--table", "rows"],
        ["ingest", "s3a://bucket/later.parquet", "--table", "later"],
        *commands,
        ["predict", "later", "--run", name, "--into", "scores"],
        ["monitor", "watch.toml"],
        ["sql", "SELECT 'rows', value FROM metrics WHERE run_id = 'usual2' AND metric = 'rows'", "--format", "csv"],
    ]
for command in commands:
    assert main(command) == 0, command
assert main(["ingest", "here.parquet", "--table", "never"]) == 2
assert main(["ingest", "rows.csv", "--table", "never", "--lake", "unseen"]) == 2
