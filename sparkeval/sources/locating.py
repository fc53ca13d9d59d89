"""Resolve a source's name to a dataset, a Delta table, files of one format, or a catalog table. Needs no JVM."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import compress
from pathlib import Path, PurePosixPath

from pyarrow import fs

from sparkeval import storage
from sparkeval.errors import InputError, SparkevalError, listed, unknown
from sparkeval.lake import delta_log
from sparkeval.lake.stores import Stores
from sparkeval.sources import partitions
from sparkeval.sources.formats import format_with
from sparkeval.sources.source import Location
from sparkeval.spark.parallel import in_parallel
from sparkeval.storage import is_hidden

UNSUPPORTED_SUFFIXES = {
    "Unpack it first; of compressed files, only .gz is read": (".zip", ".tar", ".tgz", ".7z", ".bz2", ".xz", ".zst"),
    "Save the table as CSV or Parquet": (
        *(".arff", ".avro", ".feather", ".arrow", ".pkl", ".pickle", ".npy", ".npz", ".h5", ".mat", ".rds", ".rda"),
        *(".sav", ".dta", ".sas7bdat", ".db", ".sqlite", ".xml", ".html", ".pdf", ".docx", ".numbers", ".toml"),
    ),
}
ADVICE_BY_SUFFIX = {suffix: advice for advice, suffixes in UNSUPPORTED_SUFFIXES.items() for suffix in suffixes}
CATALOG_NAME = re.compile(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`)){0,2}")
FILE_THREADS = 16
SLASH = re.compile(r"(?<=[^/])/(?!/)")
WILDCARD = re.compile(r"[*?\[]")


def locate(source: str | Path, lake: Stores, format: str | None) -> Location:
    """Raises InputError if a path has nothing to read. A bare name that matches nothing is taken as a catalog table."""
    location = _locate(str(source), lake, format)
    if location.format == "parquet":
        # Resolve each file, because a symbolic link may point into a Delta table.
        _refuse_parts_of_tables(str(source), {storage.absolute(file).rpartition("/")[0] for file in location.files})
    return location


def _locate(text: str, lake: Stores, format: str | None) -> Location:
    if not text.strip():
        raise InputError("The source is empty. Name a dataset, a file, a folder or a catalog table.")
    if text in lake.tables.datasets() and delta_log.check_intact(lake.tables.dataset_path(text)):
        return Location(text, "delta", lake.tables.dataset_path(text))
    if text == "-" or Path(text).is_fifo() or Path(text).is_char_device():
        raise InputError(f"{text} is a pipe or a device, which cannot be read twice. Save it to a file first.")
    path = storage.as_spark_names_it(storage.absolute(text))
    kind = storage.kind_of(path)
    if kind == fs.FileType.Directory and delta_log.is_delta(path):
        if format not in (None, "delta"):
            raise InputError(f"{text} is a Delta table, whose files may hold deleted rows. Leave out the format.")
        return Location(path, "delta", path)
    if kind != fs.FileType.NotFound and format == "delta":
        _refuse_parts_of_tables(text, {path if kind == fs.FileType.Directory else path.rpartition("/")[0]})
        raise InputError(f"{text} is not a Delta table: it has no _delta_log folder.")
    if kind == fs.FileType.File:
        return Location(path, format or _format(path), path.rpartition("/")[0], [path])
    if kind == fs.FileType.Directory:
        return _location_of_files(path, path, _files_under(path), format)
    if wildcard := WILDCARD.search(path):
        folder = path[: wildcard.start()].rpartition("/")[0]
        files = sorted(set(_matching(folder, path[len(folder) + 1 :].split("/"))))
        return _location_of_files(path, folder, files, format)
    if CATALOG_NAME.fullmatch(text) and not format_with(_suffix(text)) and _suffix(text) not in ADVICE_BY_SUFFIX:
        return Location(text, "catalog")
    raise not_found(text, lake)


def not_found(source: str, lake: Stores) -> InputError:
    """The error for a source that is not there, suggesting a dataset or a file beside it."""
    folder, slash, _ = source.rpartition("/")
    beside = [folder + slash + name for name in storage.names_in(storage.absolute(folder + slash or "."))]
    readable = [name for name in beside if format_with(_suffix(name)) or not format_with(_suffix(source))]
    if slash and not readable:
        return InputError(f"There is no file or folder {source!r}.")
    known = [name for name in readable if not is_hidden(PurePosixPath(name).name)]
    if slash:
        return unknown("file or folder", source, known)
    return unknown("dataset or file", source, [*lake.tables.datasets(), *known])


def _location_of_files(name: str, folder: str, files: list[str], format: str | None) -> Location:
    if not files:
        raise InputError(f"There are no files {'in' if name == folder else 'that match'} {name}.")
    # A README or a checksum next to the data files is not data.
    known = [file for file in files if format_with(_suffix(file)) and format in (None, _format(file))]
    chosen = known or [file for file in files if format or not _suffix(file)]
    formats = sorted({format or _format(file) for file in chosen or files[:1]})
    if len(formats) > 1 or not chosen:
        kinds = listed(sorted({_suffix(file) for file in files}))
        raise InputError(
            f"{name} holds {kinds} files. Say which to read, with --input-format or a pattern like '*.csv'."
        )
    others = [file[len(folder) + 1 :] for file in sorted(set(files) - set(chosen))]
    notes = [f"Left out files that are not {formats[0]}: {listed(others)}."] if others else []
    return Location(name, formats[0], folder, chosen, name == folder and not others, notes)


def _refuse_parts_of_tables(source: str, folders: set[str]) -> None:
    """Raise InputError for a folder inside a Delta table, since only the log says which files and rows are current."""
    above = {folder[: slash.start()]: folder for folder in sorted(folders) for slash in SLASH.finditer(f"{folder}/")}
    logged = in_parallel(_has_a_log, above, threads=FILE_THREADS)
    for table, folder in compress(above.items(), logged):
        named = partitions.named_by(f"{folder.removeprefix(table)}/")
        where = f', and choose rows with --where "{partitions.condition(named)}"' if named else ""
        raise InputError(
            f"{source} has files of the Delta table {table}, which may hold deleted rows. Name the table{where}."
        )


def _has_a_log(folder: str) -> bool:
    # The user may lack permission to list the folders above the data.
    with suppress(SparkevalError):
        return bool(storage.kind_of(f"{folder}/_delta_log") == fs.FileType.Directory)
    return False


def _files_under(folder: str) -> list[str]:
    return sorted(path for path, is_file in _entries(folder, recursive=True).items() if is_file)


def _matching(folder: str, pattern: list[str]) -> Iterator[str]:
    """The files that match, and those in the folders that do. `**` stands for any number of folders."""
    first, *rest = pattern
    if first == "**" and rest:
        yield from _matching(folder, rest)
    for path, is_file in _entries(folder, recursive=False).items():
        if not fnmatchcase(path.rpartition("/")[2], first):
            continue
        if not rest:
            yield from [path] if is_file else _files_under(path)
        elif not is_file:
            yield from _matching(path, pattern if first == "**" else rest)


def _entries(folder: str, recursive: bool) -> dict[str, bool]:
    """Map each visible subfolder and non-empty file to whether it is a file. Raises InputError at a Delta table."""
    entries = storage.entries(folder or "/", recursive)
    below = {f"/{name}": entry.is_file for name, entry in entries.items() if entry.size or not entry.is_file}
    if log := next((path for path in below if path.endswith("/_delta_log")), None):
        table = folder + log.removesuffix("/_delta_log")
        raise InputError(
            f"{table} is a Delta table, whose files may hold deleted rows. Name that folder alone, "
            "and choose its rows with --where."
        )
    return {folder + path: is_file for path, is_file in below.items() if not any(map(is_hidden, path.split("/")))}


def _suffix(path: str) -> str:
    return PurePosixPath(path.lower().removesuffix(".gz")).suffix


def _format(path: str) -> str:
    if not format_with(_suffix(path)) and (advice := ADVICE_BY_SUFFIX.get(_suffix(path))):
        raise InputError(f"Cannot read {path}: {_suffix(path)} files are not supported. {advice}.")
    return format_with(_suffix(path)) or "csv"
