"""Ways to say how a file is written, for when its contents leave a doubt."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sparkeval.errors import InputError, unknown

FORMATS = ("csv", "json", "parquet", "orc", "delta", "xlsx")


def _option(meaning: str) -> Any:
    return field(default=None, metadata={"help": meaning})


@dataclass(frozen=True)
class ReadOptions:
    """Each option left as None is worked out from the file. Raises InputError for a value that cannot be meant."""

    format: str | None = _option("csv, json, parquet, orc, delta or xlsx, where the file's name does not say")
    header: bool | None = _option("whether the table's first row holds the column names")
    columns: Sequence[str] | None = _option("a name for every column, in order")
    skip: int | None = _option("how many rows lie above the table")
    sheet: str | None = _option("the workbook's sheet to read (default: the first that has cells)")
    delimiter: str | None = _option("the character between cells; also 'tab', or 'space' for runs of spaces")
    encoding: str | None = _option("the text's encoding, such as cp1250")
    decimal: str | None = _option("the decimal mark: '.' or ','")
    date_format: str | None = _option("how dates are written, in strptime's codes")
    missing: Sequence[str] | None = _option("the words that mean a missing value, in place of the usual ones")
    text: Sequence[str] | None = _option("columns to keep as text, whatever they hold")

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise unknown("format", str(self.format), FORMATS)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.delimiter is not None and (len(self.separator or "") != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"The delimiter is one character, 'tab' or 'space', not {self.delimiter!r}.")
        if self.skip is not None and self.skip < 0:
            raise InputError(f"skip is a number of rows, so it cannot be {self.skip}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"There is no encoding {self.encoding!r}. Try utf-8, utf-16 or cp1252.") from None

    @property
    def separator(self) -> str | None:
        return {"tab": "\t", "\\t": "\t", "space": " "}.get(self.delimiter or "", self.delimiter)
