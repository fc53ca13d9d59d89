from collections import Counter

import pytest

from sparkeval.direct.files import files_of


def counted(batches):
    """Rows as text, so that NaN equals NaN and -0.0 differs from 0.0."""
    return Counter(repr(row) for batch in batches for row in batch.to_pylist())


@pytest.fixture(scope="session")
def read():
    """The rows that the workers would read, here on the driver."""

    def read(frame):
        files = files_of(frame)
        return [batch for parts in files.tasks for part in parts for batch in files.reader.batches(part)]

    return read


@pytest.fixture(scope="session")
def assert_same_rows(read):
    def assert_same_rows(frame):
        found, expected = read(frame), frame.toArrow()
        assert counted(found) == counted([expected])
        assert all(batch.schema.types == expected.schema.types for batch in found)
        return len(expected)

    return assert_same_rows
