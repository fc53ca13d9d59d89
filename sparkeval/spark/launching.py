"""The options of the embedded JVM, for a user who has no Spark configuration folder."""

import os
import shlex
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from sparkeval.spark.jars import cache_folder, delta_coordinate, is_fetched
from sparkeval.spark.private import spark_home

# The higher thresholds keep the optimising compiler for the loops over rows. It would spend as long on Spark's planner.
TUNING = [
    "-XX:+UseParallelGC",
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=400000",
]
# The JVM checks the archive's checksum, and writes it again as it exits if it is missing, damaged or out of date.
ARCHIVING = ["-XX:+AutoCreateSharedArchive", "-XX:+VerifySharedSpaces", "-Xlog:cds*=off,aot*=off"]
# Each installation has its own archive. Only those that were used last are kept.
MOST_ARCHIVES = 3


def java_options() -> str:
    logging = f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}"
    return shlex.join([*TUNING, logging, *_class_archive()])


def _class_archive() -> list[str]:
    """Keep Spark's classes in parsed form, which saves a third of a short command's time.

    Recording them slows a run, so it waits for the second one: a machine that is used once would gain nothing.
    """
    folder, jars = cache_folder(), spark_home() / "jars"
    if not is_fetched(delta_coordinate()) or not os.access(folder, os.W_OK) or os.pathsep in str(folder):
        return []
    installation = sha256(f"{jars} {jars.stat().st_mtime_ns}".encode()).hexdigest()[:12]
    archive = folder / f"classes-{installation}.jsa"
    # Another command may be removing the same files.
    with suppress(OSError):
        others = sorted(set(folder.glob("classes-*.jsa")) - {archive}, key=os.path.getmtime, reverse=True)
        for unused in others[MOST_ARCHIVES - 1 :]:
            unused.unlink()
        os.utime(archive)
    return [*ARCHIVING, f"-XX:SharedArchiveFile={archive}"]
