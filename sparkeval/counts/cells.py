"""What crosses the shuffle: a few large binary cells in place of millions of rows."""

import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from zipimport import zipimporter

import pyarrow as pa

CELLS = "stream int, address long, cell binary"

# A stream from 0 up is a grouping's pieces, addressed by range. The others:
TALLIES, RUNS = -1, -2

MOST_HELD_BYTES = 300_000_000


def packed(stream: int, contents: Mapping[int, object]) -> pa.RecordBatch:
    """One cell per address."""
    cells = [pickle.dumps(content, protocol=5) for content in contents.values()]
    streams, addresses = pa.array([stream] * len(cells), pa.int32()), pa.array(contents, pa.int64())
    return pa.record_batch({"stream": streams, "address": addresses, "cell": pa.array(cells, pa.binary())})


def unpacked(cells: pa.Table) -> Iterator[Any]:
    for cell in cells["cell"]:
        yield pickle.loads(cell.as_buffer())


def held_back(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The batches, once the task's input has ended or they fill their share of memory.

    Linux can stall a loopback connection for good when both ends write much while one of them is not reading.
    """
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size > MOST_HELD_BYTES:
            yield from held
            held, size = [], 0
    yield from held


def quicken_next_task() -> None:
    """Before each task, a worker rereads the index of pyspark.zip once for every importer that it has cached.

    That is 150 ms a task before Python 3.13. Importers are made again on demand, so forgetting them is harmless.
    """
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]
