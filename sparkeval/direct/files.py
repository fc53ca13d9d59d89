"""A frame as files for the workers to read. Spark plans the scan, and then only hands out the tasks."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from py4j.protocol import Py4JError
from pyspark.sql import DataFrame, SparkSession

from sparkeval import storage
from sparkeval.credentials import without_secrets
from sparkeval.direct.expressions import limits, translated
from sparkeval.direct.reading import Reader
from sparkeval.direct.splitting import Part, split
from sparkeval.direct.types import arrow_type
from sparkeval.spark import s3
from sparkeval.spark.mapreduce import Batches, Emitted, Shuffle
from sparkeval.spark.plans import NeedsSpark, PlainScan, ScannedFile, Term

# With this, Spark shifts some writers' timestamps by the session's time zone.
SHIFTS_TIMES = "spark.sql.parquet.int96TimestampConversion"


@dataclass(frozen=True)
class Files:
    spark: SparkSession
    reader: Reader
    tasks: list[list[Part]]

    def map(self, mapper: Callable[[list[Part]], Iterable[Emitted]], shuffle: Shuffle) -> DataFrame:
        """Like `Shuffle.map`, but `mapper` is called on each task's parts."""
        # Every task receives the whole list, and unpickles only its own entry.
        tasks = [pickle.dumps(parts) for parts in self.tasks]

        def run(numbers: Batches) -> Iterator[Emitted]:
            (number,) = (number for batch in numbers for number in batch["id"].to_pylist())
            yield from mapper(pickle.loads(tasks[number]))

        return shuffle.map(self.spark.range(0, len(tasks), 1, len(tasks)), run)


def files_of(frame: DataFrame) -> Files:
    """Raises NeedsSpark unless the frame is a plain scan whose every step the workers can repeat exactly."""
    try:
        scan = PlainScan(frame)
        columns = [(each.id, each.place, arrow_type(each.type)) for each in scan.columns]
        steps = list(map(translated, scan.steps))
        if str(frame.sparkSession.conf.get(SHIFTS_TIMES)).lower() == "true":
            raise NeedsSpark(f"{SHIFTS_TIMES} is set")
        files = list(scan.files())
        reader = Reader(
            stored={id: (place, kind) for id, place, kind in columns if isinstance(place, str)},
            partitions={id: (place, kind) for id, place, kind in columns if isinstance(place, int)},
            steps=steps,
            limits=[limit for step in scan.steps if isinstance(step, Term) for limit in limits(step)],
            output=dict(zip(frame.columns, scan.output, strict=True)),
            s3_access=_s3_access(scan, files),
        )
    except (Py4JError, TypeError, OverflowError) as error:
        raise NeedsSpark(f"its plan cannot be read: {reason(error)}") from error
    slots = frame.sparkSession.sparkContext.defaultParallelism
    return Files(frame.sparkSession, reader, split(files, scan.share_of_columns, slots))


def reason(error: Exception) -> str:
    """Why the workers cannot read the files, in a line that is safe to store."""
    return without_secrets(str(error).partition("\n")[0]) or type(error).__name__


def _s3_access(scan: PlainScan, files: list[ScannedFile]) -> tuple[str, str] | None:
    """Spark's endpoint and key id, or None for local files. With others, Arrow might open another store's files."""
    if all(file.uri.startswith("file:") for file in files):
        return None
    if not all(file.uri.startswith(storage.S3) for file in files):
        raise NeedsSpark("the files are neither local nor on S3")
    if not (access := s3.access_in(scan.hadoop_settings(s3.PREFIX), {file.uri.split("/")[2] for file in files})):
        raise NeedsSpark("Spark reaches the bucket through a role, a proxy or settings of its own")
    return access
