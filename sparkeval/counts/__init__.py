"""The distributed engine: scored rows to exact threshold counts, for any number of series in one scan."""

from sparkeval.counts.engine import Counted, Keep, count
from sparkeval.counts.plan import Key, Plan, Ranking, Series
from sparkeval.counts.runs import Run
from sparkeval.counts.tally import Tally

__all__ = ["Counted", "Keep", "Key", "Plan", "Ranking", "Run", "Series", "Tally", "count"]
