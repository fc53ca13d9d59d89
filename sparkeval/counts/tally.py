"""Statistics that the scan gathers besides the counts, so that validating the input needs no extra scan."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

MOST_OTHER_LABELS = 2_000
SKETCH_SIZE = 4_096


@dataclass
class Tally:
    """`rows` were counted, and `dropped` rows had an invalid value. `faults` counts those values by column.

    `classes` holds the plan's classes that were seen, and `other_labels` a bounded number of the other labels.
    `overflowing` holds the groupings with too many groups. `least_hashes` has a k-minimum-values sketch per grouping.
    `needs_spark` says why a worker could not read its files, in which case the counts are incomplete.
    """

    rows: int = 0
    dropped: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    classes: set[object] = field(default_factory=set)
    other_labels: set[object] = field(default_factory=set)
    overflowing: set[int] = field(default_factory=set)
    least_hashes: dict[int, NDArray[np.uint64]] = field(default_factory=dict)
    needs_spark: str | None = None

    @property
    def labels(self) -> set[object]:
        return self.classes | self.other_labels

    def saw_labels(self, classes: Iterable[object], other_labels: Iterable[object]) -> None:
        self.classes.update(classes)
        self.other_labels.update(islice(other_labels, max(MOST_OTHER_LABELS - len(self.other_labels), 0)))

    def saw_groups(self, grouping: int, hashes: NDArray[np.uint64]) -> None:
        self.least_hashes[grouping] = np.union1d(self.least_hashes.get(grouping, hashes[:0]), hashes)[:SKETCH_SIZE]

    def groups(self, grouping: int) -> int:
        """How many groups there are: exact up to 4,096, and within a few percent beyond."""
        least = self.least_hashes.get(grouping, np.empty(0))
        return len(least) if len(least) < SKETCH_SIZE else round(SKETCH_SIZE * 2.0**64 / float(least[-1]))

    @staticmethod
    def total(tallies: Iterable[Tally]) -> Tally:
        total = Tally()
        for tally in tallies:
            total.needs_spark = total.needs_spark or tally.needs_spark
            total.rows += tally.rows
            total.dropped += tally.dropped
            total.faults.update(tally.faults)
            total.overflowing |= tally.overflowing
            total.saw_labels(tally.classes, tally.other_labels)
            for grouping, hashes in tally.least_hashes.items():
                total.saw_groups(grouping, hashes)
        return total
