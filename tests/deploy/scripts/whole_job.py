"""From a file to SQL, on the lake in SPARKEVAL_LAKE, in one process so that Spark starts once."""

import sparkeval
from sparkeval.cli import main

# As for a lake that is found through a catalog, Spark starts before anything shows that it needs the S3 connector.
sparkeval.spark_session()

for command in (
    ["ingest", "rows.csv", "--table", "rows"],
    ["run", "run.toml", "--run-id", "kept"],
    ["run", "run.toml", "--run-id", "kept", "--replace"],
    ["predict", "rows", "--run", "kept", "--into", "scores"],
    ["evaluate", "scores", "--label", "y", "--score", "probability", "--run-id", "again"],
    ["sql", "SELECT 'rows', value FROM metrics WHERE run_id = 'again' AND metric = 'rows'", "--format", "csv"],
):
    assert main(command) == 0, command
