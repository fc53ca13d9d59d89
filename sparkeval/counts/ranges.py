"""Range partitioning of the scores, which decides the Spark task that merges each of them."""

import math
from typing import NamedTuple

import numpy as np

from sparkeval.counts.chunks import groups_of
from sparkeval.counts.plan import CountPlan, Key
from sparkeval.counts.sampling import Sample
from sparkeval.metrics.counts import Floats

# Larger ranges mean fewer, larger shuffle blocks. Smaller ones need less memory and balance better.
FEWEST_PER_RANGE, MOST_PER_RANGE, RANGES_WANTED = 1 << 20, 1 << 22, 64


class Cuts(NamedTuple):
    """A large series is split at `edges` into the ranges numbered `first`, `first + 1` and so on."""

    first: int
    edges: Floats


class Ranges(NamedTuple):
    """One grouping's ranges. Small groups are hashed into the first `shared`. Each large one has `Cuts` per ranking."""

    shared: int
    large: dict[Key, list[Cuts]]

    @property
    def total(self) -> int:
        return self.shared + sum(len(cuts.edges) + 1 for each in self.large.values() for cuts in each)


def plan_ranges(drawn: Sample, plan: CountPlan, grouping: tuple[str, ...]) -> Ranges:
    """Choose ranges of about equal size for one grouping, from the quantiles of the sample."""
    sample, rate, _ = drawn
    parts = [len(ranking.parts) for ranking in plan.rankings]
    per_range = rate * np.clip(len(sample) / rate * sum(parts) / RANGES_WANTED, FEWEST_PER_RANGE, MOST_PER_RANGE)
    keys, codes = groups_of(sample, grouping)
    codes = np.zeros(len(sample), np.intp) if codes is None else codes
    sizes = np.bincount(codes, minlength=len(keys))
    is_large = sizes * max(parts) > per_range / 8
    # The groups in files that the sample skipped look small, so leave room for all of the rows.
    shared = max(1, math.ceil(sizes[~is_large | (drawn.skips_files and bool(grouping))].sum() * sum(parts) / per_range))
    scores = {name: sample[name].to_numpy() for name in plan.scores}
    order, ends = np.argsort(codes), np.cumsum(sizes)
    large: dict[Key, list[Cuts]] = {}
    first = shared
    for code in np.flatnonzero(is_large):
        rows = order[ends[code] - sizes[code] : ends[code]]
        for ranking in plan.rankings:
            seen = np.sort(np.concatenate([scores[name][rows] for name, _ in ranking.parts]))
            wanted = math.ceil(len(seen) / per_range)
            edges = np.unique(seen[np.arange(1, wanted) * len(seen) // wanted])
            cuts = Cuts(first, edges[~np.isnan(edges)])
            large.setdefault(keys[code], []).append(cuts)
            first += len(cuts.edges) + 1
    return Ranges(shared, large)
