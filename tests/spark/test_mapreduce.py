import numpy as np
import pytest

from sparkeval.errors import InputError
from sparkeval.spark import mapreduce
from sparkeval.spark.mapreduce import Emitted, Shuffle, aggregate, collect_payloads, map_partitions


def test_each_key_of_each_stream_gets_all_of_its_payloads(spark):
    def mapper(batches):
        for ids in (batch["id"].to_numpy() for batch in batches):
            yield from (Emitted(base, {key: ids[ids % base == key] for key in range(base)}) for base in (2, 3))
        yield Emitted(4, {})

    def reducer(stream, key, payloads):
        yield Emitted(stream, {0: (stream, key, sorted(np.concatenate(list(payloads)).tolist()))})

    found = collect_payloads(Shuffle().reduce(map_partitions(spark.range(0, 100, 1, 4), mapper), reducer))
    assert sorted(found) == [(base, key, list(range(key, 100, base))) for base in (2, 3) for key in range(base)]


def test_output_that_outgrows_the_buffer_arrives_whole(spark):
    def mapper(batches):
        return (Emitted(0, {key: np.full(size // 16, key)}) for key in range(3))

    size = mapreduce.MOST_BUFFERED_BYTES
    blocks = map_partitions(spark.range(0, 1, 1, 1), mapper)
    sums = Shuffle().reduce(blocks, lambda stream, _, payloads: [Emitted(stream, {0: int(next(payloads).sum())})])
    assert sorted(collect_payloads(sums)) == [0, size // 16, size // 8]


def test_states_merge_in_the_frames_order(spark):
    def ids(frame):
        return aggregate(frame, lambda chunk: chunk["id"].to_pylist(), list.__add__)

    assert ids(spark.range(0, 50, 1, 6).where("id NOT BETWEEN 10 AND 29")) == [*range(10), *range(30, 50)]
    with pytest.raises(InputError, match="no rows"):
        ids(spark.range(5).where("id < 0"))
