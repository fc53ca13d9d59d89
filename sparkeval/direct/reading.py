"""What a worker does: read its parts of the files, and give the rows that Spark would have handed to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from sparkeval import storage
from sparkeval.credentials import own_s3_access
from sparkeval.direct.expressions import Limit, Step, applied
from sparkeval.direct.splitting import Part
from sparkeval.direct.types import Values, constant, read_as
from sparkeval.spark.plans import NeedsSpark

MOST_BATCH_ROWS, MOST_BATCH_VALUES = 1 << 18, 1 << 22

type Thinning = Callable[[pa.RecordBatch], pa.RecordBatch]


@dataclass(frozen=True)
class Reader:
    """`stored` gives each column's name in the files and its type, and `partitions` each one's position and type.

    `output` maps the frame's column names to their ids. `s3_access` is what `own_s3_access` must be, for files on S3.
    """

    stored: dict[int, tuple[str, pa.DataType]]
    partitions: dict[int, tuple[int, pa.DataType]]
    steps: Sequence[Step]
    limits: Sequence[Limit]
    output: dict[str, int]
    s3_access: tuple[str, str] | None

    def batches(self, part: Part, thinned: Thinning | None = None) -> Iterator[pa.RecordBatch]:
        """The frame's rows in a part. `thinned` picks some of the stored rows first. Any error calls for Spark."""
        constants = {id: constant(part.file.partition[at], kind) for id, (at, kind) in self.partitions.items()}
        with self._opened(part) as source:
            file = pq.ParquetFile(source, coerce_int96_timestamp_unit="us", page_checksum_verification=True)
            metadata, schema = file.metadata, file.schema_arrow
            present = self._present(schema.names)
            constants |= {id: constant(None, kind) for id, (_, kind) in self.stored.items() if id not in present}
            names = [name for name, _ in present.values()]
            limited = [(*present[limit.column], limit) for limit in self.limits if limit.column in present]
            groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
            for number in part.row_groups([group.num_rows for group in groups]):
                if any(_is_outside(groups[number], schema, *each) for each in limited):
                    continue
                width = max(len(self.output), _values_per_row(groups[number], schema, names))
                size = max(min(MOST_BATCH_ROWS, MOST_BATCH_VALUES // width), 1)
                for whole in file.iter_batches(size, [number], names, use_threads=False):
                    if len(batch := thinned(whole) if thinned else whole):
                        read = {id: read_as(batch[name], kind) for id, (name, kind) in present.items()}
                        columns: dict[int, Values] = applied(self.steps, constants | read, len(batch))
                        yield pa.record_batch([columns[id] for id in self.output.values()], list(self.output))

    def _opened(self, part: Part) -> pa.NativeFile:
        location = storage.from_uri(part.file.uri)
        if self.s3_access not in (None, own_s3_access()):
            raise NeedsSpark("the workers lack Spark's S3 endpoint or keys")
        system = _s3(self.s3_access) if self.s3_access else fs.LocalFileSystem()
        source = system.open_input_file(location.removeprefix(storage.S3))
        if source.size() != part.file.size:
            raise NeedsSpark("a file has changed since it was listed")
        return source

    def _present(self, names: list[str]) -> dict[int, tuple[str, pa.DataType]]:
        """The stored columns that a file has. One that was added to the table later is NULL in it."""
        wanted = {name.lower(): name for name, _ in self.stored.values()}
        found = [name for name in names if name.lower() in wanted]
        if len(set(found)) < len(found) or any(wanted[name.lower()] != name for name in found):
            raise NeedsSpark("a file repeats a column's name, or has it in another letter case")
        return {id: column for id, column in self.stored.items() if column[0] in found}


@cache
def _s3(access: tuple[str, str]) -> Any:
    """One client for each endpoint and key, so that its connections are used again."""
    return storage.s3_file_system()


def _values_per_row(group: pq.RowGroupMetaData, schema: pa.Schema, names: list[str]) -> int:
    """About how many doubles a row's values in these columns would fill, with any long arrays and long text."""
    long = {name for name in names if not pa.types.is_primitive(schema.field(name).type)}
    chunks, nested = map(group.column, range(group.num_columns)) if long else (), tuple(f"{name}." for name in long)
    own = (each for each in chunks if each.path_in_schema in long or each.path_in_schema.startswith(nested))
    values = sum(max(each.num_values, each.total_uncompressed_size // 8) for each in own)
    return len(names) - len(long) + int(values // group.num_rows)


def _is_outside(group: pq.RowGroupMetaData, schema: pa.Schema, name: str, kind: pa.DataType, limit: Limit) -> bool:
    """Whether a row group's statistics show that none of its rows is within the limit."""
    if group.num_columns == len(schema):
        chunks = [group.column(schema.get_field_index(name))]
    else:
        chunks = [each for each in map(group.column, range(group.num_columns)) if each.path_in_schema == name]
    if len(chunks) != 1 or not (found := chunks[0].statistics) or not found.has_min_max:
        return False
    ends: Any = read_as(pa.array([found.min, found.max], schema.field(name).type), kind)
    least, greatest = ends.to_pylist()
    return (limit.least is not None and greatest < limit.least) or (
        limit.greatest is not None and least > limit.greatest
    )
