"""Apply a NumPy function to a column, a batch of rows at a time."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column
from pyspark.sql.pandas.functions import arrow_udf


def in_numpy(function: Callable[[NDArray[np.float64]], NDArray[np.float64]], values: Column, returns: str) -> Column:
    """A column of doubles is a vector, and a column of equally long arrays is a matrix, both as input and as output."""

    def apply(batch: pa.Array) -> pa.Array:
        given = batch.flatten() if pa.types.is_list(batch.type) else batch
        numbers = given.to_numpy(zero_copy_only=False)
        found = function(numbers if given is batch else numbers.reshape(len(batch), -1))
        flat = pa.array(found.ravel(), pa.float64(), from_pandas=found.ndim == 1)
        if found.ndim == 1:
            return flat
        return pa.ListArray.from_arrays(np.arange(0, found.size + 1, found.shape[1], dtype=np.int32), flat)

    result: Column = arrow_udf(apply, returns)(values)  # type: ignore[call-overload]
    return result
