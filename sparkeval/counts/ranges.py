"""Which task gets which scores. A sample decides it, and affects only the balance, never an answer."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkeval.counts.plan import Key, Plan
from sparkeval.counts.runs import groups_of
from sparkeval.metrics.counts import Floats

SAMPLE_RATE = 1 / 2048
MOST_SAMPLED_VALUES = 1 << 21
# Larger ranges mean fewer, larger shuffle cells; smaller ones mean less memory and better balance.
FEWEST_PER_RANGE, MOST_PER_RANGE, RANGES_WANTED = 1 << 20, 1 << 22, 64


class Cuts(NamedTuple):
    """A large series takes ranges `first`, `first + 1`, ..., each starting at an edge."""

    first: int
    edges: Floats


@dataclass(frozen=True)
class Ranges:
    """One grouping's ranges. Small groups stay whole and share the first few; a large one has `Cuts` per ranking."""

    shared: int
    large: dict[Key, list[Cuts]]


def plan_ranges(frame: DataFrame, plan: Plan) -> list[Ranges]:
    sample, rate = _sample(frame.select(*plan.scores, *plan.keys))
    return [_ranges(sample, rate, plan, grouping) for grouping in plan.groupings]


def _sample(frame: DataFrame) -> tuple[pa.Table, float]:
    """A uniform sample of bounded size, and its rate, without a count of the rows."""
    most = MOST_SAMPLED_VALUES // len(frame.columns)
    drawn = frame.withColumn("draw", F.rand(0)).where(F.col("draw") < SAMPLE_RATE)
    sample = drawn.orderBy("draw").limit(most).toArrow()
    return sample, SAMPLE_RATE if len(sample) < most else sample["draw"][-1].as_py()


def _ranges(sample: pa.Table, rate: float, plan: Plan, grouping: tuple[str, ...]) -> Ranges:
    parts = [len(ranking.parts) for ranking in plan.rankings]
    per_range = rate * np.clip(len(sample) / rate * sum(parts) / RANGES_WANTED, FEWEST_PER_RANGE, MOST_PER_RANGE)
    keys, codes = groups_of(sample, grouping)
    codes = np.zeros(len(sample), np.intp) if codes is None else codes
    sizes = np.bincount(codes, minlength=len(keys))
    is_large = sizes * max(parts) > per_range / 8
    shared = max(1, math.ceil(sizes[~is_large].sum() * sum(parts) / per_range))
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
