"""The plan of a scan: which scores to count, for which classes and groups."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

type Key = tuple[str | None, ...]


class Ranking(NamedTuple):
    """Scores that are sorted together. Each part is a score column and the index of its positive class."""

    parts: tuple[tuple[str, int], ...]


class Series(NamedTuple):
    """One ranking of one group of rows. `ranking` and `grouping` are indexes into the plan."""

    ranking: int
    grouping: int
    key: Key


@dataclass(frozen=True)
class CountPlan:
    """Every ranking is counted for every group of every grouping. The grouping `()` is all rows.

    Score and weight columns are doubles. The label and the grouping columns are text, integers or booleans, and the
    label may be a double too. A label that is not among `classes` is a negative for every ranking.
    If any score columns are `kept`, the scan stores each chunk of rows with those, for later work row by row.
    It also stores a hash of the column `entity`, whose rows are not independent, and what `banded` makes of the chunk.
    """

    label: str
    classes: tuple[object, ...]
    rankings: tuple[Ranking, ...]
    groupings: tuple[tuple[str, ...], ...] = ((),)
    weight: str | None = None
    most_groups: int = 250_000
    kept: tuple[str, ...] = ()
    entity: str | None = None
    banded: Callable[[pa.Table], NDArray[np.uint8]] | None = None

    @property
    def scores(self) -> list[str]:
        return list(dict.fromkeys(score for ranking in self.rankings for score, _ in ranking.parts))

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for grouping in self.groupings for key in grouping))
