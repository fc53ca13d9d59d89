"""What the scan learns about its input besides the counts, so that checking it costs no scan of its own."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

MOST_LABELS = 2_000
SKETCH_SIZE = 4_096


@dataclass
class Tally:
    """`faults` counts unusable values by column; rows with any are not counted, and `dropped` says how many."""

    rows: int = 0
    dropped: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    labels: Counter[object] = field(default_factory=Counter)
    overflowing: set[int] = field(default_factory=set)
    least_hashes: dict[int, NDArray[np.uint64]] = field(default_factory=dict)

    def saw_labels(self, labels: Counter[object]) -> None:
        self.labels.update(labels)
        if len(self.labels) > MOST_LABELS:
            self.labels = Counter(dict(self.labels.most_common(MOST_LABELS)))

    def saw_groups(self, grouping: int, hashes: NDArray[np.uint64]) -> None:
        self.least_hashes[grouping] = np.union1d(self.least_hashes.get(grouping, hashes[:0]), hashes)[:SKETCH_SIZE]

    def groups(self, grouping: int) -> int:
        """How many groups there are: exact up to 4,096, and within a few percent beyond."""
        least = self.least_hashes.get(grouping, np.empty(0))
        return len(least) if len(least) < SKETCH_SIZE else round(SKETCH_SIZE * 2.0**64 / float(least[-1]))

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.dropped += other.dropped
        self.faults.update(other.faults)
        self.overflowing |= other.overflowing
        self.saw_labels(other.labels)
        for grouping, hashes in other.least_hashes.items():
            self.saw_groups(grouping, hashes)
