"""Spark's physical plan of a frame that only scans Parquet files, filters their rows and computes columns.

PySpark can only print a plan, so this reads the JVM's objects. Like `private`, it may break with a release of Spark.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from pyspark.sql import DataFrame

from sparkeval.spark import private

PLAIN_NODES = {"Project", "Filter", "SubqueryAlias", "View"}
FILE_RELATION = "org.apache.spark.sql.execution.datasources.HadoopFsRelation"
PARQUET = "org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat"
DELTA = "org.apache.spark.sql.delta.DeltaParquetFileFormat"
# The features of a Delta table that leave its rows as they are in its files.
READABLE_FEATURES = {
    *("columnMapping", "timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint", "vacuumProtocolCheck"),
    *("variantType", "variantType-preview"),
}
# With one of these in a field's metadata, Spark finds the column by its id, or has a value for files that lack it.
SPECIAL_METADATA = {"parquet.field.id", "EXISTS_DEFAULT"}


class NeedsSpark(Exception):
    """Only Spark's own scan is sure to give the right rows. The message says why."""


class Term:
    """An expression in a plan. `operator` is the name of its class in Catalyst, and `type` is its SQL type."""

    def __init__(self, java: Any) -> None:
        self._java, self.operator, self.type = java, str(java.nodeName()), str(java.dataType().catalogString())

    @property
    def children(self) -> list[Term]:
        return list(map(Term, private.items(self._java.children())))

    @property
    def column(self) -> int:
        """The id of the column that an attribute reads, or that an alias makes."""
        return int(self._java.exprId().id())

    @property
    def time_zone(self) -> str:
        """A cast's time zone."""
        return str(self._java.timeZoneId().get())

    @property
    def value(self) -> Any:
        """A literal's value, or a list of the values in an array literal or in an `InSet`."""
        if self.operator == "InSet":
            return list(map(_plain, private.items(self._java.hset().toVector())))
        value = self._java.value()
        if value is not None and self.type.startswith("array"):
            return list(map(_plain, value.toObjectArray(self._java.dataType().elementType())))
        return _plain(value)


class ScannedColumn(NamedTuple):
    """`place` is the column's name in the files, or its position among the partition values."""

    id: int
    type: str
    place: str | int


class ScannedFile(NamedTuple):
    uri: str
    size: int
    partition: list[Any]


class PlainScan:
    """`steps` follow the scan in order: a term is a filter, and a list is a projection. `output` has the final ids.

    Raises NeedsSpark if the frame does anything else.
    """

    def __init__(self, frame: DataFrame) -> None:
        if not private.reaches_jvm(frame):
            raise NeedsSpark("the session is over Spark Connect")
        self._query = private.query_execution(frame)
        # Planning is slow for a complex frame, so look at the frame as it was written first.
        _require_one_table(self._query.analyzed())
        # Spark applies a subquery on partition columns only as it runs, so no step of the plan shows it.
        if not self._query.optimizedPlan().subqueriesAll().isEmpty():
            raise NeedsSpark("an expression has a subquery")
        node = self._query.sparkPlan()
        self.output = [each.exprId().id() for each in private.items(node.output())]
        self.steps: list[Term | list[Term]] = []
        while (kind := node.getClass().getSimpleName()) != "FileSourceScanExec":
            if kind not in ("FilterExec", "ProjectExec"):
                raise NeedsSpark(f"the plan has {node.nodeName()}")
            step = (
                Term(node.condition()) if kind == "FilterExec" else list(map(Term, private.items(node.projectList())))
            )
            self.steps.insert(0, step)
            node = node.child()
        self._scan, self._relation = node, node.relation()
        self.columns = self._columns()
        self.share_of_columns = node.requiredSchema().size() / max(self._relation.dataSchema().size(), 1)

    def files(self) -> Iterator[ScannedFile]:
        """The files that are left after Spark has applied the conditions on partitions, and Delta its statistics."""
        folders = self._relation.location().listFiles(self._scan.partitionFilters(), self._scan.dataFilters())
        for folder in private.as_json(folders):
            for file in (each["fileStatus"] for each in folder["files"]):
                yield ScannedFile(file["path"]["uri"], file["length"], folder["values"]["values"])

    def hadoop_settings(self, prefix: str) -> dict[str, str]:
        """The Hadoop settings that the scan would use, by the rest of their names."""
        conf = self._query.sparkSession().sessionState().newHadoopConfWithOptions(self._relation.options())
        return dict(private.as_json(conf.getPropsWithPrefix(prefix)))

    def _columns(self) -> list[ScannedColumn]:
        required, format = self._scan.requiredSchema(), self._relation.fileFormat()
        stored = json.loads(_as_stored(format, required).json())["fields"]
        if any(SPECIAL_METADATA & field["metadata"].keys() for field in stored):
            raise NeedsSpark("a column has a field id or a default value")
        output, partitions = private.items(self._scan.output()), self._relation.partitionSchema().size()
        places = [*(field["name"] for field in stored), *range(partitions)]
        if len(places) != len(output) or not required.diff(self._relation.dataSchema()).isEmpty():
            raise NeedsSpark("the scan reads part of a struct, or a file's metadata")
        terms = map(Term, output)
        return [ScannedColumn(term.column, term.type, place) for term, place in zip(terms, places, strict=True)]


def _require_one_table(node: Any) -> None:
    while (kind := node.nodeName()) in PLAIN_NODES:
        node = node.child()
    if kind != "LogicalRelation" or not private.is_instance(node.relation(), FILE_RELATION):
        raise NeedsSpark("the rows are not a plain scan of files")
    format = node.relation().fileFormat()
    if (name := format.getClass().getName()) not in (PARQUET, DELTA):
        raise NeedsSpark("the files are not Parquet")
    features = private.items(format.protocol().readerFeatureNames().toVector()) if name == DELTA else []
    if unknown := sorted(set(features) - READABLE_FEATURES):
        raise NeedsSpark(f"the table has the feature {unknown[0]}")


def _as_stored(format: Any, schema: Any) -> Any:
    """The schema with the names that its columns have in the files."""
    return format.prepareSchemaForRead(schema) if format.getClass().getName() == DELTA else schema


def _plain(value: Any) -> Any:
    """Py4J converts numbers and booleans by itself. Spark's own strings and decimals become text."""
    return value if value is None or isinstance(value, int | float) else value.toString()
