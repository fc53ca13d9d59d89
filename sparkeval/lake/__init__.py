"""Data in, results out: sources, datasets and the Delta tables of finished runs. Importing it starts no Spark."""

from sparkeval.lake.credentials import without_secrets
from sparkeval.lake.lake import Lake
from sparkeval.lake.names import new_run_id
from sparkeval.lake.options import ReadOptions

__all__ = ["Lake", "ReadOptions", "new_run_id", "without_secrets"]
