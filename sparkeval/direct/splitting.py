"""Share files among tasks of equal size, knowing nothing but their sizes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sparkeval.spark.plans import ScannedFile

# A task reads about this many bytes of the wanted columns. Less than the second figure is not worth a task.
MOST_TASK_BYTES, FEWEST_TASK_BYTES = 128 << 20, 1 << 20
# Opening a file takes as long as reading this much of it.
OPENING_BYTES = 64 << 10
# The wanted columns may be a wide table's largest.
LEAST_SHARE = 1 / 8


class Part(NamedTuple):
    """The row groups of a file whose middle rows lie from `start` up to `end`, on a scale of the file's size."""

    file: ScannedFile
    start: int
    end: int

    def row_groups(self, sizes: Sequence[int]) -> list[int]:
        """Its own row groups, given the number of rows in each of the file's."""
        own, before, total = [], 0, sum(sizes)
        for number, rows in enumerate(sizes):
            if rows and self.start <= self.file.size * (before + rows // 2) // total < self.end:
                own.append(number)
            before += rows
        return own


def split(files: Sequence[ScannedFile], share: float, slots: int) -> list[list[Part]]:
    """Each task's parts. `share` is the share of the columns that is read, and `slots` the tasks that run at once."""
    opening = int(OPENING_BYTES / (share := max(share, LEAST_SHARE)))
    total = sum(file.size + opening for file in files)
    waves = math.ceil(total * share / MOST_TASK_BYTES / slots)
    count = max(min(waves * slots, int(total * share / FEWEST_TASK_BYTES)), 1)
    tasks: list[list[Part]] = [[] for _ in range(count)]
    span, position = total // count + 1, 0
    for file in files:
        for task in range(position // span, (position + file.size - 1) // span + 1):
            tasks[task].append(Part(file, task * span - position, (task + 1) * span - position))
        position += file.size + opening
    return [parts for parts in tasks if parts] or [[]]
