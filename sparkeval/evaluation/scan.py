"""Run the engine for one request: plan the scan, summarise each model's counts, and validate the rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame, functions as F
from pyspark.sql.types import StructType

from sparkeval.counts.engine import Counted, EffectsOf, count
from sparkeval.counts.plan import CountPlan
from sparkeval.counts.tally import Tally
from sparkeval.errors import InputError
from sparkeval.evaluation.bands import Bands, banded, bands_of
from sparkeval.evaluation.request import Request
from sparkeval.evaluation.summaries import Summariser, Summary
from sparkeval.evaluation.tasks.base import Assessor
from sparkeval.evaluation.thresholds import ThresholdSearch

# Indexes of the groupings: all rows, then the folds if there are any. The slicings follow.
ALL_ROWS, FOLDS = 0, 1
MOST_SLICES = 250_000
MOST_SERIES = 2_000_000


class Summaries(NamedTuple):
    """One job's results. `of[model name, grouping]` has a summary for each of the model's rankings.

    `returned` takes any effects back to the kept chunks.
    """

    of: dict[tuple[str, int], list[Summary]]
    class_names: list[str]
    tally: Tally
    slices: int
    returned: DataFrame | None


def most_slices(rankings: int) -> int:
    """The limit on slices. A binary model has one ranking, and a multiclass model has one per class plus two."""
    return min(MOST_SLICES, MOST_SERIES // rankings)


def assessors(request: Request, schema: StructType | None = None, *, usual: bool = True) -> list[Assessor]:
    """An assessor for each of the request's models. The `schema` shows which scores are single precision."""
    models: list[Assessor] = []
    for scorer in request.scorers:
        is_single = schema is not None and "float" in schema[scorer.column].dataType.simpleString()
        epsilon = float(np.finfo(np.float32 if is_single else np.float64).eps)
        first = models[-1].first + len(models[-1].rankings()) if models else 0
        fields = {"epsilon": epsilon, "first": first, "paired": request.paired, "grouped": bool(request.group)}
        models.append(request.task.assessor(request, usual, **scorer._asdict(), **fields))
    return models


@contextmanager
def scanned(frame: DataFrame, request: Request, needs_spark: str | None, models: Sequence[Assessor]) -> Iterator[Scan]:
    """Cut the frame into pieces for the request. `needs_spark` is passed to `count`."""
    label, slices = request.labels.column, request.slices
    groupings = [(), *([(request.fold,)] if request.fold else [])]
    groupings += [tuple(slices.columns[name] for name in slicing) for slicing in slices.counted]
    rankings = tuple(ranking for model in models for ranking in model.rankings())
    plan = CountPlan(label, request.labels.held, rankings, tuple(groupings), request.weight, MOST_SLICES)
    bands = bands_of(frame, slices.searched, needs_spark) if slices.searched else []
    if request.group or request.paired or bands:
        kept = plan.scores if request.group else [model.decider.column for model in models]
        plan = replace(plan, kept=tuple(kept), entity=request.group, banded=partial(banded, bands) if bands else None)
    others = [*filter(None, [request.group]), *(each.column for each in slices.searched)]
    columns = {name: F.col(name) for name in (label, *plan.keys, *others)}
    columns |= {request.weight: F.col(request.weight).cast("double")} if request.weight else {}
    for model in models:
        columns |= model.columns(F.col(label))
    frame = frame.select(*(values.alias(name) for name, values in columns.items()))
    reused = bool(request.search or slices.counted)
    with count(frame, plan, reused=reused, needs_spark=needs_spark) as counted, np.errstate(all="ignore"):
        yield Scan(counted, request, bands)


@dataclass(frozen=True)
class Scan:
    """A request's rows, cut into pieces. Each job on them raises InputError if the rows are invalid."""

    counted: Counted
    request: Request
    bands: Sequence[Bands]

    @property
    def slicings(self) -> dict[int, tuple[str, ...]]:
        """Each slicing, by the index of its grouping."""
        return dict(enumerate(self.request.slices.counted, start=(FOLDS if self.request.fold else ALL_ROWS) + 1))

    def with_thresholds(self, models: Sequence[Assessor], search: ThresholdSearch) -> list[Assessor]:
        """Run one job that tries every distinct score as a threshold, and return the models with their best ones."""
        candidates, tally, _ = self.counted.summarise([ALL_ROWS], search)
        self._validate(tally)
        by_ranking = defaultdict(list)
        for series, candidate in candidates:
            by_ranking[series.ranking].append(candidate)
        return [model.with_searched_threshold(search, by_ranking[model.first]) for model in models]

    def summaries(self, models: Sequence[Assessor], wanted: Mapping[int, Sequence[Sequence[Summariser]]]) -> Summaries:
        """Run one job. `wanted` maps each grouping to compute to a list of summarisers for each model."""
        summarisers = {
            (ranking, grouping): summariser
            for grouping, by_model in wanted.items()
            for ranking, summariser in enumerate(chain.from_iterable(by_model))
        }
        effects: EffectsOf | None = None
        if any(summariser.returning for summariser in summarisers.values()):
            effects = lambda series, counts: summarisers[series[:2]].effects(counts)  # noqa: E731
        found, tally, returned = self.counted.summarise(
            wanted, lambda series, counts: summarisers[series[:2]](counts), effects
        )
        class_names, slices = self._validate(tally)
        partials = defaultdict(list)
        for (ranking, grouping, key), own in found:
            partials[ranking, grouping].append((key, own))
        joined = {pair: summarisers[pair].join(ranges) for pair, ranges in partials.items()}
        by_model = {
            (model.name, grouping): [joined[model.first + offset, grouping] for offset in range(len(model.rankings()))]
            for grouping in wanted
            for model in models
        }
        return Summaries(by_model, class_names, tally, slices, returned)

    def _validate(self, tally: Tally) -> tuple[list[str], int]:
        """Validate what the scan saw. Return the class names and the approximate number of slices."""
        request = self.request
        if tally.faults and not request.drop_missing:
            faults = "; ".join(self._describe_fault(column, rows) for column, rows in tally.faults.items())
            raise InputError(f"{faults}. Fix those rows, or ask for drop_missing to leave them out and count them.")
        if not tally.rows:
            dropped = f": all {tally.dropped:,} have a missing label, score or weight" if tally.dropped else ""
            raise InputError(f"There are no rows to evaluate{dropped}. Check the source and its filter.")
        names = request.task.class_names(request.labels, tally.labels, self._shown(request.labels.column))
        slices, most = sum(map(tally.groups, self.slicings)), most_slices(len(self.counted.plan.rankings))
        # The number of slices is an estimate, so the limit has a margin.
        if tally.overflowing or slices > 1.1 * most:
            raise request.slices.too_many(most)
        return names, slices

    def _shown(self, column: str) -> str:
        return self.request.shown_as.get(column, column)

    def _describe_fault(self, column: str, rows: int) -> str:
        what = "missing, negative or infinite" if column == self.request.weight else "NULL or NaN"
        return f"Column {self._shown(column)!r} is {what} in {rows:,} row{'s' * (rows > 1)}"
