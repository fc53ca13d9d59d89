"""Apply a NumPy function to a column, a batch of rows at a time."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql.pandas.functions import arrow_udf

from sparkeval.metrics.counts import Floats
from sparkeval.ml.features.moments import matrix


def in_numpy(function: Callable[[Floats], Floats], values: Column, returns: str) -> Column:
    """`function` takes numbers or arrays as a matrix. A vector that it returns becomes numbers, and a matrix arrays."""

    def apply(batch: pa.Array) -> pa.Array:
        found = function(matrix(pa.chunked_array([batch])))
        flat = pa.array(found.ravel(), pa.float64(), from_pandas=found.ndim == 1)
        if found.ndim == 1:
            return flat
        return pa.ListArray.from_arrays(np.arange(0, found.size + 1, found.shape[1], dtype=np.int32), flat)

    result: Column = arrow_udf(apply, returns)(values)  # type: ignore[call-overload]
    return result
