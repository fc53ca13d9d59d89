"""What each range of a series sends to the driver, and how the driver joins the ranges."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparkeval.counts.plan import Key
from sparkeval.metrics.counts import ClassScores, Confusion, Counts, Effects, Floats, Scale
from sparkeval.metrics.declarations import Merge, ScoreMetric
from sparkeval.metrics.design_effects import InfluenceSums
from sparkeval.metrics.ranking import positives_in_top
from sparkeval.metrics.totals import SeriesTotals, are_balanced

CURVE_POINTS = 1_000
GAIN_SHARES = np.arange(1, 101) / 100

Partial = tuple[Floats, Floats | None]


class Summary(NamedTuple):
    """One ranking's series, in the order of `keys`. `sums` and `points` have one element per series.

    `grouped` is set if the rows are in groups.
    """

    keys: list[Key]
    sums: dict[str, Floats]
    points: list[list[Floats]]
    grouped: InfluenceSums | None = None

    @property
    def numbered_keys(self) -> dict[Key, int]:
        return {key: number for number, key in enumerate(self.keys)}

    def totals(self, threshold: float | None, optimism: tuple[float, float] | None = None) -> SeriesTotals:
        counts, squares = (Confusion(*self.sums[name].T) for name in ("counts", "squares"))
        positives, negatives = rows = self.sums["rows"].T
        weights, square_sums = (np.array([cells.tp + cells.fn, cells.fp + cells.tn]) for cells in (counts, squares))
        balanced = are_balanced(weights, square_sums, rows)
        threshold = np.nan if threshold is None else threshold
        return SeriesTotals(counts, squares, positives, negatives, threshold, balanced, optimism, self.grouped)

    @property
    def within_0_and_1(self) -> bool:
        highest, negated_lowest = self.sums["extremes"].max(axis=0)
        return bool(negated_lowest <= 0 and highest <= 1)

    @property
    def only_0_and_1(self) -> bool:
        return self.within_0_and_1 and not self.sums["soft"].any()


@dataclass(frozen=True)
class Summariser:
    """Reduces each range of a ranking's series to the counts at `threshold` and each metric's partial sums.

    `grid` adds the counts at more thresholds, `curve` adds a thinned curve and gains, and `listing` lists every score.
    The effects on the `returning` metrics go back to the rows.
    """

    scale: Scale
    threshold: float | None = None
    metrics: Sequence[ScoreMetric] = ()
    grid: Floats | None = None
    curve: bool = False
    listing: bool = False
    returning: Sequence[ScoreMetric] = ()

    def effects(self, counts: Counts) -> list[Effects]:
        return [metric.effects(counts) for metric in self.returning if metric.effects]

    def __call__(self, counts: Counts) -> Partial:
        points = _listing(counts.negative) if self.listing else self._curve(counts) if self.curve else None
        return np.concatenate([values for _, _, values in self._sections(counts)], dtype=np.float64), points

    def join(self, partials: Sequence[tuple[Key, Partial]]) -> Summary:
        """Merge the ranges' partial results, each given with its group key, on the driver."""
        by_key: dict[Key, list[Partial]] = defaultdict(list)
        for key, partial in partials:
            by_key[key].append(partial)
        keys = sorted(by_key, key=lambda key: [(part is None, part or "") for part in key])
        # A partial starts with its range's highest score.
        flat = np.array([values for key in keys for values, _ in sorted(by_key[key], key=lambda each: each[0][0])])
        starts = np.cumsum([0, *(len(by_key[key]) for key in keys[:-1])])
        sums, offset = {}, 0
        for name, merge, values in self._sections(Counts(ClassScores(np.empty(0)), ClassScores(np.empty(0)))):
            sums[name] = merge(flat[:, offset : offset + len(values)], starts)
            offset += len(values)
        return Summary(keys, sums, [[points for _, points in by_key[key] if points is not None] for key in keys])

    def _sections(self, counts: Counts) -> Iterator[tuple[str, Merge, Sequence[float] | Floats]]:
        sides = counts.positive, counts.negative
        ends = [float(side.values[end]) for side in sides if len(side.values) for end in (0, -1)]
        yield "extremes", np.maximum.reduceat, [max(ends, default=-np.inf), -min(ends, default=np.inf)]
        threshold = np.inf if self.threshold is None else self.threshold
        (tp, fn), (fp, tn) = (_split_at(side, threshold) for side in sides)
        yield "counts", np.add.reduceat, [tp[0], fp[0], fn[0], tn[0]]
        yield "squares", np.add.reduceat, [tp[1], fp[1], fn[1], tn[1]]
        yield "rows", np.add.reduceat, [side.rows for side in sides]
        yield "soft", np.maximum.reduceat, [any(len(side.values) > 2 for side in sides) or not {*ends} <= {0, 1}]
        for metric in self.metrics:
            yield metric.name, metric.merge, metric.partial(counts, self.scale)
        if self.curve:
            yield "gains", np.add.reduceat, positives_in_top(counts, GAIN_SHARES)
        if self.grid is not None:
            inside = Counts(*(ClassScores(side.values, side.weights) for side in sides))
            yield "grid", np.add.reduceat, np.concatenate(inside.confusion(self.grid))

    def _curve(self, counts: Counts) -> Floats:
        """Rows of threshold, tp, fp, fn, tn, whether the point survives thinning, and whether this range was thinned.

        A point survives where either class passes an even step of its total weight, so the ranges' edges do not matter.
        The range's lowest score that meets the threshold is included too, since it may be the lowest in the series.
        """
        kept, lowest_flagged = [], []
        for side in (counts.positive, counts.negative):
            steps = np.arange(1, CURVE_POINTS // 2 - 1) * side.total / (CURVE_POINTS // 2 - 1)
            steps = steps[(steps > side.above) & (steps <= side.above + side.inside)]
            kept.append(side.values[side.index_reaching(steps)])
            kept += [side.values[-1:]] if side.above == 0 else []
            kept += [side.values[:1]] if side.below == 0 else []
            if self.threshold is not None:
                lowest_flagged.append(side.values[side.values.searchsorted(self.threshold) :][:1])
        few = max(len(counts.positive.values), len(counts.negative.values)) <= CURVE_POINTS
        thresholds = counts.thresholds() if few else np.unique(np.concatenate(kept + lowest_flagged))
        stays, thinned = np.isin(thresholds, np.concatenate(kept)), np.full(len(thresholds), not few)
        return np.column_stack([thresholds + 0.0, *counts.confusion(thresholds), stays, thinned])


def curve_points(ranges: Sequence[Floats], threshold: float | None) -> tuple[Floats, Confusion]:
    """One series' thresholds, highest first, and its counts at each: all of them if they are few."""
    points = np.concatenate(ranges)
    points = points[np.argsort(-points[:, 0])]
    if len(points) > CURVE_POINTS or points[:, -1].any():
        stays = points[:, -2] > 0
        if threshold is not None:
            stays[np.flatnonzero(points[:, 0] >= threshold)[-1:]] = True
        points = points[stays]
    return points[:, 0], Confusion(*points[:, 1:5].T)


def _split_at(side: ClassScores, threshold: float) -> list[tuple[float, float]]:
    """The weight and squared weight of this range's rows at or above the threshold, then of those below it."""
    at = int(side.values.searchsorted(threshold))
    if side.weights is None or side.squares is None:
        return [(len(side.values) - at,) * 2, (at, at)]
    return [(side.weights[part].sum(), side.squares[part].sum()) for part in (slice(at, None), slice(at))]


def _listing(side: ClassScores) -> Floats:
    ones = np.ones_like(side.values)
    return np.column_stack([side.values, *(ones if sums is None else sums for sums in (side.weights, side.squares))])
