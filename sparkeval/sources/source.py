"""The input and the output of every format's reader: a `Location` and a `Source`."""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sparkeval import storage
from sparkeval.credentials import without_secrets
from sparkeval.errors import InputError
from sparkeval.sources import partitions
from sparkeval.sources.options import ReadOptions
from sparkeval.spark import compiler
from sparkeval.spark.session import spark_session

MOST_FILES_MEASURED = 100


@dataclass(frozen=True)
class Location:
    """What a source's name resolves to. `format` is one of FORMATS, or `catalog`.

    `folder` is the Delta table's folder, or the one that contains `files`. `whole_folder` says that it contains no
    other data files. `version` or `timestamp` selects a version of a Delta table.
    """

    name: str
    format: str
    folder: str = ""
    files: list[str] = field(default_factory=list)
    whole_folder: bool = False
    notes: list[str] = field(default_factory=list)
    lake: str = ""
    version: int | None = None
    timestamp: str | datetime | None = None

    def spark(self) -> SparkSession:
        """The session to read in. A reader asks for it last, so that bad input is refused before Spark starts."""
        compiler.suit_input(self._size)
        return spark_session(self.lake, self.folder)

    def _size(self) -> float:
        """The bytes in its files, or infinity if finding that out would itself take long."""
        if not self.folder or not storage.is_local(self.folder) or len(self.files) > MOST_FILES_MEASURED:
            return math.inf
        paths = map(Path, self.files) if self.files else Path(self.folder).rglob("*")
        sizes = [path.stat().st_size for path in islice(paths, MOST_FILES_MEASURED + 1) if path.exists()]
        return sum(sizes) if 0 < len(sizes) <= MOST_FILES_MEASURED else math.inf

    def refuse_history(self) -> None:
        if self.version is not None or self.timestamp is not None:
            raise InputError(
                f"{self.name} is not a Delta table, so it has no earlier versions. Leave out the version or time."
            )

    def partition(self, file: str) -> dict[str, str | None]:
        """The columns that a file's `name=value` folders stand for."""
        return partitions.named_by(file.removeprefix(self.folder))

    def text_partitions(self) -> list[str]:
        """The partition columns that must stay text, because any other type would change a value."""
        return partitions.only_text(map(self.partition, self.files))

    def keeping_partitions(self, options: ReadOptions, columns: list[str]) -> ReadOptions:
        """The options with `text_partitions` added to `text`, except those that are among the files' `columns`."""
        kept = [name for name in self.text_partitions() if name not in columns]
        return replace(options, text=[*(options.text or ()), *kept])


@dataclass(frozen=True)
class Source:
    """Rows, with notes on what was skipped or assumed. `name` is None if the rows were given as a frame.

    `version` is the Delta version that was read. `rows` is the row count, if reading happened to compute it.
    """

    frame: DataFrame
    notes: list[str] = field(default_factory=list)
    rows: int | None = None
    version: int | None = None
    name: str | None = None


def first_bytes(file: str, most: int) -> bytes:
    """Up to `most` bytes, decompressed if the file is gzipped. Raises InputError if it is damaged or unreadable."""
    open_file = storage.opener(file)
    try:
        with pa.input_stream(open_file(file), compression="gzip" if file.lower().endswith(".gz") else None) as stream:
            return bytes(stream.read(most))
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {file}: {without_secrets(str(error).rpartition('Detail: ')[2])}") from error


def unreadable(file: str, format: str) -> InputError:
    return InputError(f"{file} is damaged or is not {format}. Say what it is with --input-format.")
