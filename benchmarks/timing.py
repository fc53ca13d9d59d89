"""How work is timed, and a line of the results."""

import statistics
import time
from typing import NamedTuple

REPEATS, LONG_SECONDS = 3, 30


class Timed(NamedTuple):
    seconds: float
    answer: object


def once(work):
    started = time.perf_counter()
    answer = work()
    return Timed(time.perf_counter() - started, answer)


def warm(work, repeats=REPEATS):
    """The median of several calls, after one that is not counted. Long work is timed on its first call."""
    if (first := once(work)).seconds > LONG_SECONDS:
        return first
    calls = [once(work) for _ in range(repeats)]
    return Timed(statistics.median(call.seconds for call in calls), calls[-1].answer)


class Line(NamedTuple):
    """`target` is the least speed-up that is aimed for: 0.5 allows twice the peer's time."""

    work: str
    ours_seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None

    def __str__(self):
        cells = [self.work, f"{self.ours_seconds:.2f}", self.peer, "", "", ""]
        if self.peer_seconds:
            speed = self.peer_seconds / self.ours_seconds
            allowance = bool(self.target and self.target < 1)
            slower = allowance or speed < 1
            cells[3:5] = f"{self.peer_seconds:.2f}", f"{1 / speed:.2f}x the time" if slower else f"{speed:.2f}x faster"
            if self.target:
                aim = f"at most {1 / self.target:.3g}x" if allowance else f"{self.target:g}x"
                cells[5] = f"{aim}: {'met' if speed >= self.target else '**missed**'}"
        return f"| {' | '.join(cells)} |"


HEADER = "| Work | Seconds | Beside | Its seconds | Ours is | Target |\n|---|--:|---|--:|---|---|"
