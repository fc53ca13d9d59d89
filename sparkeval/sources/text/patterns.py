"""Count the patterns that a column's cells match. The counts of a file's parts can be added together."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from sparkeval.sources.options import ReadOptions
from sparkeval.sources.text import dates, numbers

MISSING_WORDS = ("?", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "(null)", "\\N")
# In a text column these can be real values: `None` may mean no insurance, and `NA` North America.
MISSING_AMONG_NUMBERS = (
    *("NA", "na", "n.a.", "N.A.", "None", "none", "Null", "nil", "missing", "-", "--", "\u2013", "\u2014", "."),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
MOST_EXAMPLES = 5
TWO_CAPITALS = "^[A-Z][A-Z]$"

_VALUE_PATTERNS = numbers.PATTERNS | {"boolean": "^(?i:true|false)$", "date": dates.PATTERN}
_PATTERNS = _VALUE_PATTERNS | {"capitals": TWO_CAPITALS}


@dataclass
class CellPatterns:
    """The number of cells that match each pattern, with a few `examples`, and the number of each `missing` word.

    `timed` says whether any date has a time, and `in_date_format` whether every cell follows the user's date format.
    """

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)
    missing: Counter[str] = field(default_factory=Counter)
    units: set[str] = field(default_factory=set)
    timed: bool = False
    in_date_format: bool = True

    def add(self, other: CellPatterns) -> None:
        for pattern, count in other.counts.items():
            self.note(pattern, count, other.examples[pattern])
        self.missing += other.missing
        self.units |= other.units
        self.timed |= other.timed
        self.in_date_format &= other.in_date_format

    def note(self, pattern: str, count: int, examples: list[str]) -> None:
        self.counts[pattern] += count
        self.examples[pattern] = list(dict.fromkeys(self.examples.get(pattern, []) + examples))[:MOST_EXAMPLES]


def missing_words(options: ReadOptions) -> pa.Array:
    """Every word that may mean a missing value."""
    return pa.array(MISSING_WORDS + MISSING_AMONG_NUMBERS if options.missing is None else options.missing, pa.string())


def patterns_of(cells: pa.Array, options: ReadOptions) -> CellPatterns:
    found = CellPatterns()
    absent, cells = _split(cells, pc.is_in(cells, missing_words(options)))
    found.missing.update({each["values"]: each["counts"] for each in absent.value_counts().to_pylist()})
    cells = numbers.half_width(cells.drop_null())
    found.in_date_format = bool(options.date_format and dates.in_format(cells, options.date_format) is not None)
    for pattern, regex in _PATTERNS.items():
        if not len(cells):
            break
        matching, cells = _split(cells, pc.match_substring_regex(cells, regex))
        if pattern == "date":
            _note_dates(found, matching)
        elif len(matching):
            _note(found, pattern, matching)
            if pattern in numbers.PATTERNS:
                marked = matching.filter(pc.match_substring_regex(matching, numbers.UNIT))
                found.units.update(unit for unit in numbers.UNITS if pc.any(pc.match_substring(marked, unit)).as_py())
    _note(found, "word", cells)
    return found


def is_value(cells: pa.Array) -> pa.Array:
    """Whether each cell is a number, a date, true or false."""
    return pc.match_substring_regex(numbers.half_width(cells), "|".join(_VALUE_PATTERNS.values()))


def _note_dates(found: CellPatterns, cells: pa.Array) -> None:
    found.timed = bool(pc.any(pc.match_substring(cells, ":")).as_py())
    patterns = dates.patterns(cells).fill_null("word")
    for pattern in patterns.unique().to_pylist():
        _note(found, pattern, cells.filter(pc.equal(patterns, pattern)))


def _note(found: CellPatterns, pattern: str, cells: pa.Array) -> None:
    if len(cells):
        found.note(pattern, len(cells), cells[:100].unique()[:MOST_EXAMPLES].to_pylist())


def _split(cells: pa.Array, chosen: pa.Array) -> tuple[pa.Array, pa.Array]:
    return cells.filter(chosen), cells.filter(pc.invert(chosen))
