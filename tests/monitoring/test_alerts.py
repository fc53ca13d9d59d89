"""On a steady stream few windows have an alert, whatever their size and their number of features."""

import numpy as np
import pytest

from sparkeval.monitoring.bins import Binning
from sparkeval.monitoring.comparing import _Comparer

NUMBER = Binning("number", "number", edges=list(map(float, range(50))))
CATEGORY = Binning("category", "category", levels=list(map(str, range(300))))
# A number with ties and missing values, and a category with a long tail.
SHARES = {"number": np.r_[np.tile([1.0, 0.2], 50), 1, 4], "category": np.r_[1 / np.arange(1, 301) ** 1.5, 1e-4, 0.01]}


def share_with_alerts(features, rows, reference_rows, windows, changed=SHARES):
    random, binnings = np.random.default_rng(0), [NUMBER, *([NUMBER, NUMBER, CATEGORY] * features)[:features]]

    def counts(size, shares):
        return [1.0 * random.multinomial(size, shares[each.name] / shares[each.name].sum()) for each in binnings]

    def has_alerts():
        comparer = _Comparer(binnings, counts(reference_rows, SHARES), np.empty(0), 0, flagged_from=71)
        return bool(comparer(counts(rows, changed)).alerts)

    return np.mean([has_alerts() for _ in range(windows)])


@pytest.mark.parametrize(("features", "windows"), [(5, 400), pytest.param(200, 60, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("rows", "reference_rows"), [(200, 800), (1_000_000, 800), (1_000_000, 4_000_000)])
def test_at_most_5_percent_of_steady_windows_have_an_alert(features, windows, rows, reference_rows):
    assert share_with_alerts(features, rows, reference_rows, windows) <= 0.05


def test_a_change_must_be_large_as_well_as_real():
    def tilted(by):
        return SHARES | {"number": SHARES["number"] * np.r_[np.exp(by * np.linspace(-1, 1, 101)), 1]}

    assert share_with_alerts(5, 1_000_000, 1_000_000, 10, tilted(0.1)) == 0
    assert share_with_alerts(5, 200, 5_000, 50, tilted(1)) > 0.95


def test_a_flag_that_was_nearly_always_1_is_seen_to_flip():
    flag = Binning("flag", "flag", edges=[0.0, 1.0])
    comparer = _Comparer([flag], [np.array([0.0, 50, 0, 950, 0, 0])], np.empty(0), 0, None)
    ((_, message),) = comparer([np.array([0.0, 200, 0, 0, 0, 0])]).alerts
    assert message.endswith("it is above 0 in 0% of the rows, against 95% in the reference.")
