"""Each row's placement: the share of the other class that it outranks. Paired tests need it row by row.

Rows never move for it. Each range answers the run that sent a piece, with one placement per distinct score.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sparkeval.counts.pieces import Piece, merge
from sparkeval.counts.plan import Plan
from sparkeval.counts.runs import Run
from sparkeval.counts.scores import is_first
from sparkeval.metrics.counts import Floats


class Answer(NamedTuple):
    ranking: int
    positive: bool
    lowest: float
    placements: Floats


def answers(sent: list[tuple[int, list[Piece]]]) -> dict[int, list[Answer]]:
    """From one range of the grouping of all rows: the answers for each run."""
    counts = {ranking: counts for ranking, _, counts in merge(piece for _, pieces in sent for piece in pieces)}
    by_run = defaultdict(list)
    for run, pieces in sent:
        for piece in pieces:
            values = piece.scores.values
            if not len(values):
                continue
            ordered = values if (values[1:] >= values[:-1]).all() else np.sort(values)
            other = counts[piece.ranking].negative if piece.positive else counts[piece.ranking].positive
            at_least, over = other.at_least_and_over(ordered[is_first(ordered)])
            higher = (at_least + over) / (2 * other.total or 1)
            by_run[run].append(
                Answer(piece.ranking, piece.positive, ordered[0], 1 - higher if piece.positive else higher)
            )
    return by_run


class Placements:
    """The answers that came back to one run."""

    def __init__(self, run: Run, plan: Plan, received: Iterable[Answer]) -> None:
        self._run, self._plan = run, plan
        self._received = sorted(received, key=lambda answer: answer.lowest)

    def of(self, ranking: int, positive: bool) -> Floats:
        """One placement per positive (or negative) row of the run, in the run's order."""
        ((column, label),) = self._plan.rankings[ranking].parts
        scores = self._run.scores[column].compress((self._run.classes == label) == positive)
        answered = [a.placements for a in self._received if (a.ranking, a.positive) == (ranking, positive)]
        distinct = np.concatenate([np.empty(0), *answered])
        order = scores.argsort()
        placements = np.empty_like(scores)
        tied = len(distinct) < len(scores)
        placements[order] = distinct[np.cumsum(is_first(scores.take(order))) - 1] if tied else distinct
        return placements
