"""From rows of cells to a typed table: survey every row, settle the types, convert.

The driver does this for a workbook or a small file, and each Spark task does the same for its part of a large one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkeval.errors import InputError, listed
from sparkeval.lake.options import ReadOptions
from sparkeval.lake.reading.heading import Heading, extent, spelt, tidy
from sparkeval.lake.reading.readings import Reading, settle
from sparkeval.lake.reading.shapes import Shapes, shapes_of

ROWS = pa.list_(pa.string())
TOTALS = r"^(?i:(grand )?totals?|sum):?$"
ODDITIES = {
    "empty": "Skipped empty rows: {count:,}.",
    "header": "Skipped rows that repeat the header: {count:,}.",
    "short": "Rows that end early: {count:,}, such as {example!r}. Their last columns are missing values.",
    "totals": "Kept rows that look like totals: {count:,}, such as {example!r}. If they are no data, use --where.",
}


@dataclass(frozen=True)
class Part:
    """Consecutive rows of a file, in batches of type ROWS. `partition` holds the columns that its folders name."""

    file: str
    is_start: bool
    batches: Iterable[pa.Array]
    partition: dict[str, str | None] = field(default_factory=dict)


@dataclass
class Survey:
    """What some rows hold. Surveys of parts add up to the survey of the whole."""

    rows: int = 0
    columns: dict[str, Shapes] = field(default_factory=dict)
    oddities: Shapes = field(default_factory=Shapes)

    def add(self, other: "Survey") -> None:
        self.rows += other.rows
        self.oddities.add(other.oddities)
        for name, shapes in other.columns.items():
            self.columns.setdefault(name, Shapes()).add(shapes)

    def look_at(self, cells: pa.RecordBatch, options: ReadOptions) -> None:
        self.add(Survey(len(cells), {name: shapes_of(cells[name], options) for name in cells.schema.names}))


@dataclass(frozen=True)
class Typing:
    """How to read each column that is kept, and what the user should know of it."""

    readings: dict[str, Reading]
    notes: list[str]

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: reading.kind for name, reading in self.readings.items()})

    def convert(self, cells: pa.RecordBatch) -> pa.RecordBatch:
        nothing = pa.nulls(len(cells), pa.string())
        columns = dict(zip(cells.schema.names, cells.columns, strict=True))
        converted = [reading.convert(columns.get(name, nothing)) for name, reading in self.readings.items()]
        return pa.record_batch(converted, self.schema)


def typed_table(
    parts: Iterable[Part], heading: Heading, source: str, options: ReadOptions, usual_mark: str | None
) -> tuple[pa.Table, list[str]]:
    """All three steps in one process. Returns the table and the notes."""
    survey = Survey()
    batches = [cells for part in parts for cells in columns_of(part, heading, survey.oddities)]
    for cells in batches:
        survey.look_at(cells, options)
    typing = typing_of(survey, heading, source, options, usual_mark)
    return pa.Table.from_batches(map(typing.convert, batches), typing.schema), typing.notes


def typing_of(survey: Survey, heading: Heading, source: str, options: ReadOptions, usual_mark: str | None) -> Typing:
    if not survey.rows:
        raise InputError(f"{source} has no rows below its header ({spelt(heading.header or [])}).")
    kept = {
        name: shapes
        for name, shapes in survey.columns.items()
        if shapes.counts or shapes.missing or name not in heading.unnamed
    }
    readings = settle(kept, options, usual_mark)
    notes = list(heading.notes)
    for oddity, count in survey.oddities.counts.items():
        notes.append(ODDITIES[oddity].format(count=count, example=survey.oddities.examples[oddity][0]))
    if missing := sum((reading.missing for reading in readings.values()), Counter[str]()):
        where = listed(name for name, reading in readings.items() if reading.missing)
        notes.append(f"Read {listed(missing)} as missing in {missing.total():,} of the cells of {where}.")
    return Typing(readings, notes + [reading.note for reading in readings.values() if reading.note])


def columns_of(part: Part, heading: Heading, oddities: Shapes) -> Iterator[pa.RecordBatch]:
    """The part's data as text columns, trimmed, with null for an empty cell. Unusual rows are counted in `oddities`."""
    above = heading.above if part.is_start else 0
    for rows in part.batches:
        if 0 < above <= len(rows) and heading.header:
            _require_header(tidy(rows[above - 1].as_py()), heading.header, part.file)
        rows, above = rows[above:], max(above - len(rows), 0)
        if len(rows):
            columns = dict(zip(heading.names, _columns(rows, heading, part.file, oddities), strict=True))
            count = len(columns[heading.names[0]])
            for name, value in part.partition.items():
                columns.setdefault(name, pa.repeat(pa.scalar(value, pa.string()), count))
            yield pa.record_batch(columns)


def _require_header(found: list[str], header: list[str], file: str) -> None:
    if found[: extent(found)] != header[: extent(header)]:
        raise InputError(
            f"The files' columns differ: {file} has {spelt(found)!r} where the first file has {spelt(header)!r}. "
            "Ingest them one at a time, with --append."
        )


def _columns(rows: pa.Array, heading: Heading, file: str, oddities: Shapes) -> list[pa.Array]:
    def note(oddity: str, which: np.ndarray) -> None:
        if which.any():
            oddities.note(oddity, int(which.sum()), [spelt(rows[int(which.argmax())].as_py())])

    width = len(heading.names)
    cells = _tidy(rows.flatten())
    lengths = np.asarray(rows.value_lengths())
    starts = np.cumsum(lengths) - lengths
    filled_before = np.concatenate([[0], np.cumsum(np.asarray(cells.is_valid()))])
    filled = filled_before[starts + lengths] - filled_before[starts]
    if (long := filled > filled_before[starts + np.minimum(lengths, width)] - filled_before[starts]).any():
        row = tidy(rows[int(long.argmax())].as_py())
        expected = f"the header ({spelt(heading.header)}) has" if heading.header else "most rows have"
        raise InputError(
            f"A row of {file} has {extent(row):,} cells, but {expected} {width:,}: {spelt(row)}. Put quotes around "
            "cells that hold the delimiter, or say how the file is laid out, with --delimiter, --skip or --columns."
        )
    columns = [cells.take(pa.array(starts + index, mask=lengths <= index)) for index in range(width)]
    repeats = np.full(len(rows), heading.header is not None and width > 1)
    for column, name in zip(columns, heading.header or [], strict=False):
        if repeats.any():
            repeats &= np.asarray(pc.equal(column.fill_null(""), name))
    # A blank line is no row, unless it is how a table of one column writes a missing value.
    note("empty", (filled == 0) & ((lengths > 1) | (width == 1)))
    note("header", repeats)
    note("short", (filled > 0) & (lengths < (extent(heading.header or []) or width)))
    note("totals", np.asarray(pc.match_substring_regex(columns[0], TOTALS).fill_null(False)))
    kept = (filled > 0) & ~repeats
    return columns if kept.all() else [column.filter(kept) for column in columns]


def _tidy(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    accented = pc.invert(pc.string_is_ascii(cells))
    if pc.any(accented).as_py():
        written = cells.filter(accented).dictionary_encode()
        composed = pa.array(tidy(written.dictionary.to_pylist())).take(written.indices)
        cells = pc.replace_with_mask(cells, accented, composed)
    return pc.if_else(pc.equal(cells, ""), None, cells)
