"""A first run, on data that needs no download."""

import tomllib
from importlib.resources import files
from pathlib import Path

lazy from sklearn.datasets import load_breast_cancer

from sparkeval.api.result import Result
from sparkeval.api.running import run
from sparkeval.lake import Lake
from sparkeval.progress import step
from sparkeval.spark import compiler
from sparkeval.spark.frames import from_pandas
from sparkeval.spark.session import spark_session


def demo(lake: str | Path | Lake | None = None) -> Result:
    """Write the Wisconsin breast cancer data to the lake, unless it is there, and train the default models on it."""
    config = tomllib.loads(files("sparkeval.api").joinpath("demo.toml").read_text())
    into, name = Lake(lake), config["data"]["source"]
    if name not in into.tables.datasets():
        into.check_dataset(name)
        data = load_breast_cancer(as_frame=True)
        rows = data.data.assign(diagnosis=data.target_names[data.target])
        rows.columns = rows.columns.str.replace(" ", "_")
        compiler.suit_input(lambda: data.data.to_numpy().nbytes)
        spark = spark_session(into.root)
        with step(f"Writing the dataset {name}"):
            into.write_dataset(from_pandas(spark, rows).coalesce(1), name)
    return run(config, into)
