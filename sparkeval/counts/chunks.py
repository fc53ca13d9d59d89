"""Turn Arrow batches into chunks of valid rows, as NumPy arrays."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy import duckdb
lazy import pandas as pd

from sparkeval.counts.plan import CountPlan, Key
from sparkeval.counts.tally import Tally
from sparkeval.metrics.counts import Floats, Indices, weighted_sum

CHUNK_ROWS = 1 << 21
CHUNK_VALUES = 1 << 23
# Adding up by entity reads a chunk in random order, which is much faster if it fits in the cache of the processor.
ROWS_WITH_ENTITIES = 1 << 19

# An optional column that says how many identical rows each row stands for.
TIMES = "times_repeated"


class Chunk(NamedTuple):
    """The rows that a Spark task holds at one time. `classes` is each label's index in the plan's classes, or -1.

    A row that stands for `times` identical rows has their total weight.
    """

    classes: NDArray[np.int16]
    scores: dict[str, Floats]
    weights: Floats | None
    times: Floats | None

    def amounts(self, rows: Indices | slice) -> tuple[Floats | None, Floats | None]:
        """These rows' weights and sums of squared weights. None means the default: 1, and the weight squared."""
        if self.weights is None:
            return None, None
        weights = self.weights[rows]
        return weights, None if self.times is None else weights**2 / self.times[rows]


class Groups(NamedTuple):
    """The distinct group keys of some rows, and each row's index into them (None if all rows are one group)."""

    keys: list[Key]
    codes: Indices | None

    def hashes(self) -> NDArray[np.uint64]:
        digests = (blake2b(repr(key).encode(), digest_size=8).digest() for key in self.keys)
        return np.frombuffer(b"".join(digests), np.uint64)


class KeptChunk(NamedTuple):
    """A chunk as the scan stores it. `groups` is by grouping. `entities` and `bands` are as in the plan."""

    id: int
    chunk: Chunk
    groups: list[Groups]
    entities: NDArray[np.uint64] | None
    bands: NDArray[np.uint8] | None


def is_full(plan: CountPlan, batches: list[pa.RecordBatch]) -> bool:
    """With entities, a chunk gets effects back for every grouping, so it has fewer rows."""
    width = batches[0].num_columns + (len(plan.scores) * len(plan.groupings) if plan.entity else 0)
    return sum(map(len, batches)) >= min(ROWS_WITH_ENTITIES if plan.entity else CHUNK_ROWS, CHUNK_VALUES // width)


def kept_chunk(id: int, table: pa.Table, chunk: Chunk, groups: list[Groups], plan: CountPlan) -> KeptChunk:
    """The groups are kept only for entities, since nothing else is computed row by row within a slice."""
    small = [
        Groups(keys, None if codes is None else codes.astype(np.min_scalar_type(len(keys)))) for keys, codes in groups
    ]
    return KeptChunk(
        id,
        chunk._replace(scores={name: chunk.scores[name] for name in plan.kept}),
        small if plan.entity else small[:1],
        _hashed(table[plan.entity], id) if plan.entity else None,
        plan.banded(table) if plan.banded else None,
    )


def _hashed(entities: pa.ChunkedArray, seed: int) -> NDArray[np.uint64]:
    """Each entity's hash. A row whose entity is NULL or blank is one of its own, so it gets a random one."""
    if pa.types.is_string(entities.type):
        with duckdb.connect(config={"threads": 1}) as database:
            found = database.from_arrow(pa.table({"entity": entities})).project("hash(entity) AS hash").fetchnumpy()
        hashes, alone = np.array(found["hash"], np.uint64), pc.equal(pc.utf8_trim(entities, " "), "").fill_null(True)
    else:
        hashes, alone = pd.util.hash_array(entities.cast(pa.int64()).fill_null(0).to_numpy()), entities.is_null()
    rows = np.flatnonzero(alone.to_numpy())
    hashes[rows] = np.random.default_rng(seed).integers(1 << 64, size=len(rows), dtype=np.uint64)
    return hashes


def valid_rows(table: pa.Table, plan: CountPlan, tally: Tally) -> tuple[pa.Table, Chunk]:
    """Keep the rows that have a label, every score and a finite, non-negative weight. Count the rest in `tally`."""
    label = table[plan.label]
    numbers = {name: table[name].to_numpy() for name in [*plan.scores, *filter(None, [plan.weight])]}
    invalid = {name: np.isnan(numbers[name]) for name in plan.scores}
    if plan.weight:
        invalid[plan.weight] = ~((numbers[plan.weight] >= 0) & (numbers[plan.weight] < np.inf))
    if label.null_count or pa.types.is_floating(label.type):
        invalid[plan.label] = pc.is_null(label, nan_is_null=True).to_numpy()
    times = table[TIMES].to_numpy() if TIMES in table.column_names else None
    if faults := {name: int(weighted_sum(mask, times)) for name, mask in invalid.items() if mask.any()}:
        unusable = np.logical_or.reduce([invalid[name] for name in faults])
        tally.faults.update(faults)
        tally.dropped += int(weighted_sum(unusable, times))
        return valid_rows(table.filter(~unusable), plan, tally)
    tally.rows += len(table) if times is None else int(times.sum())
    weights = numbers.pop(plan.weight) if plan.weight else None
    if times is not None:
        weights = times if weights is None else weights * times
    return table, Chunk(_classes(label, plan, tally), numbers, weights, times)


def _classes(label: pa.ChunkedArray, plan: CountPlan, tally: Tally) -> NDArray[np.int16]:
    """Each label's class index. Comparing with up to two labels already seen is faster than hashing every row."""
    classes = np.full(len(label), -1, np.int16)
    position = {value: index for index, value in enumerate(plan.classes)}
    matched = 0
    numbers = label.to_numpy() if pa.types.is_integer(label.type) else None
    for value in tally.labels if len(tally.labels) <= 2 else ():
        matches = pc.equal(label, pa.scalar(value, label.type)).to_numpy() if numbers is None else numbers == value
        matched += int(np.count_nonzero(matches))
        if value in position:
            classes += matches * np.int16(position[value] + 1)
    if matched == len(label):
        return classes
    encoded = label.combine_chunks().dictionary_encode()
    values = encoded.dictionary.to_pylist()
    tally.saw_labels((v for v in values if v in position), (v for v in values if v not in position))
    indexes = np.array([position.get(value, -1) for value in values], np.int16)
    return np.asarray(indexes.take(encoded.indices.to_numpy()))


def groups_of(table: pa.Table, columns: tuple[str, ...]) -> Groups:
    keys: list[Key] = [()]
    codes = None
    for name in columns:
        encoded = table[name].combine_chunks().dictionary_encode(null_encoding="encode")
        values, indexes = encoded.dictionary.cast(pa.string()).to_pylist(), encoded.indices.to_numpy().astype(np.intp)
        if codes is None:
            keys, codes = [(value,) for value in values], indexes
        else:
            crossed = pa.array(codes * len(values) + indexes).dictionary_encode()
            keys = [(*keys[pair // len(values)], values[pair % len(values)]) for pair in crossed.dictionary.to_pylist()]
            codes = crossed.indices.to_numpy().astype(np.intp)
    return Groups(keys, codes)
