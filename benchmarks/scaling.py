"""Ten times the rows in a 2 GB heap: the time and the largest Python worker."""

import threading
from contextlib import suppress

import numpy as np
import psutil
import pyarrow.parquet as pq

import sparkeval
from benchmarks import data
from benchmarks.timing import Line, once, warm

ROWS = 200_000_000


def watched(work):
    """The timed work, and what it used."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.2):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    peak.append(child.memory_info().rss if child.name().startswith("python") else 0)

    threading.Thread(target=watch).start()
    try:
        timed = once(work)
    finally:
        done.set()
    return timed, f"worker {max(peak) / 1e6:,.0f} MB"


def area(path, filters=None):
    """The Mann-Whitney statistic, in integers."""
    rows = pq.read_table(path, columns=["y", "s"], filters=filters)
    y, scores = rows["y"].to_numpy() == 1, rows["s"].to_numpy()
    positive, negative = np.sort(scores[y]), np.sort(scores[~y])
    doubled = sum(int(negative.searchsorted(positive, side).sum()) for side in ("left", "right"))
    return doubled / (2 * len(positive) * len(negative))


def tenfold(spark):
    tenth, whole = data.table(data.skewed, ROWS // 10), data.table(data.skewed, ROWS)
    cases = {"distinct scores": ("s", None), "one score": ("constant", None), "one slice of 99%": ("s", "skewed")}
    for name, (score, by) in cases.items():

        def evaluating(path, score=score, by=by):
            return lambda: sparkeval.evaluate(path, "y", score, by=by)

        base, (large, used) = warm(evaluating(tenth)), watched(evaluating(whole))
        if by:
            found = large.answer.to_pandas("slice_metrics").query("metric == 'roc_auc' and slice == '0'")["value"]
            assert abs(found.item() - area(whole, [(by, "==", 0)])) < 1e-12
        else:
            assert abs(large.answer.value("roc_auc") - (area(whole) if score == "s" else 0.5)) < 1e-12
        yield Line(f"200M rows, {name} ({used})", large.seconds, "20M of the same", base.seconds, 1 / 11)


CASES = [tenfold]
