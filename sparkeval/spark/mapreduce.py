"""Map-reduce over Arrow. Python objects cross the shuffle as a few large blocks, not as millions of rows.

A shuffle block is a row of `stream`, `key` and a pickled `payload`. Streams let one map feed several reducers.
"""

import itertools
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
lazy from pyspark.core.files import SparkFiles

from sparkeval.errors import InputError
from sparkeval.spark import private
lazy from sparkeval.spark.frames import is_local

Batches = Iterable[pa.RecordBatch]

SHUFFLE_BLOCKS = "stream int, key long, payload binary"
# A task keeps this much of its output in memory, and the rest in a temporary file.
MOST_BUFFERED_BYTES = 128 << 20
CHUNK_BYTES = 16 << 20
# In `aggregate`, the driver receives one state from each task.
MOST_TASKS = 64


class Emitted(NamedTuple):
    """Output of a mapper or a reducer: one Python object for each key of one stream."""

    stream: int
    payloads: Mapping[int, object]


type Reducer = Callable[[int, int, Iterator[Any]], Emitted]


class _InFile(NamedTuple):
    """Stands for a payload in a file. Unpickling it reads that payload."""

    path: str
    offset: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _read_payload, (self.path, self.offset)


@contextmanager
def shared_folder(frame: DataFrame) -> Iterator[str | None]:
    """A temporary folder that every task can reach, or None unless the session is on one machine.

    With payloads there, the shuffle carries only their places, and the JVM does not copy and compress them.
    """
    if not (private.reaches_jvm(frame) and is_local(frame)):
        yield None
        return
    # This is under `spark.local.dir`, and Spark removes it even if this process is killed.
    with tempfile.TemporaryDirectory(dir=SparkFiles.getRootDirectory(), ignore_cleanup_errors=True) as folder:
        yield folder


def map_partitions(
    frame: DataFrame, mapper: Callable[[Batches], Iterable[Emitted]], folder: str | None = None
) -> DataFrame:
    """Call `mapper` on each partition's batches, and return its output as a frame of shuffle blocks.

    Given a `shared_folder`, the payloads are kept there.
    """
    return frame.mapInArrow(lambda batches: _encoded(_kept_in(folder, mapper(batches)), batches), SHUFFLE_BLOCKS)


def reduce_by_key(blocks: DataFrame, reducer: Reducer, folder: str | None = None) -> DataFrame:
    """Shuffle, and call `reducer(stream, key, payloads)` on each group. Its output is kept like a mapper's."""

    def reduce_group(group: pa.Table) -> pa.Table:
        stream, key = (group[name][0].as_py() for name in ("stream", "key"))
        return pa.Table.from_batches(_encoded(_kept_in(folder, [reducer(stream, key, _payloads(group))])))

    return blocks.groupBy("stream", "key").applyInArrow(reduce_group, SHUFFLE_BLOCKS)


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


def _payloads(blocks: pa.Table) -> Iterator[Any]:
    return (pickle.loads(payload.as_buffer()) for payload in blocks["payload"])
