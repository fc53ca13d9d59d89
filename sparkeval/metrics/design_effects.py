"""How much a metric's variance changes when the rows of a group are not independent.

The rows' influences are added within each group before they are squared. The design effect is that variance divided by
the one for independent rows, so it is 1 if each row is its own group. An interval is then made as for fewer rows.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from sparkeval.metrics.counts import Floats

# A count is moved by this share of the total to find a slope, but by no more than the second share of itself.
STEP_OF_TOTAL, STEP_OF_COUNT = 1e-6, 1e-2
# With an effective number of groups below this, there is no design effect and so no interval.
FEWEST_GROUPS = 2


class InfluenceSums(NamedTuple):
    """Sums over the rows of some series, which are on the last axis.

    Each row is in one cell, such as that of a confusion matrix, and has an influence on each metric in `names`. Even
    and odd cells are two strata, such as the classes. `weights` and `squares` are by cell, and `variances` sums the
    squared influences. With groups, `crossed` sums the products of a group's weights in each two cells,
    `group_variances` the squares of its total influences, and `fourth_powers` those of its weight in each stratum.
    """

    names: Sequence[str]
    rows: Floats
    weights: Floats
    squares: Floats
    variances: Floats
    crossed: Floats | None = None
    group_variances: Floats | None = None
    fourth_powers: Floats | None = None

    def effect_of_cells(self, influences: Floats) -> Floats:
        """The design effect of a metric on which all rows of a cell have the same influence."""
        influences = np.where(self.weights > 0, influences, 0)
        by_row, by_group = self._variances(influences)
        effect = self._for_few_groups(by_group / by_row, np.abs(influences))
        # If no row has any influence, as for a recall of 1, the rows of a group are taken to be all alike.
        alike = self._for_few_groups(np.divide(*self._variances(self._by_stratum)[::-1]), self._by_stratum)
        return np.where(by_row > 0, effect, alike)

    def effect_of_share(self) -> Floats:
        """The design effect of either cell's share, if there are two."""
        return self.effect_of_cells(self.weights[::-1] * [[1], [-1]])

    def effect_of(self, name: str) -> Floats:
        """The design effect of one of the named metrics."""
        by_row = self.variances[at := self.names.index(name)]
        by_group = by_row if self.group_variances is None else self.group_variances[at]
        effect = self._for_few_groups(by_group / by_row, self._by_stratum)
        return np.where(by_row > 1e-26, effect, self.effect_of_cells(np.zeros_like(self.weights)))

    def _variances(self, influences: Floats) -> tuple[Floats, Floats]:
        by_row = np.einsum("cs,cs,cs->s", influences, influences, self.squares)
        if self.crossed is None:
            return by_row, by_row
        return by_row, np.maximum(np.einsum("cs,ds,cds->s", influences, influences, self.crossed), 0)

    @property
    def _by_stratum(self) -> Floats:
        """A leverage for each cell that gives both strata the same total."""
        totals = np.array([self.weights[::2].sum(axis=0), self.weights[1::2].sum(axis=0)])
        return np.tile(np.where(totals > 0, 1 / totals, 0), (len(self.weights) // 2, 1))

    def _for_few_groups(self, effect: Floats, leverage: Floats) -> Floats:
        """Apply Bessel's correction and Student's t for the groups' effective number, over the same for the rows'.

        That number is Kish's if a group's variance grows with its size. It falls to Satterthwaite's for a variance that
        grows with the square of the size, as more of the variance comes from the likeness of a group's rows.
        """
        total = (leverage * self.weights).sum(axis=0)
        rows, groups = (total**2 / each for each in self._variances(leverage))
        if self.crossed is None or self.fourth_powers is None:
            return np.ones(len(total))
        strata = [slice(first, None, 2) for first in (0, 1)]
        squares = np.array([self.crossed[own, own].sum(axis=(0, 1)) for own in strata])
        weights, shares = (
            np.array([each[own].sum(axis=0) for own in strata]) for each in (self.weights, leverage * self.weights)
        )
        by_stratum = np.where(weights > 0, (squares / weights) ** 2 * (squares / self.fourth_powers), 1)
        alone = groups > rows * (1 - 1e-12)
        fewer = np.minimum((by_stratum * shares).sum(axis=0) / total, 1) ** np.clip(1 - 1 / effect, 0, 1)
        corrected = effect * _small_sample(groups, fewer) / _small_sample(rows, 1.0)
        return np.where(alone, 1.0, np.where(groups >= FEWEST_GROUPS, corrected, np.nan))


def _small_sample(count: Floats, fewer: Floats | float) -> Floats:
    """Proportional to the square of an interval's width, with only the share `fewer` of the degrees of freedom."""
    return np.asarray(stdtrit((count - 1) * fewer, 0.975) ** 2 * (1 + 1 / ((count - 1) * np.sqrt(fewer))))


def side_by_side(parts: Sequence[InfluenceSums]) -> InfluenceSums:
    """The parts' series, one after another."""
    arrays = zip(*(part[1:] for part in parts), strict=True)
    return InfluenceSums(parts[0].names, *(np.concatenate(each, axis=-1) for each in arrays))


def slopes(formula: Callable[[Floats], Floats], counts: Floats) -> Floats:
    """How much the formula changes for each unit of weight that is added to a count. Series are on the last axis."""
    total = counts.sum(axis=0)
    step = np.minimum(STEP_OF_TOTAL * total, np.where(counts > 0, STEP_OF_COUNT * counts, np.inf))
    # Every count's step is taken in one call, as if each were a series of its own.
    steps = np.eye(len(counts))[:, :, None] * step
    higher, lower = counts[:, None] + steps, np.maximum(counts[:, None] - steps, 0)
    values = [formula(moved.reshape(len(counts), -1)).reshape(counts.shape) for moved in (higher, lower)]
    change = values[0] - values[1]
    change[np.abs(change) <= 4e-16 * np.abs(values[0])] = 0
    return np.asarray(change / (step * (1 + (counts > 0))))


def cell_influences(formula: Callable[[Floats], Floats], counts: Floats) -> Floats:
    """The influence of a row in each cell. A total such as a cost has its mean taken out: the rows' number is fixed."""
    found = slopes(formula, counts)
    mean = np.where(counts > 0, found * counts, 0).sum(axis=0) / counts.sum(axis=0)
    largest = np.where(counts > 0, np.abs(found), 0).max(axis=0)
    return np.asarray(np.where(np.abs(found - mean) < 1e-7 * largest, 0, found - mean))
