"""Start Spark, or join the one that is running, without overriding anything that the user set."""

import os
import sys
import tempfile
import threading
from concurrent.futures import Future
from typing import Any

from py4j.java_gateway import JavaClass
from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException, PySparkRuntimeError
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from sparkeval.credentials import s3_endpoint, s3_region
from sparkeval.errors import SparkevalError
from sparkeval.progress import step
from sparkeval.spark import private
from sparkeval.spark.cancelling import safe_ctrl_c_handler
from sparkeval.spark.causes import causes
from sparkeval.spark.jars import delta_coordinate, jars, s3_coordinate
from sparkeval.spark.java import require_java
from sparkeval.spark.launching import java_options
from sparkeval.spark.settings import is_one_jvm

DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
S3_FILE_SYSTEM = "org.apache.hadoop.fs.s3a.S3AFileSystem"

DEFAULTS = {
    "spark.app.name": "sparkeval",
    "spark.master": "local[*]",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    # Otherwise Spark replaces ${env:NAME} and the like, even inside a quoted literal.
    "spark.sql.variable.substitute": "false",
    "spark.log.level": "ERROR",
    "spark.ui.showConsoleProgress": "false",
    # Recording the Python line of every column expression costs several round trips to the JVM each.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    # Let a Python worker use its freed arrays' memory again. By default glibc returns it, and each page faults anew.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}

# Spark's and Delta's own defaults (200 and 50 partitions) suit a cluster.
ONE_MACHINE_DEFAULTS = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": str(8 * (os.cpu_count() or 1)),
    "spark.databricks.delta.snapshotPartitions": "1",
}

# Where any of these is set, Spark may have been given a catalog, connectors or credentials.
SPARK_VARIABLES = ("SPARK_REMOTE", "SPARK_CONF_DIR", "HADOOP_CONF_DIR", "PYSPARK_GATEWAY_PORT", "PYSPARK_SUBMIT_ARGS")

_keeps_its_catalog = False
# The class loader of a session that was started here, for as long as it lacks the S3 connector.
_own_loader: Any = None


def keep_the_catalog() -> None:
    """Give a session that is yet to start the Hive metastore, as `spark-sql` has, in place of a catalog in memory."""
    global _keeps_its_catalog
    _keeps_its_catalog = True


def is_configured() -> bool:
    """Whether a new session would get any settings from the user."""
    return any(map(os.environ.get, SPARK_VARIABLES)) or (private.spark_home() / "conf").exists()


def spark_session(*locations: str) -> SparkSession:
    """Return the running session, or start one that can read and write Delta.

    `locations` are the paths that will be used. If one is an `s3a://` path, the S3 connector is added.
    Raises SparkevalError if Java or a jar is missing.
    """
    global _own_loader
    needs_s3 = any(location.startswith("s3a://") for location in locations)
    if (running := private.running_session()) is not None:
        if needs_s3 and _own_loader is not None and private.reaches_jvm(running):
            _add_s3_late(running)
        return running
    if "SPARK_REMOTE" in os.environ:
        return SparkSession.builder.getOrCreate()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # These print each failed query again, as JSON with a stack trace.
    for logger in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        PySparkLogger.getLogger(logger).disabled = "SPARKEVAL_DEBUG" not in os.environ
    with step("Starting Spark"):
        jvm = driver_jvm()
        conf = SparkConf()
        _apply_defaults(conf)
        if _keeps_its_catalog:
            conf.setIfMissing("spark.sql.catalogImplementation", "hive")
        _add_jars(jvm, conf, DELTA_EXTENSION, delta_coordinate())
        if needs_s3:
            _add_jars(jvm, conf, S3_FILE_SYSTEM, s3_coordinate(jvm))
            for name, value in _s3_defaults().items():
                conf.setIfMissing(f"spark.hadoop.{name}", value)
        _own_loader = None if needs_s3 else _loader(jvm)
        try:
            with safe_ctrl_c_handler():
                context = SparkContext.getOrCreate(conf)
        except (Py4JJavaError, PySparkException) as error:
            raise SparkevalError(f"Spark did not start: {causes(error)[-1].line}") from error
        private.silence_accumulator_server(context)
        return SparkSession.builder.config(conf=conf).getOrCreate()


def driver_jvm() -> Any:
    """The driver's JVM: spark-submit's, or a new one whose output stays off the terminal."""
    gateway = None
    if not private.has_gateway() and "PYSPARK_GATEWAY_PORT" not in os.environ:
        require_java()
        os.environ.setdefault("SPARK_DRIVER_MEMORY", "4g")
        conf = SparkConf(loadDefaults=False)
        if "SPARK_CONF_DIR" not in os.environ and not (private.spark_home() / "conf").exists():
            conf.set("spark.driver.extraJavaOptions", java_options())
        with tempfile.TemporaryFile("w+") as output:
            quiet = {} if "SPARKEVAL_DEBUG" in os.environ else {"stdout": output, "stderr": output}
            try:
                gateway = _launch_in_thread(conf, quiet)
            except PySparkRuntimeError:
                output.seek(0)
                lines = [line.strip() for line in output if not line.startswith(("\t", "WARNING"))]
                raise SparkevalError("Spark did not start: " + " ".join(lines[-3:])) from None
    return private.attach_jvm(gateway)


def _launch_in_thread(conf: SparkConf, streams: dict[str, Any]) -> Any:
    """Launch in a thread, where Ctrl-C cannot interrupt it. An interrupted launch leaves a JVM that never exits."""
    gateway: Future[Any] = Future()

    def launch() -> None:
        try:
            gateway.set_result(private.launch_jvm(conf, streams))
        except Exception as error:
            gateway.set_exception(error)

    threading.Thread(target=launch, daemon=True).start()
    return gateway.result()


def _apply_defaults(conf: SparkConf) -> None:
    master = conf.get("spark.master", "local")
    for name, value in (DEFAULTS | (ONE_MACHINE_DEFAULTS if master.startswith("local") else {})).items():
        conf.setIfMissing(name, value)
    # Unlike loopback TCP, Unix sockets cannot stall when Spark and a Python worker write to each other at once.
    # YARN's temporary folders have paths that are too long for a socket.
    if master != "yarn":
        conf.setIfMissing("spark.python.unix.domain.socket.enabled", "true")
    _extend(conf, "spark.sql.extensions", [DELTA_EXTENSION])


def _add_jars(jvm: Any, conf: SparkConf, class_name: str, coordinate: str) -> None:
    """Add an artifact's jars unless `class_name` is already loadable. Under spark-submit, `--packages` is too late."""
    uris = _load(jvm, _loader(jvm), class_name, coordinate)
    # In local mode the executors share this class loader. Other executors need a copy of the jars.
    if uris and not is_one_jvm(conf.get("spark.master")):
        _extend(conf, "spark.jars", uris)


def _add_s3_late(spark: SparkSession) -> None:
    """A lake in a catalog or on another store starts Spark before anything shows that S3 is needed too."""
    global _own_loader
    jvm, conf = driver_jvm(), spark.sparkContext.getConf()
    uris = _load(jvm, _own_loader, S3_FILE_SYSTEM, s3_coordinate(jvm))
    if not is_one_jvm(conf.get("spark.master")):
        private.send_jars(spark, uris)
    for name, value in _s3_defaults().items():
        if not conf.contains(f"spark.hadoop.{name}"):
            private.set_in_hadoop(spark, name, value)
    _own_loader = None


def _load(jvm: Any, loader: Any, class_name: str, coordinate: str) -> list[str]:
    uris = [] if isinstance(getattr(jvm, class_name), JavaClass) else [jar.as_uri() for jar in jars(coordinate)]
    for uri in uris:
        loader.addURL(jvm.java.net.URL(uri))
    return uris


def _loader(jvm: Any) -> Any:
    return jvm.java.lang.Thread.currentThread().getContextClassLoader()


def _extend(conf: SparkConf, name: str, values: list[str]) -> None:
    present = [value.strip() for value in conf.get(name, "").split(",") if value.strip()]
    conf.set(name, ",".join(dict.fromkeys(present + values)))


def _s3_defaults() -> dict[str, str]:
    """The endpoint and the region in the `AWS_*` variables. Spark's S3 connector reads the keys by itself."""
    endpoint, region = s3_endpoint(), s3_region()
    found = {"endpoint": endpoint, "path.style.access": endpoint and "true", "endpoint.region": region}
    return {f"fs.s3a.{name}": value for name, value in found.items() if value}
