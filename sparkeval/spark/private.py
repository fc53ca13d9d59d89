"""With `plans`, the only module that uses Spark's private names. Each function says why the public API will not do.

When a new release of Spark breaks something, look here first.
"""

import json
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

from pyspark import SparkConf, SparkContext, StorageLevel
from pyspark.errors import PySparkRuntimeError
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway
from pyspark.sql import DataFrame, SparkSession, is_remote
lazy import numpy as np
lazy from pyspark.ml import Model
lazy from pyspark.ml.linalg import DenseMatrix, Vectors

# The reader option that stops Spark from taking paths for patterns. No escape makes a pattern match a colon.
NO_GLOBS = {"__globPaths__": "false"}


def spark_home() -> Path:
    """Where Spark is installed. SPARK_HOME is unset when it came from pip."""
    return Path(_find_spark_home())


def running_session() -> SparkSession | None:
    """The running session, if any. `getActiveSession` alone misses a session that another thread started."""
    if is_remote():
        with suppress(PySparkRuntimeError):
            return SparkSession.active()
    return SparkSession.getActiveSession() or SparkSession._instantiatedSession


def session_id(spark: SparkSession) -> str:
    """A session can have several Python objects, and only a Connect session has a public id."""
    return str(getattr(spark, "session_id", None) or spark._jsparkSession.sessionUUID())


def has_gateway() -> bool:
    """Whether this process is connected to a JVM. The public API cannot tell without starting one."""
    return SparkContext._gateway is not None


def launch_jvm(conf: SparkConf, streams: dict[str, Any]) -> Any:
    """Start a JVM and return its gateway. A session builder would send the JVM's output to the terminal."""
    return launch_gateway(conf, popen_kwargs=streams)  # type: ignore[no-untyped-call]


def attach_jvm(gateway: Any) -> Any:
    """Attach to this gateway's JVM, or to spark-submit's, so that jars can be added before a session exists."""
    SparkContext._ensure_initialized(gateway=gateway)
    return SparkContext._jvm


def silence_accumulator_server(context: Any) -> None:
    """This server prints a stack trace when the JVM dies, and no setting stops it."""
    context._accumulatorServer.handle_error = lambda *_: None


def cancel_all_jobs() -> None:
    """The public accessors for the context call the JVM, on the connection that Ctrl-C has just interrupted."""
    if is_remote():
        SparkSession.active().interruptAll()
    elif SparkContext._active_spark_context:
        SparkContext._active_spark_context.cancelAllJobs()


def has_stopped() -> bool:
    """Whether this process's own Spark has stopped. PySpark has no `isStopped`, and then fails in many ways."""
    if is_remote() or not has_gateway():
        return False
    context = SparkContext._active_spark_context
    try:
        return context is None or bool(context._jsc.sc().isStopped())
    except Exception:
        return True


def java_trace(error: BaseException) -> str:
    """The JVM's stack trace, which names the causes. By default, PySpark leaves it out of an error's text."""
    return vars(error).get("_stackTrace") or vars(error).get("_stacktrace") or ""  # classic, Connect


def as_json(value: Any) -> Any:
    """The fields of a JVM object and of all that it holds. Py4J would take several calls for each of them."""
    return _written_by(_json_writer(SparkContext._jvm), value)


def file_statuses(statuses: Any) -> list[dict[str, Any]]:
    """What the getters of each `FileStatus` in an array give. Asking for each through Py4J takes ten times as long."""
    return list(_written_by(_status_writer(SparkContext._jvm), statuses))


def _written_by(writer: Any, value: Any) -> Any:
    jvm: Any = SparkContext._jvm
    # Py4J also takes seconds to return megabytes as text.
    with tempfile.NamedTemporaryFile() as file:
        writer.writeValue(jvm.java.io.File(file.name), value)
        return json.load(file)


@cache
def _status_writer(jvm: Any) -> Any:
    jackson, class_named = jvm.com.fasterxml.jackson, jvm.java.lang.Class.forName
    as_text, status = jackson.databind.module.SimpleModule(), "org.apache.hadoop.fs.FileStatus"
    as_text.addSerializer(
        class_named("org.apache.hadoop.fs.Path"), jackson.databind.ser.std.ToStringSerializer.instance
    )
    mapper = jackson.databind.ObjectMapper().registerModule(as_text)
    mapper.configure(jackson.databind.MapperFeature.USE_STATIC_TYPING, True)
    others = jvm.java.util.HashSet(["symlink", "permission", "owner", "group"])
    ignored = getattr(jackson.annotation, "JsonIgnoreProperties$Value").forIgnoredProperties(others)
    mapper.configOverride(class_named(status)).setIgnorals(ignored)
    return mapper.writerFor(class_named(f"[L{status};"))


@cache
def _json_writer(jvm: Any) -> Any:
    jackson, class_named = jvm.com.fasterxml.jackson, jvm.java.lang.Class.forName
    as_text = jackson.databind.module.SimpleModule()
    for name in ("org.apache.spark.unsafe.types.UTF8String", "org.apache.spark.sql.types.Decimal"):
        as_text.addSerializer(class_named(name), jackson.databind.ser.std.ToStringSerializer.instance)
    mapper = jackson.databind.ObjectMapper().registerModule(jackson.module.scala.DefaultScalaModule())
    for name in ("org.apache.hadoop.fs.permission.FsPermission", "[Lorg.apache.hadoop.fs.BlockLocation;"):
        mapper.configOverride(class_named(name)).setIsIgnoredType(True)
    parts, shown = jackson.annotation.PropertyAccessor, jackson.annotation.JsonAutoDetect.Visibility
    return mapper.registerModule(as_text).setVisibility(parts.ALL, shown.NONE).setVisibility(parts.FIELD, shown.ANY)


def hadoop_conf(spark: Any) -> Any:
    """Hadoop's settings as the session's readers and writers get them. PySpark has no accessor for them."""
    return spark._jsparkSession.sessionState().newHadoopConf()


def set_in_hadoop(spark: Any, name: str, value: str) -> None:
    """Set it for the context, whose settings PySpark does not expose, and for the session, which has copied those."""
    spark._jsc.hadoopConfiguration().set(name, value)
    spark.conf.set(name, value)


def send_jars(spark: Any, uris: Sequence[str]) -> None:
    """Give the executors these jars as `spark.jars` does, in every session. PySpark's context has no `addJar`."""
    for uri in uris:
        spark._jsc.addJar(uri)


def query_execution(frame: DataFrame) -> Any:
    """The JVM's plans of the frame, which PySpark can only print."""
    return frame._jdf.queryExecution()


def is_instance(value: Any, class_name: str) -> bool:
    """Whether a JVM object is of one of Spark's classes."""
    jvm: Any = SparkContext._jvm
    return bool(jvm.java.lang.Class.forName(class_name).isInstance(value))


def tree_nodes(forest: Any) -> list[list[dict[str, Any]]]:
    """Each tree's nodes as Spark saves them, in pre-order. PySpark gives no access to a tree's nodes."""
    jvm: Any = SparkContext._jvm
    saved = getattr(getattr(jvm.org.apache.spark.ml.tree, "DecisionTreeModelReadWrite$NodeData$"), "MODULE$")
    return list(as_json([saved.build(tree.rootNode(), 0)._1() for tree in forest._java_obj.trees()]))


def rows_in_a_tree(forest: Any) -> int:
    """The rows that a forest's first tree was fitted on."""
    return int(forest._java_obj.trees()[0].rootNode().impurityStats().rawCount())


def bytes_in_sources(frame: DataFrame) -> int:
    """The size of the files and tables that the frame reads, found with no scan. PySpark only prints such estimates."""
    leaves = items(query_execution(frame).analyzed().collectLeaves())
    return sum(leaf.relation().sizeInBytes() for leaf in leaves if leaf.nodeName() == "LogicalRelation")


def reaches_jvm(frame: DataFrame | SparkSession) -> bool:
    """Whether the functions here that call the JVM can be used. Over Spark Connect they cannot."""
    return not type(frame).__module__.startswith("pyspark.sql.connect")


def merged_forest(forests: Sequence[Any]) -> Model:
    """One forest with the trees of all of these. Spark has no public way to build a forest from trees."""
    gateway: Any = SparkContext._gateway
    first, ml, arrays = forests[0], gateway.jvm.org.apache.spark.ml, [each._java_obj.trees() for each in forests]
    sizes, has_classes = list(map(len, arrays)), hasattr(first, "numClasses")
    kinds = ml.regression.DecisionTreeRegressionModel, ml.classification.DecisionTreeClassificationModel
    trees = gateway.new_array(kinds[has_classes], sum(sizes))
    for index, each in enumerate(arrays):
        gateway.jvm.java.lang.System.arraycopy(each, 0, trees, sum(sizes[:index]), sizes[index])
    if has_classes:
        java = ml.classification.RandomForestClassificationModel(first.uid, trees, first.numFeatures, first.numClasses)
    else:
        java = ml.regression.RandomForestRegressionModel(first.uid, trees, first.numFeatures)
    java = first._java_obj.copyValues(java, ml.param.ParamMap()).set("numTrees", sum(sizes))
    merged: Model = first._copyValues(type(first)(java))
    return merged._set(numTrees=sum(sizes))


def mean_logistic_regression(models: Sequence[Any]) -> Model:
    """A model with these models' mean coefficients. Spark has no public way to build one from coefficients."""
    first, slopes = models[0], np.mean([each.coefficientMatrix.toArray() for each in models], axis=0)
    matrix = DenseMatrix(len(slopes), first.numFeatures, slopes.ravel(), isTransposed=True)
    intercepts = Vectors.dense(np.mean([each.interceptVector.toArray() for each in models], axis=0))
    name = "org.apache.spark.ml.classification.LogisticRegressionModel"
    java = first._new_java_obj(name, first.uid, matrix, intercepts, first.numClasses, len(slopes) > 1)
    mean: Model = first._copyValues(type(first)(java))
    return mean


def storage_memory(frame: DataFrame) -> int:
    """The bytes that the executors have for cached data. PySpark's status tracker knows nothing of executors."""
    listed = items(frame.sparkSession.sparkContext._jsc.sc().statusStore().executorList(True))
    memory = {each.id(): each.maxMemory() for each in listed}
    # In local mode, the driver is the only executor.
    driver = memory.pop("driver", 0)
    return int(sum(memory.values()) or driver)


def without_plan(frame: DataFrame) -> DataFrame:
    """The frame's rows without their plan, as from a checkpoint. Unlike a checkpoint, they keep their lineage."""
    jvm: Any = SparkContext._jvm
    rows: Any = frame.localCheckpoint(eager=False)
    getattr(rows._jdf.logicalPlan().rdd(), "checkpointData_$eq")(jvm.scala.Option.empty())
    drop_cached_rows(rows)
    return cast(DataFrame, rows)


def cached_rows(frame: DataFrame, level: StorageLevel) -> DataFrame:
    """The frame's rows, kept on the executors. The rows of a lost executor are computed again.

    `persist` does that too, but every later query then describes and compares the plans of all of the frames that this
    one came from.
    """
    rows: Any = without_plan(frame)
    rows._jdf.logicalPlan().rdd().persist(rows.sparkSession.sparkContext._getJavaStorageLevel(level)).count()
    return cast(DataFrame, rows)


def drop_cached_rows(frame: DataFrame) -> None:
    """Free the rows of `cached_rows`, which `unpersist` does not know about. Other frames are left as they are."""
    plan = frame._jdf.logicalPlan()
    if plan.nodeName() == "LogicalRDD":
        plan.rdd().unpersist(False)


def barrier_slots(frame: DataFrame) -> int:
    """How many tasks a barrier stage can have now, or 1 where there can be no such stage. No public name tells."""
    if not reaches_jvm(frame) or frame.sparkSession.conf.get("spark.dynamicAllocation.enabled", "false") == "true":
        return 1
    context = frame.sparkSession.sparkContext._jsc.sc()
    return max(int(context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile())), 1)


def items(sequence: Any) -> list[Any]:
    """The elements of a Scala sequence."""
    return [sequence.apply(index) for index in range(sequence.size())]
