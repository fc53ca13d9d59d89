"""Rows on stdout: a table for people, CSV or JSON for programs."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal

from rich import box
from rich.console import Console
from rich.table import Table

from sparkeval.cli.terminal import plain

Row = Sequence[object]

# A spreadsheet runs a cell that starts like this, unless it is a number.
FORMULA = re.compile(r"(?![-+]?[\d.]+(?:[eE][-+]?\d+)?\Z)[-+=@\t\r]")


def console() -> Console:
    """Output that goes to a file or a pipe is never folded."""
    return Console(highlight=False, width=None if sys.stdout.isatty() else 10_000)


def print_rows(columns: Sequence[str], rows: Iterable[Row], form: str) -> None:
    values = [[_plain(value) for value in row] for row in rows]
    if form == "json":
        keys = [name if name not in columns[:at] else f"{name}_{at + 1}" for at, name in enumerate(columns)]
        print(json.dumps([dict(zip(keys, row, strict=True)) for row in values], ensure_ascii=False), flush=True)
    elif form == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(_csv_cell, row) for row in [columns, *values])
    else:
        numeric = [all(isinstance(row[at], int | float | None) for row in values) for at in range(len(columns))]
        print_table(columns, [[_table_cell(value) for value in row] for row in values], numeric)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[bool] = ()) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for at, name in enumerate(columns):
        table.add_column(plain(name), justify="right" if right and right[at] else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console().print(table)


def _plain(value: object) -> object:
    """The value in JSON's types. JSON has no NaN or infinity, so the first is null and the second is text."""
    match value:
        case float() | Decimal():
            return None if math.isnan(value) else float(value) if math.isfinite(value) else f"{Decimal(value)}"
        case None | bool() | int() | str():
            return value
        case dict():
            return {str(key): _plain(part) for key, part in value.items()}
        case list() | tuple():
            return [_plain(part) for part in value]
        case date():
            return value.isoformat()
        case bytes():
            return value.hex()
    return str(value)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _csv_cell(value: object) -> str:
    text = "" if value is None else _text(value)
    return "'" + text if FORMULA.match(text) else text


def _table_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    return "NULL" if value is None else _text(value)
