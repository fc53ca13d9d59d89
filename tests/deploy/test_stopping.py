"""How a command ends when it is interrupted, or when Spark fails under it."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

SPARKEVAL = ("python", "-m", "sparkeval")
LAST_LINE = "error: Interrupted. The lake shows only finished runs."


def jvms(job):
    found = []
    for process in [psutil.Process(job.popen.pid), *psutil.Process(job.popen.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            if "org.apache.spark.deploy.SparkSubmit" in process.cmdline() and "-Xmx128m" not in process.cmdline():
                found.append(process)
    return found


def interrupted(job, send):
    """The lines that follow Ctrl-C, once the command and its JVM have ended."""
    started = jvms(job)
    send(job.popen.pid, signal.SIGINT)
    assert job.popen.wait(20) == 130, job.output()
    deadline = time.monotonic() + 60
    while any(jvm.is_running() and jvm.status() != psutil.STATUS_ZOMBIE for jvm in started):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return [line for line in job.output().splitlines() if not line.endswith(" s)")]


def test_ctrl_c_while_spark_starts(start):
    job = start(*SPARKEVAL, "sql", "SELECT 1")
    job.until(lambda: jvms(job))
    assert interrupted(job, os.killpg) == [LAST_LINE]


@pytest.mark.slow
def test_ctrl_c_while_threads_fit_models(start, tmp_path, scored):
    (tmp_path / "endless.py").write_text(
        "from pathlib import Path\n"
        "from pyspark.ml.classification import LogisticRegression\n"
        "class Endless(LogisticRegression):\n"
        "    def _fit(self, rows):\n"
        "        Path('fitting').touch()\n"
        "        rows.sparkSession.range(10**13).where('xxhash64(id) = 0').count()\n"
    )
    (tmp_path / "run.toml").write_text("[data]\nsource = 'scored'\nlabel = 'y'\n[models.a]\nkind = 'endless.Endless'")
    job = start(*SPARKEVAL, "run", "run.toml")
    job.until((tmp_path / "fitting").exists)
    assert interrupted(job, os.kill) == [LAST_LINE]
    assert not (tmp_path / "lake" / "results").exists()


@pytest.mark.slow
def test_a_failing_spark_exits_3_with_one_line(start, tmp_path, scored):
    small = {"SPARK_DRIVER_MEMORY": "600m", "SPARK_LOCAL_DIRS": tmp_path / "scratch"}
    submit = "--master local[1] --conf spark.driver.maxResultSize=1m pyspark-shell"
    job = start("python", Path(__file__).parent / "scripts" / "failing_spark.py", PYSPARK_SUBMIT_ARGS=submit, **small)
    lines = [line for line in job.finish().splitlines() if "There is no lake" not in line]
    assert lines[1::2] == ["too much 3", "fetch 3", "heap 3", "dead 3", "evaluate 3"], lines
    expected = ["maxResultSize", "lost executors", "out of memory", "has stopped", "has stopped"]
    assert all(words in line for words, line in zip(expected, lines[::2], strict=True)), lines
