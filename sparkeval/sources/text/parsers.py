"""Infer each column's type from all of its cells, and convert the cells. Ambiguous values raise InputError."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from sparkeval.errors import InputError, listed
from sparkeval.sources.options import ModelOptions, ReadOptions
from sparkeval.sources.text import dates, numbers
from sparkeval.sources.text.patterns import MISSING_WORDS, TWO_CAPITALS, CellPatterns

DATE_ORDERS = {dates.DAY_FIRST, dates.MONTH_FIRST}
DATE_PATTERNS = DATE_ORDERS | {dates.PLAIN, dates.EITHER_ORDER}
NUMBER_PATTERNS = set(numbers.PATTERNS) - {"007"}


@dataclass(frozen=True)
class ColumnParser:
    """How to read a column. `style` is a number's decimal mark, or a date's order or format."""

    kind: pa.DataType
    missing: Counter[str]
    style: str = ""
    note: str | None = None

    def convert(self, cells: pa.Array) -> pa.Array:
        if self.missing:
            cells = pc.if_else(pc.is_in(cells, pa.array(list(self.missing))), None, cells)
        if self.kind != pa.string():
            cells = numbers.half_width(cells)
        if self.style in numbers.ONLY_WITH:
            return numbers.to_numbers(cells, self.kind, self.style)
        if self.style in DATE_ORDERS:
            return dates.to_dates(cells, self.kind, self.style)
        return (dates.in_format(cells, self.style) if self.style else cells).cast(self.kind)  # type: ignore[union-attr]


def column_parsers(columns: dict[str, CellPatterns], options: ReadOptions, usual_mark: str) -> dict[str, ColumnParser]:
    """A parser for each column. One whose decimal mark or date order is ambiguous takes it from the other columns.

    `usual_mark` is the decimal mark that usually goes with the file's delimiter.
    """
    known = options.categories if isinstance(options, ModelOptions) else {}
    as_text = options.text or ()
    typed = [each for name, each in columns.items() if name not in as_text and name.casefold() not in known]
    numeric = [patterns for patterns in typed if set(patterns.counts) <= NUMBER_PATTERNS]
    proven_marks = {mark for patterns in numeric for mark in _marks(patterns, proven=True)}
    dated = [patterns for patterns in typed if set(patterns.counts) <= DATE_PATTERNS]

    def parser(name: str, patterns: CellPatterns) -> ColumnParser:
        seen = set(patterns.counts)
        if name in as_text:
            return ColumnParser(pa.string(), Counter())
        if (values := known.get(name.casefold())) is not None:
            has_codes = any(re.match(TWO_CAPITALS, value) for value in values)
            return ColumnParser(pa.string(), _missing_among_words(patterns, options, has_codes, values))
        if seen and patterns.in_date_format:
            date_format = options.date_format or ""
            timed = any(code in date_format for code in ("%H", "%I", "%X", "%c"))
            return ColumnParser(dates.TIMESTAMP if timed else pa.date32(), patterns.missing, date_format)
        if seen == {"boolean"}:
            return ColumnParser(pa.bool_(), patterns.missing)
        if seen and seen <= DATE_PATTERNS and not seen >= DATE_ORDERS:
            return _dates(name, patterns, options, dated)
        if seen and seen <= NUMBER_PATTERNS and len(_marks(patterns)) < 2 and len(patterns.units) < 2:
            return _numbers(name, patterns, options, proven_marks, usual_mark)
        return _text(name, patterns, options)

    return {name: parser(name, patterns) for name, patterns in columns.items()}


def _marks(patterns: CellPatterns, proven: bool = False) -> set[str]:
    """The decimal marks that the column's cells need. `1,2` proves nothing, since it may be a list."""
    seen = set(patterns.counts) - ({"1,2"} if proven else set())
    return {mark for mark, telling in numbers.ONLY_WITH.items() if telling & seen}


def _numbers(name: str, patterns: CellPatterns, options: ReadOptions, proven: set[str], usual: str) -> ColumnParser:
    seen = set(patterns.counts)
    file_marks = {options.decimal} if options.decimal else proven or {usual}
    if "1,2" in seen and not _marks(patterns, proven=True) and file_marks != {","}:
        example = patterns.examples["1,2"][0]
        doubt = f"Kept {name!r} as text, since {example} may be a list. If it is a number, give --decimal ,"
        return replace(_text(name, patterns, options), note=None if options.decimal else doubt)
    marks = {options.decimal} if options.decimal else _marks(patterns) or _inferred_mark(seen, proven, usual)
    ambiguous = [patterns.examples[pattern][0] for pattern in sorted(seen & numbers.EITHER_MARK)]
    if ambiguous and len(marks) != 1:
        raise InputError(
            f"The column {name!r} holds {ambiguous[0]}, which may be a fraction or a number of thousands. "
            "Name the decimal mark with --decimal . or --decimal , or keep the column as it is with --text."
        )
    mark = min(marks) if len(marks) == 1 else "."
    if not seen <= numbers.readable_with(mark):
        other = patterns.examples[min(seen - numbers.readable_with(mark))][0]
        raise InputError(f"The decimal mark cannot be {mark!r}: the column {name!r} holds {other}. Check --decimal.")
    fractional = bool(seen & numbers.FRACTIONS[mark]) or "%" in patterns.units
    if "long" in seen and not fractional:
        return _text(name, patterns, options)
    note = None
    if "%" in patterns.units:
        note = f"Read {name!r} as shares: 5% is 0.05."
    elif patterns.units:
        note = f"Read {name!r} as numbers, without {min(patterns.units)}."
    elif grouped := seen & numbers.EITHER_MARK - numbers.FRACTIONS[mark]:
        example = patterns.examples[min(grouped)][0]
        note = f"Read {example} in {name!r} as thousands, since the decimal mark is {mark!r}."
    return ColumnParser(pa.float64() if fractional else pa.int64(), patterns.missing, mark, note)


def _inferred_mark(seen: set[str], proven: set[str], usual: str) -> set[str]:
    """The mark for 1.234 or 1,234. They are thousands only if the other columns and the delimiter agree on that."""
    written = {pattern[1] for pattern in seen & numbers.EITHER_MARK}
    if written == {usual} == {"."} and proven != {","}:
        return written
    return proven if proven in (written, {usual}) else set()


def _dates(name: str, patterns: CellPatterns, options: ReadOptions, others: list[CellPatterns]) -> ColumnParser:
    given = dates.orders_in(options.date_format or "")
    own = DATE_ORDERS & set(patterns.counts)
    if own and given and own != given:
        example = patterns.examples[min(own)][0]
        raise InputError(
            f"The column {name!r} holds {example}, which does not fit --date-format {options.date_format}."
        )
    # A column that writes its dates in another form probably came from another system, so it is no evidence.
    alike = [other for other in others if _forms(other) == _forms(patterns)]
    orders = own or given or {order for other in alike for order in DATE_ORDERS & set(other.counts)}
    if dates.EITHER_ORDER in patterns.counts and len(orders) != 1:
        example = patterns.examples[dates.EITHER_ORDER][0]
        raise InputError(
            f"The column {name!r} holds {example}, where the day or the month may come first. "
            "Say which with --date-format %d/%m/%Y or --date-format %m/%d/%Y, or keep the column as it is with --text."
        )
    order, note = min(orders or DATE_ORDERS), None
    if dates.EITHER_ORDER in patterns.counts and not own and not given:
        first = "day" if order == dates.DAY_FIRST else "month"
        note = f"Read the dates in {name!r} with the {first} first, as the other dates that are written like them."
    return ColumnParser(dates.TIMESTAMP if patterns.timed else pa.date32(), patterns.missing, order, note)


def _forms(patterns: CellPatterns) -> set[str]:
    ordered = (dates.EITHER_ORDER, *DATE_ORDERS)
    return {dates.form_of(cell) for pattern in ordered for cell in patterns.examples.get(pattern, [])}


def _text(name: str, patterns: CellPatterns, options: ReadOptions) -> ColumnParser:
    missing = _missing_among_words(patterns, options, "capitals" in patterns.counts)
    return ColumnParser(pa.string(), missing, note=_why_text(name, patterns))


def _missing_among_words(
    patterns: CellPatterns, options: ReadOptions, has_codes: bool, known: Collection[str] = ()
) -> Counter[str]:
    usual = {*MISSING_WORDS, *(() if has_codes else ["NA"])}.difference(known)
    words = usual if options.missing is None else options.missing
    return Counter({word: count for word, count in patterns.missing.items() if word in words})


def _why_text(name: str, patterns: CellPatterns) -> str | None:
    """A note on why a column of mostly numbers or dates stays text, or None if there is nothing to explain."""
    seen = set(patterns.counts)
    if "007" in seen and not seen & (numbers.FRACTIONS["."] | numbers.FRACTIONS[","]):
        return None
    if len(patterns.units) > 1 and seen <= NUMBER_PATTERNS:
        return f"Kept {name!r} as text: its numbers are in different units, {listed(sorted(patterns.units))}."
    families = [("numbers", numbers.readable_with(mark)) for mark in numbers.ONLY_WITH]
    families += [("dates", DATE_PATTERNS - {order}) for order in sorted(DATE_ORDERS)]
    what, family = max(families, key=lambda each: sum(patterns.counts[pattern] for pattern in each[1]))
    strays = sum(patterns.counts[pattern] for pattern in seen - family)
    if not strays or 2 * strays > patterns.counts.total():
        return None
    examples = listed(example[:40] for pattern in sorted(seen - family) for example in patterns.examples[pattern])
    return (
        f"Kept {name!r} as text: it holds {what}, but for {strays:,} of its cells ({examples}). "
        "Fix those, or name them with --missing."
    )
