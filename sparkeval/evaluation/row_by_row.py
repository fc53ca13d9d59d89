"""The work that goes back to the rows once the metrics are known: groups, paired tests and weak spots."""

from collections.abc import Sequence
from itertools import islice

import pandas as pd

from sparkeval.counts.influences import influence_sums
from sparkeval.evaluation.comparisons import comparison_rows
from sparkeval.evaluation.discovery import Spot, confirmed_rows, on_other_half, searched_spots
from sparkeval.evaluation.scan import ALL_ROWS, Scan, Summaries
from sparkeval.evaluation.summaries import Summary
from sparkeval.evaluation.tasks.base import Assessor
from sparkeval.progress import log

type ByModel = dict[tuple[str, int], list[Summary]]


def row_by_row(
    scan: Scan, models: Sequence[Assessor], whole: Summaries, sliced: Summaries
) -> tuple[ByModel, list[tuple[str, pd.DataFrame]]]:
    """Both jobs' summaries, with their sums within groups, and the rows of `comparisons` and `found_slices`.

    Apart from the search for weak spots, this is one job on the kept chunks.
    """
    request, by_name = scan.request, {model.name: model for model in models}
    summaries = {pair: list(each) for pair, each in (whole.of | sliced.of).items()}
    in_groups = {
        (name, grouping, offset): influenced
        for (name, grouping), own in summaries.items()
        if request.group and not (grouping == ALL_ROWS and request.why_no_interval)
        for offset, influenced in by_name[name].influenced(own, grouping).items()
    }
    pairings = {
        model.name: model.pairing(whole.of[model.name, ALL_ROWS], by_name[base], whole.of[base, ALL_ROWS])
        for model in models
        if (base := request.baseline) and base != model.name
    }
    spots = _spots(scan, models, whole)
    wanted = [*in_groups.values(), *(pairing.influenced for pairing in pairings.values())]
    wanted += [
        on_other_half(by_name[name].decider, spot) for name, own in spots.items() for spot in (*own, frozenset())
    ]
    if not wanted:
        return summaries, []
    returned = [whole.returned] if sliced is whole else [whole.returned, sliced.returned]
    sums, tables = iter(influence_sums(scan.counted, wanted, returned, whole.tally.rows)), []
    for name, grouping, offset in in_groups:
        summaries[name, grouping][offset] = summaries[name, grouping][offset]._replace(grouped=next(sums))
    if tests := {name: pairing.tests(next(sums)) for name, pairing in pairings.items()}:
        tables.append(("comparisons", comparison_rows(tests, str(request.baseline))))
    for name, own in spots.items():
        confirmed = confirmed_rows(scan.bands, own, list(islice(sums, len(own))), next(sums))
        tables.append(("found_slices", confirmed.assign(model=name)))
    return summaries, tables


def _spots(scan: Scan, models: Sequence[Assessor], whole: Summaries) -> dict[str, list[Spot]]:
    """The conditions to confirm, for each model that has any."""
    if not scan.bands:
        return {}
    for model in (model for model in models if not model.decides):
        log.warning("%s has no threshold, so it makes no mistakes for discover to search among.", model.name)
    deciders = {model.name: model.decider for model in models if model.decides}
    totals = whole.of[models[0].name, ALL_ROWS][0].totals(None)
    row_weight = float(totals.squares.total[0] / totals.counts.total[0])
    found = searched_spots(scan.counted, scan.bands, list(deciders.values()), row_weight) if deciders else []
    return {name: own for name, own in zip(deciders, found, strict=True) if own}
