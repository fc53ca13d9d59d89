"""The jars for Delta and S3. Spark's own resolver fetches them once, and they are then read from a cache."""

import os
import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyspark
from filelock import FileLock

from sparkeval.errors import SparkevalError
from sparkeval.progress import step
from sparkeval.spark.private import spark_home

COMPLETE = "complete"


def delta_coordinate() -> str:
    """The Maven coordinate of the Delta build for the installed Spark."""
    spark = ".".join(pyspark.__version__.split(".")[:2])
    return f"io.delta:delta-spark_{spark}_2.13:{version('delta-spark')}"


def s3_coordinate(jvm: Any) -> str:
    """The Maven coordinate of the `s3a://` connector for the JVM's Hadoop, which may not be the one Spark bundles."""
    return f"org.apache.hadoop:hadoop-aws:{jvm.org.apache.hadoop.util.VersionInfo.getVersion()}"


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sparkeval"
    return Path(os.environ.get("SPARKEVAL_JARS") or usual).absolute()


def is_fetched(coordinate: str) -> bool:
    return (_folder_of(coordinate) / COMPLETE).exists()


def _folder_of(coordinate: str) -> Path:
    return cache_folder() / coordinate.replace(":", "_")


def jars(coordinate: str) -> list[Path]:
    """The jars of an artifact and its dependencies, except those that Spark has. Raises SparkevalError on failure."""
    folder = _folder_of(coordinate)
    if not is_fetched(coordinate):
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SparkevalError(
                f"Cannot keep {coordinate} in {folder}: {error.strerror}. Set SPARKEVAL_JARS to a folder you can write."
            ) from error
        with FileLock(folder / "lock"), step(f"Fetching {coordinate}, once"):
            if not is_fetched(coordinate):
                _fetch(coordinate, folder)
                (folder / COMPLETE).touch()
    # Spark's copy would take precedence anyway, and each jar is sent to every executor. Ivy names a jar GROUP_NAME.
    in_spark = {_unversioned(jar.name) for jar in (spark_home() / "jars").glob("*.jar")}
    fetched = sorted((folder / "jars").glob("*.jar"))
    return [jar for jar in fetched if _unversioned(jar.name.partition("_")[2]) not in in_spark]


def _unversioned(jar: str) -> str:
    return re.split(r"-\d", jar)[0]


def _fetch(coordinate: str, folder: Path) -> None:
    empty_script = folder / "nothing.py"
    empty_script.touch()
    submit = [f"{spark_home()}/bin/spark-submit", "--master", "local", "--conf", f"spark.jars.ivy={folder}"]
    fetched = subprocess.run([*submit, "--packages", coordinate, empty_script], capture_output=True, text=True)
    if fetched.returncode:
        log_file = folder / "fetch.log"
        log_file.write_text(fetched.stdout + fetched.stderr)
        raise SparkevalError(
            f"Could not fetch {coordinate} from Maven Central (details: {log_file}). Check the network, name a mirror "
            "in DEFAULT_ARTIFACT_REPOSITORY, or point SPARKEVAL_JARS at a copy of another machine's ~/.cache/sparkeval."
        )
    shutil.rmtree(folder / "cache")
