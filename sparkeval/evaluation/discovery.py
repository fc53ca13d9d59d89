"""Search for conditions on up to three columns under which a model is wrong most often.

The search sees a random half of the rows. It is a beam search: each pass over the kept chunks counts the mistakes in
every band of every column, within each of the best conditions so far. The other half then tests what was found.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy.special import xlogy

from sparkeval.counts.chunks import KeptChunk
from sparkeval.counts.engine import Counted
from sparkeval.counts.influences import Influenced, RowInfluences
from sparkeval.evaluation.bands import Bands
from sparkeval.evaluation.comparisons import WHOLE
from sparkeval.evaluation.grouped import Decider
from sparkeval.metrics.counts import Floats
from sparkeval.metrics.design_effects import InfluenceSums
from sparkeval.metrics.intervals import Z
from sparkeval.metrics.multiclass import share_of_first
from sparkeval.metrics.weak_slices import FEWEST_RANKED_ROWS, WORST_KEPT

MOST_COLUMNS_IN_A_CONDITION = 3
BEAM, MOST_ALIKE, FINALISTS = 20, 3, 50
# A condition is scored by the deviance that it explains, less this much for each column in it.
COLUMN_PENALTY = 8
# The chance of confirming any condition when the model is equally good everywhere.
FAMILYWISE_ERROR_RATE = 0.025


class Within(NamedTuple):
    """The rows whose band in a column is from `start` up to `end`."""

    column: int
    start: int
    end: int


type Spot = frozenset[Within]


class _Search:
    """One model's conditions so far, with their scores. Amounts are pairs: the right rows, and the wrong ones."""

    def __init__(self, bands: Sequence[Bands], row_weight: float) -> None:
        self._bands, self._row_weight = bands, row_weight
        self._ranges, self._starts = [each.ranges() for each in bands], _starts(bands)
        self._scores: dict[Spot, float] = {}
        self._whole = np.zeros(2)

    def extend(self, bases: Sequence[Spot], histograms: Floats) -> None:
        """Score the best ways to add one column to each base, given the amounts in each band within that base."""
        for base, histogram in zip(bases, histograms / self._row_weight, strict=True):
            running = np.cumulative_sum(histogram, axis=0, include_initial=True)
            self._whole = self._whole if base else running[self._bands[0].size]
            for column in set(range(len(self._bands))) - {part.column for part in base}:
                starts, ends = self._ranges[column]
                inside = running[self._starts[column] + ends] - running[self._starts[column] + starts]
                scores = _deviance(inside, self._whole) - COLUMN_PENALTY * (len(base) + 1)
                tried = 1 if self._bands[column].levels is None else MOST_ALIKE
                for best in np.argsort(-scores, kind="stable")[:tried]:
                    if np.isfinite(scores[best]):
                        self._scores[base | {Within(column, int(starts[best]), int(ends[best]))}] = scores[best]

    def best(self, most: int, size: int | None = None) -> list[Spot]:
        """The best conditions, or those on `size` columns. Only a few of them are on the same columns."""
        alike, chosen = Counter[frozenset[int]](), []
        for spot in sorted(self._scores, key=lambda spot: -self._scores[spot]):
            if size in (None, len(spot)):
                alike[columns := frozenset(part.column for part in spot)] += 1
                chosen += [spot] if alike[columns] <= MOST_ALIKE else []
        return chosen[:most]

    def distinct(self, finalists: Sequence[Spot], overlaps: Floats) -> list[Spot]:
        """The finalists that still stand out without the rows of each better one, given the amounts in each two."""
        chosen: list[int] = []
        overlaps = overlaps / self._row_weight
        own = np.einsum("iij->ij", overlaps)
        for at, spot in enumerate(finalists):
            beyond, rest = own[at] - overlaps[at, chosen], self._whole - own[chosen]
            stands_out = _deviance(beyond, rest) > COLUMN_PENALTY * (len(spot) + 1)
            is_its_own = _excess(beyond, rest) > _excess(own[at], self._whole) / 2
            if self._scores[spot] > 0 and (stands_out & is_its_own).all():
                chosen.append(at)
        return [finalists[at] for at in chosen[:WORST_KEPT]]


def searched_spots(
    counted: Counted, bands: Sequence[Bands], deciders: Sequence[Decider], row_weight: float
) -> list[list[Spot]]:
    """For each model, the conditions that look worst on the first half. `row_weight` is a typical row's weight."""
    searches = [_Search(bands, row_weight) for _ in deciders]

    def extend(bases: list[list[Spot]]) -> None:
        found = counted.sum_over_chunks(partial(_histograms, _starts(bands), deciders, bases))
        for search, own, histograms in zip(searches, bases, found, strict=True):
            search.extend(own, histograms)

    extend([[frozenset()] for _ in searches])
    for size in range(1, min(MOST_COLUMNS_IN_A_CONDITION, len(bands))):
        extend([search.best(BEAM, size) for search in searches])
    if len(bands) > 1:
        # A column's best range can change once the other columns are known.
        extend([_each_without_one(search.best(WORST_KEPT)) for search in searches])
    finalists = [search.best(FINALISTS) for search in searches]
    overlaps = counted.sum_over_chunks(partial(_overlaps, deciders, finalists))
    return [search.distinct(own, each) for search, own, each in zip(searches, finalists, overlaps, strict=True)]


def on_other_half(decider: Decider, spot: Spot) -> Influenced:
    """The right rows and the wrong ones that meet a condition, among those that the search did not see."""

    def of(kept: KeptChunk, *_: Any) -> list[RowInfluences]:
        assert kept.bands is not None
        rows = np.flatnonzero(~_is_searched(kept) & _meets(kept.bands, spot))
        return [RowInfluences(rows, decider.is_wrong(kept.chunk, rows))]

    return Influenced(0, WHOLE, 2, (), of)


def confirmed_rows(
    bands: Sequence[Bands], spots: Sequence[Spot], sums: Sequence[InfluenceSums], whole: InfluenceSums
) -> pd.DataFrame:
    """One model's rows of `found_slices`, from the sums of `on_other_half` for each spot and for all rows."""
    overall, found = float(whole.weights[1, 0] / whole.weights.sum()), []
    critical_z = NormalDist().inv_cdf(1 - FAMILYWISE_ERROR_RATE / len(spots))
    for spot, own in zip(spots, sums, strict=True):
        value, (lower, upper) = share_of_first(own.weights[::-1], own.squares[::-1], own.effect_of_share())
        if own.rows[0] >= FEWEST_RANKED_ROWS and (z := (value - overall) / (value - lower) * Z)[0] > critical_z:
            condition = " AND ".join(bands[column].sql(start, end) for column, start, end in sorted(spot))
            figures = {"value": value[0], "lower": lower[0], "upper": upper[0], "z": z[0]}
            found.append({"condition": condition, "rows": own.rows[0], "metric": "error_rate"} | figures)
    found.sort(key=lambda row: -row["z"])
    return (
        pd.DataFrame(found)
        .drop(columns="z", errors="ignore")
        .assign(overall=overall, rank=np.arange(1, len(found) + 1))
    )


def _starts(bands: Sequence[Bands]) -> list[int]:
    """Where each column's bands start in a histogram, and then the histogram's length."""
    return [0, *np.cumsum([each.size for each in bands]).tolist()]


def _deviance(inside: Floats, whole: Floats) -> Floats:
    """Twice the gain in log-likelihood from giving some rows an error rate of their own, if it is the higher one."""

    def likelihood(amounts: Floats) -> Floats:
        amounts = np.maximum(amounts, 0)
        return np.asarray(xlogy(amounts, amounts).sum(axis=-1) - xlogy(amounts.sum(axis=-1), amounts.sum(axis=-1)))

    gain, rows = 2 * (likelihood(inside) + likelihood(whole - inside) - likelihood(whole)), inside.sum(axis=-1)
    return np.where((_excess(inside, whole) > 0) & (rows >= FEWEST_RANKED_ROWS), gain, -np.inf)


def _excess(inside: Floats, whole: Floats) -> Floats:
    """How many more mistakes some rows have than they would at the error rate of the whole."""
    return np.asarray(inside[..., 1] - inside.sum(axis=-1) * whole[..., 1] / whole.sum(axis=-1))


def _each_without_one(spots: Iterable[Spot]) -> list[Spot]:
    smaller = (frozenset(parts) for spot in spots for parts in combinations(spot, len(spot) - 1))
    return list(dict.fromkeys(filter(None, smaller)))


def _is_searched(kept: KeptChunk) -> NDArray[np.bool_]:
    """The first half of the rows. A group's rows stay together."""
    if kept.entities is not None:
        return np.asarray(kept.entities >> np.uint64(63) > 0)
    return np.random.default_rng([kept.id, 1]).integers(2, size=len(kept.chunk.classes), dtype=bool)


def _meets(bands: NDArray[np.uint8], spot: Spot) -> NDArray[np.bool_]:
    met = np.ones(bands.shape[1], bool)
    for column, start, end in spot:
        met &= (bands[column] >= start) & (bands[column] < end)
    return met


def _first_half(kept: KeptChunk, deciders: Sequence[Decider]) -> Iterator[tuple[Any, Any, Floats | None]]:
    """For each model: the searched rows' bands, which of them it gets wrong, and their weights."""
    assert kept.bands is not None
    rows = np.flatnonzero(_is_searched(kept))
    bands, (weights, _) = kept.bands.take(rows, axis=1), kept.chunk.amounts(rows)
    return ((bands, decider.is_wrong(kept.chunk, rows), weights) for decider in deciders)


def _histograms(
    starts: list[int], deciders: Sequence[Decider], bases: list[list[Spot]], kept: KeptChunk
) -> list[Floats]:
    found = []
    for own, (bands, wrong, weights) in zip(bases, _first_half(kept, deciders), strict=True):
        cells, histograms = bands * np.uint8(2) + wrong, np.zeros((len(own), starts[-1], 2))
        for base, histogram in zip(own, histograms, strict=True):
            rows = np.flatnonzero(_meets(bands, base))
            amounts = None if weights is None else weights.take(rows)
            for column, start, end in zip(cells, starts, starts[1:], strict=False):
                histogram[start:end] = np.bincount(column.take(rows), amounts, 2 * (end - start)).reshape(-1, 2)
        found.append(histograms)
    return found


def _overlaps(deciders: Sequence[Decider], finalists: list[list[Spot]], kept: KeptChunk) -> list[Floats]:
    found = []
    for own, (bands, wrong, weights) in zip(finalists, _first_half(kept, deciders), strict=True):
        members, overlaps = np.array([_meets(bands, spot) for spot in own]).reshape(len(own), len(wrong)), []
        for rows in (~wrong, wrong):
            inside = members.compress(rows, axis=1).astype(np.float32)
            overlaps.append((inside if weights is None else inside * weights[rows]) @ inside.T)
        found.append(np.stack(overlaps, axis=-1, dtype=np.float64))
    return found
