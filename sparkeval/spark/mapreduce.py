"""Map-reduce over Arrow. Python objects cross the shuffle as a few large blocks, not as millions of rows.

A shuffle block is a row of `stream`, `key` and a pickled `payload`. Streams let one map feed several reducers.
"""

import gc
import itertools
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
lazy from pyspark.core.files import SparkFiles

from sparkeval.errors import InputError
lazy from sparkeval.spark.frames import in_this_jvm

Batches = Iterable[pa.RecordBatch]

SHUFFLE_BLOCKS = "stream int, key long, payload binary"
# A task keeps this much of its output in memory, and the rest in a temporary file.
MOST_BUFFERED_BYTES = 128 << 20
CHUNK_BYTES = 16 << 20
# In `aggregate`, the driver receives one state from each task.
MOST_TASKS = 64
TASKS_PER_CORE = 4


class Emitted(NamedTuple):
    """Output of a mapper or a reducer: one Python object for each key of one stream."""

    stream: int
    payloads: Mapping[int, object]


type Mapper = Callable[[Batches], Iterable[Emitted]]
type Reducer = Callable[[int, int, Iterator[Any]], Iterable[Emitted]]


class _InFile(NamedTuple):
    """Stands for a payload in a file. Unpickling it reads that payload."""

    path: str
    offset: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _read_payload, (self.path, self.offset)


@dataclass(frozen=True)
class Shuffle:
    """How payloads pass between tasks: inside the shuffle blocks, or else as files in a `folder`.

    With a folder, the JVM does not copy and compress them. But the blocks are then too small for Spark to see how many
    `tasks` they need.
    """

    folder: str | None = None
    tasks: int | None = None

    def map(self, frame: DataFrame, mapper: Mapper) -> DataFrame:
        """Call `mapper` on each partition's batches, and return its output as a frame of shuffle blocks."""
        folder = self.folder
        return frame.mapInArrow(lambda batches: _encoded(_kept_in(folder, mapper(batches)), batches), SHUFFLE_BLOCKS)

    def reduce(self, blocks: DataFrame, reducer: Reducer) -> DataFrame:
        """Shuffle, and call `reducer(stream, key, payloads)` on each group. It must emit something."""

        def reduce_group(group: pa.Table) -> pa.Table:
            stream, key = (group[name][0].as_py() for name in ("stream", "key"))
            return pa.Table.from_batches(_encoded(_kept_in(self.folder, reducer(stream, key, _payloads(group)))))

        spread = blocks.repartition(self.tasks, "stream", "key") if self.tasks else blocks
        return spread.groupBy("stream", "key").applyInArrow(reduce_group, SHUFFLE_BLOCKS)


@contextmanager
def fastest_shuffle(frame: DataFrame, keys: int) -> Iterator[Shuffle]:
    """A shuffle for about this many keys of much work each. It has a folder if the session is on one machine."""
    if not in_this_jvm(frame):
        yield Shuffle()
        return
    tasks = TASKS_PER_CORE * frame.sparkSession.sparkContext.defaultParallelism if keys > 1 else None
    # This is under `spark.local.dir`, and Spark removes it even if this process is killed.
    with tempfile.TemporaryDirectory(dir=SparkFiles.getRootDirectory(), ignore_cleanup_errors=True) as folder:
        yield Shuffle(folder, tasks)


def map_partitions(frame: DataFrame, mapper: Mapper) -> DataFrame:
    return Shuffle().map(frame, mapper)


def collect_payloads(blocks: DataFrame) -> Iterator[Any]:
    """Run the job and return its payloads on the driver, in partition order."""
    return _payloads(blocks.toArrow())


def aggregate[State](
    frame: DataFrame, of_chunk: Callable[[pa.Table], State], merge: Callable[[State, State], State]
) -> State:
    """Reduce each chunk of rows to a state in NumPy, and merge the states in the frame's order.

    Spark's own aggregates take a minute over several hundred columns. Raises InputError if there are no rows.
    """

    def mapper(batches: Batches) -> Iterator[Emitted]:
        states = map(of_chunk, in_chunks(batches, lambda chunk: sum(each.nbytes for each in chunk) >= CHUNK_BYTES))
        if (first := next(states, None)) is not None:
            yield Emitted(0, {0: reduce(merge, states, first)})

    states: Iterator[State] = collect_payloads(map_partitions(frame.coalesce(MOST_TASKS), mapper))
    if (first := next(states, None)) is None:
        raise InputError("There are no rows to learn from.")
    return reduce(merge, states, first)


def in_chunks(batches: Batches, is_full: Callable[[list[pa.RecordBatch]], bool]) -> Iterator[pa.Table]:
    """Join consecutive batches into tables, starting a new table whenever `is_full` accepts the batches so far."""
    pending: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        pending.append(batch)
        if is_full(pending):
            yield pa.Table.from_batches(pending)
            pending = []
    if pending:
        yield pa.Table.from_batches(pending)


def task_keys() -> Iterator[int]:
    """Generate keys that are unique across the tasks of a job, and that sort in partition order."""
    task = TaskContext.get()
    return itertools.count((task.partitionId() if task else 0) << 32)


def _kept_in(folder: str | None, output: Iterable[Emitted]) -> Iterator[Emitted]:
    if folder is None:
        yield from output
        return
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        for stream, payloads in output:
            places = {}
            for key, payload in payloads.items():
                places[key] = _InFile(file.name, file.tell())
                pickle.dump(payload, file, protocol=5)
            yield Emitted(stream, places)


def _read_payload(path: str, offset: int) -> Any:
    with Path(path).open("rb") as file:
        file.seek(offset)
        return pickle.load(file)


def _encoded(output: Iterable[Emitted], unread: Batches = ()) -> Iterator[pa.RecordBatch]:
    """Encode the output as shuffle blocks, and yield them only after the task's input has been read to its end.

    Linux can stall a loopback connection forever when both ends write a lot while one of them is not reading.
    """
    _freeze_imports()
    with tempfile.SpooledTemporaryFile(MOST_BUFFERED_BYTES) as buffer:
        written = []
        for stream, payloads in output:
            ends = [buffer.tell()]
            for payload in payloads.values():
                pickle.dump(payload, buffer, protocol=5)
                ends.append(buffer.tell())
            written.append((stream, list(payloads), np.subtract(ends, ends[0]).astype(np.int32)))
        deque(unread, maxlen=0)  # Spark cannot reuse a worker that left its input unread.
        buffer.seek(0)
        for stream, keys, offsets in written:
            data = [None, pa.py_buffer(offsets), pa.py_buffer(buffer.read(offsets[-1]))]
            columns = {"stream": pa.array([stream] * len(keys), pa.int32()), "key": pa.array(keys, pa.int64())}
            yield pa.record_batch(columns | {"payload": pa.Array.from_buffers(pa.binary(), len(keys), data)})


@cache
def _freeze_imports() -> None:
    """Spark collects a worker's garbage after each task, and would spend 50 ms each time on the imported modules."""
    gc.freeze()


def _payloads(blocks: pa.Table) -> Iterator[Any]:
    return (pickle.loads(payload.as_buffer()) for payload in blocks["payload"])
