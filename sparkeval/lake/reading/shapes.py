"""What the cells of a column look like, as counts that add up over the parts of a file."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from sparkeval.lake.options import ReadOptions
from sparkeval.lake.reading import dates, numbers

MISSING = ("?", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "(null)", "\\N")
# Among words these are values: no insurance, North America.
MISSING_AMONG_NUMBERS = (
    *("NA", "na", "n.a.", "N.A.", "None", "none", "Null", "nil", "missing", "-", "--", "\u2013", "\u2014", "."),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
MOST_EXAMPLES = 5
CAPITALS = "^[A-Z][A-Z]$"

_PATTERNS = numbers.SHAPES | {"boolean": "^(?i:true|false)$", "date": dates.PATTERN, "capitals": CAPITALS}


@dataclass
class Shapes:
    """Cells by shape, with a few of each, and by the word for a missing value that they hold."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)
    missing: Counter[str] = field(default_factory=Counter)
    units: set[str] = field(default_factory=set)
    timed: bool = False
    in_date_format: bool = True

    def add(self, other: "Shapes") -> None:
        for shape, count in other.counts.items():
            self.note(shape, count, other.examples[shape])
        self.missing += other.missing
        self.units |= other.units
        self.timed |= other.timed
        self.in_date_format &= other.in_date_format

    def note(self, shape: str, count: int, examples: list[str]) -> None:
        self.counts[shape] += count
        self.examples[shape] = list(dict.fromkeys(self.examples.get(shape, []) + examples))[:MOST_EXAMPLES]


def missing_words(options: ReadOptions) -> pa.Array:
    """Every word that may mean a missing value."""
    return pa.array(MISSING + MISSING_AMONG_NUMBERS if options.missing is None else options.missing, pa.string())


def shapes_of(cells: pa.Array, options: ReadOptions) -> Shapes:
    found = Shapes()
    absent, cells = _parted(cells, pc.is_in(cells, missing_words(options)))
    found.missing.update({each["values"]: each["counts"] for each in absent.value_counts().to_pylist()})
    cells = cells.drop_null()
    found.in_date_format = bool(options.date_format) and dates.in_format(cells, options.date_format or "") is not None
    for shape, pattern in _PATTERNS.items():
        if not len(cells):
            break
        matching, cells = _parted(cells, pc.match_substring_regex(cells, pattern))
        if shape == "date":
            _note_dates(found, matching)
        elif len(matching):
            _note(found, shape, matching)
            if shape in numbers.SHAPES:
                marked = matching.filter(pc.match_substring_regex(matching, numbers.UNIT))
                found.units.update(pc.extract_regex(marked, f"(?P<unit>{numbers.UNIT})").field(0).unique().to_pylist())
    _note(found, "word", cells)
    return found


def is_value(cells: pa.Array) -> pa.Array:
    """Whether each cell is a number, a date, true or false."""
    return pc.match_substring_regex(cells, "|".join(_PATTERNS[shape] for shape in _PATTERNS if shape != "capitals"))


def _note_dates(found: Shapes, cells: pa.Array) -> None:
    found.timed = bool(pc.any(pc.match_substring(cells, ":")).as_py())
    shapes = dates.shapes(cells).fill_null("word")
    for shape in shapes.unique().to_pylist():
        _note(found, shape, cells.filter(pc.equal(shapes, shape)))


def _note(found: Shapes, shape: str, cells: pa.Array) -> None:
    if len(cells):
        found.note(shape, len(cells), cells[:100].unique()[:MOST_EXAMPLES].to_pylist())


def _parted(cells: pa.Array, chosen: pa.Array) -> tuple[pa.Array, pa.Array]:
    return cells.filter(chosen), cells.filter(pc.invert(chosen))
