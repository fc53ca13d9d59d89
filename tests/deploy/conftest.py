import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

PATIENCE = 600  # seconds, after which a process is taken to hang


class Process:
    """A command in a process group of its own, with its output in a file."""

    def __init__(self, command, folder, environment):
        self.log = folder / f"{len(list(folder.glob('*.log')))}.log"
        environment = {name: str(value) for name, value in (os.environ | environment).items() if value is not None}
        with self.log.open("w") as log:
            self.popen = subprocess.Popen(
                list(map(str, command)), cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
            )

    def output(self):
        return self.log.read_text()

    def finish(self, code=0):
        assert self.popen.wait(PATIENCE) == code, self.output()[-5000:]
        return self.output()

    def until(self, condition):
        """Wait for the condition, which must come while the process runs."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.popen.poll() is None and time.monotonic() < deadline, self.output()[-5000:]
            time.sleep(0.02)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()


@pytest.fixture
def start(tmp_path):
    """Start a command with this environment's programs on PATH. A variable given as None is unset."""
    ours = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SPARK_LOCAL_IP": "127.0.0.1",
        # The tests' own session leaves these behind.
        "SPARK_CONF_DIR": None,
        "PYSPARK_PYTHON": None,
    }
    with ExitStack() as started:

        def start(*command, **environment):
            process = Process(command, tmp_path, ours | environment)
            started.callback(process.kill)
            return process

        yield start


@pytest.fixture
def free_ports():
    def free_ports(count):
        with ExitStack() as held:
            return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]

    return free_ports


@pytest.fixture
def scored(tmp_path):
    """Rows with two models' scores, one of them with ties. They are also in `scored`, in files for two tasks."""
    chance = np.random.default_rng(0)
    label = chance.integers(2, size=20_000)
    rows = pd.DataFrame({"y": label, "shop": chance.choice(["a", "b", "c"], label.size)})
    rows["old"] = (1 / (1 + np.exp(chance.normal(0.5 - label)))).round(2)
    rows["new"] = 1 / (1 + np.exp(chance.normal(1 - 2 * label)))
    (tmp_path / "scored").mkdir()
    for part in range(40):
        rows[part::40].to_parquet(tmp_path / "scored" / f"{part}.parquet", index=False)
    return rows
