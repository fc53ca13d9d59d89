"""How far a column's distribution is from the reference's, from their counts in the same bins.

The last bin is for missing values, which only `missing_share` includes. Before it, a category has a bin for unseen
values, and a number has bins below, at and above each of about a thousand edges.
"""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtrc, rel_entr
lazy from scipy.stats import hypergeom

from sparkeval.metrics.counts import Floats

MEASURES = ("psi", "jensen_shannon", "ks", "missing_share", "unseen_share")
# PSI would be infinite for an empty bin, so a share counts as at least this.
LEAST_SHARE = 1e-4
# For the chi-squared test, rare bins are pooled until each expects this many rows on the smaller side.
LEAST_EXPECTED = 10
# Labels that come early may not be typical, so measured metrics are relied on only once this share has come.
LEAST_LABELLED = 0.5


class Shift(NamedTuple):
    """`p_value` tests that the distribution is the same, and `p_unseen` that unseen values are as rare as expected."""

    measures: dict[str, float]
    p_value: float = 1.0
    expected_unseen: float = 0.0
    p_unseen: float = 1.0


def shift_of(own: Floats, reference: Floats, is_number: bool) -> Shift:
    """A measure is NaN if either side has only missing values."""
    missing, own, reference = {"missing_share": float(own[-1] / own.sum())}, own[:-1], reference[:-1]
    coarse = np.array([own, reference])
    coarse = np.add.reduceat(coarse, _decile_starts(reference), axis=1) if is_number else coarse
    now, usual = coarse / coarse.sum(axis=1, keepdims=True)
    floored, middle = np.maximum([now, usual], LEAST_SHARE), (now + usual) / 2
    divergence = (rel_entr(now, middle).sum() + rel_entr(usual, middle).sum()) / (2 * math.log(2))
    psi = float(((floored[0] - floored[1]) * np.log(floored[0] / floored[1])).sum())
    measures = {"psi": psi, "jensen_shannon": float(np.sqrt(np.maximum(divergence, 0)))}
    if is_number:
        gaps = np.cumsum(own) / own.sum() - np.cumsum(reference) / reference.sum()
        return Shift(measures | {"ks": float(np.abs(gaps).max())} | missing, _same_distribution(coarse))
    # By Good and Turing, new values are about as common as those that the reference has only once.
    once, rows = int(np.count_nonzero(reference == 1)), reference.sum()
    unseen = shares_differ(own[-1], own.sum(), once, rows) if rows and own[-1] else 1.0
    measures |= missing | {"unseen_share": float(own[-1] / own.sum())}
    return Shift(measures, _same_distribution(coarse), float(once / max(rows, 1)), unseen)


def shares_differ(count: float, rows: float, other_count: float, other_rows: float) -> float:
    """The two-sided p-value of Fisher's exact test, as twice the smaller tail."""
    drawn = round(rows + other_rows), round(count + other_count), round(rows)
    return float(min(2 * min(hypergeom.cdf(round(count), *drawn), hypergeom.sf(round(count) - 1, *drawn)), 1))


def _decile_starts(reference: Floats) -> list[int]:
    """The first bin of each tenth of the reference. A decile's own value is in the tenth below it.

    A value that a tenth of the rows have is set apart, or else a flag that is nearly always 1 would have one bin.
    """
    at_edges = np.cumsum(reference)[1::2] / reference.sum()
    edges = at_edges.searchsorted(np.arange(1, 10) / 10 - 1e-12)
    tied = np.flatnonzero(reference[1::2] > reference.sum() / 10)
    return sorted({0, *(2 * edges[edges < len(at_edges)] + 2).tolist(), *(2 * tied + 1).tolist()})


def _same_distribution(counts: Floats) -> float:
    """The p-value of Pearson's test of two rows of counts."""
    sizes = counts.sum(axis=1)
    if not sizes.all():
        return 1.0
    expected, starts, pooled = counts.sum(axis=0) * sizes.min() / sizes.sum(), [], math.inf
    for at in range(len(order := np.argsort(expected, kind="stable"))):
        if pooled >= LEAST_EXPECTED:
            starts.append(at)
            pooled = 0
        pooled += expected[order[at]]
    table = np.add.reduceat(counts[:, order], starts if pooled >= LEAST_EXPECTED else starts[:-1] or [0], axis=1)
    if table.shape[1] < 2:
        return 1.0
    fitted = np.outer(sizes, table.sum(axis=0)) / sizes.sum()
    return float(chdtrc(table.shape[1] - 1, ((table - fitted) ** 2 / fitted).sum()))
