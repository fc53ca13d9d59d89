import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pyarrow import fs

from sparkeval.spark.jars import jars
from sparkeval.spark.private import spark_home

PATIENCE = 600  # seconds, after which a process is taken to hang
KEY, SECRET = "KEYOFTHETEST", "secretOfTheTest"
MINI_CLUSTER = ["org.apache.hadoop:hadoop-client-minicluster:3.5.0", "org.junit.jupiter:junit-jupiter-api:6.1.3"]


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
        # The tests' own session leaves this behind.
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


@pytest.fixture
def s3(start, tmp_path, free_ports, monkeypatch):
    """A server with one bucket, and the variables that lead every client to it and nowhere else."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's weed is not on PATH")
    user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (tmp_path / "users.json").write_text(json.dumps({"identities": [user]}))
    (tmp_path / "store").mkdir()
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    server = start(
        *["weed", "server", "-ip=127.0.0.1", "-dir=store", "-s3", "-s3.config=users.json", "-s3.port.iceberg=0"],
        *["-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0"],
        *(f"-{name}={port}" for name, port in ports.items()),
    )
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
        "PYSPARK_SUBMIT_ARGS": "--conf spark.hadoop.fs.s3a.aws.credentials.provider="
        "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider pyspark-shell",
        "SPARKEVAL_LAKE": "s3a://bucket/lake",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    system = fs.S3FileSystem(
        region="us-east-1", endpoint_override=variables["AWS_ENDPOINT_URL"], allow_bucket_creation=True
    )

    def has_bucket():
        with suppress(OSError):
            system.create_dir("bucket")
            system.open_output_stream("bucket/first").close()
            return True

    server.until(has_bucket)
    return SimpleNamespace(system=system, key=KEY, secret=SECRET, endpoint=variables["AWS_ENDPOINT_URL"])


@pytest.fixture
def hdfs(start, tmp_path, free_ports, monkeypatch):
    """Hadoop's mini cluster: a name node and a data node on loopback. Gives the URL of its root."""
    (port,) = free_ports(1)
    path = os.pathsep.join(
        map(str, [*(jar for each in MINI_CLUSTER for jar in jars(each)), spark_home() / "jars" / "*"])
    )
    java = ["java", "-XX:TieredStopAtLevel=1", "-Xmx512m", f"-Dtest.build.data={tmp_path / 'hdfs'}", "-cp", path]
    server = start(
        *java, "org.apache.hadoop.test.MiniDFSClusterManager", "-format", "-nnport", port, "-writeDetails", "up.json"
    )
    server.until((tmp_path / "up.json").exists)
    monkeypatch.setenv("SPARKEVAL_LAKE", f"hdfs://127.0.0.1:{port}/lake")
    return f"hdfs://127.0.0.1:{port}"
