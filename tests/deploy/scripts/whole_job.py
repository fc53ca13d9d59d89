"""From a file to SQL, on the lake in SPARKEVAL_LAKE, in one process so that Spark starts once."""

from sparkeval.cli import main

for command in (
    ["ingest", "rows.csv", "--table", "rows"],
    ["run", "run.toml", "--run-id", "kept"],
    ["run", "run.toml", "--run-id", "kept", "--replace"],
    ["predict", "rows", "--run", "kept", "--into", "scores"],
    ["evaluate", "scores", "--label", "y", "--score", "probability", "--run-id", "again"],
    ["sql", "SELECT 'rows', value FROM metrics WHERE run_id = 'again' AND metric = 'rows'", "--format", "csv"],
):
    assert main(command) == 0, command
