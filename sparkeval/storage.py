"""Plain files, for the lake and the sources. Arrow opens a local disk and S3 with no JVM, and Spark any other store."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs
lazy from obstore.exceptions import BaseError
lazy from obstore.store import S3Store

from sparkeval.credentials import s3_endpoint, s3_region, without_secrets
from sparkeval.errors import InputError, SparkevalError
from sparkeval.spark.errors import DISK_TROUBLE, raise_if_known
lazy from sparkeval.spark.hadoop import HadoopFiles
lazy from sparkeval.spark.s3 import needs_spark_for

S3 = "s3a://"


def absolute(location: str | Path) -> str:
    """A local path made absolute, or a URL. Raises InputError for a web address, or a URL with credentials."""
    text = _with_slashes(str(location)).removeprefix("file://")
    if is_local(text):
        return str(Path(text).expanduser().resolve())
    if text.lower().startswith(("http:", "https:", "jdbc:")):
        raise InputError(f"{without_secrets(text)} is not a place where Spark keeps files. Download the data first.")
    if without_secrets(text) != text:
        where = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" if text.startswith(S3) else "them in Spark's settings"
        raise InputError(f"Take the credentials out of {without_secrets(text)}, and set {where}.")
    if is_local(text := text.rstrip("/")):
        raise InputError(f"{location} names no bucket, host or folder. Add one.")
    return text


def _with_slashes(url: str) -> str:
    """Hadoop writes a URL that has no host with a single slash."""
    return re.sub(r"^(file|hdfs|viewfs|dbfs):/(?!/)", r"\1:///", url)


def is_local(location: str) -> bool:
    return "://" not in location


def needs_spark(location: str) -> bool:
    """Whether only Spark can reach the location, because it has the connector or the credentials."""
    return needs_spark_for(location.split("/")[2]) if location.startswith(S3) else not is_local(location)


def as_spark_names_it(location: str) -> str:
    """A URL with no host gains that of Spark's default file system."""
    return _with_slashes(HadoopFiles(location).qualified(location)) if needs_spark(location) else location


def for_spark(location: str) -> str:
    """The location with a scheme, because a cluster would look for a bare path on its default file system."""
    return f"file://{location}" if is_local(location) else location


def literally(path: str) -> str:
    """The path with its wildcards escaped, because Spark treats every path that it reads as a glob pattern."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def has_a_colon(location: str) -> bool:
    """Whether its path has one, as opposed to its scheme or its port."""
    return ":" in (location if is_local(location) else location.split("/", 3)[-1])


def is_hidden(name: str) -> bool:
    """Whether a file is one of Spark's markers or checksums, or the lock file of an open workbook."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def from_uri(uri: str) -> str:
    """The location of a file, from the URI that Spark reports for it."""
    return _with_slashes(unquote(uri)).removeprefix("file://")


def s3_file_system() -> fs.S3FileSystem:
    return fs.S3FileSystem(region=s3_region(), endpoint_override=s3_endpoint())


def _file_system(location: str) -> tuple[Any, str]:
    """The file system that holds the location, and its path there."""
    if needs_spark(location):
        with accessing(location, "reach"):
            return HadoopFiles(location), location
    return fs.LocalFileSystem() if is_local(location) else s3_file_system(), location.removeprefix(S3)


def opener(location: str) -> Callable[[str], pa.NativeFile]:
    """A function that opens files on this location's store for reading, over one connection. It may raise OSError."""
    system, path = _file_system(location)
    return lambda file: system.open_input_file(file[len(location) - len(path) :])


def has_hard_links(location: str) -> bool:
    """Whether the file system that holds a local path, or will hold it, can make a hard link."""
    folder = next(path for path in Path(location).parents if path.exists())
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as trial:
            Path(trial, "first").touch()
            Path(trial, "second").hardlink_to(Path(trial, "first"))
    except OSError:
        return False
    return True


def is_plain_http() -> bool:
    return (s3_endpoint() or "").startswith("http://")


def kind_of(location: str) -> fs.FileType:
    return infos_of([location])[0].type


def infos_of(files: Sequence[str]) -> list[fs.FileInfo]:
    """The kind, size and time of each of these files, which are on one store."""
    if not files:
        return []
    system, path = _file_system(files[0])
    with accessing(files[0], "read"):
        return list(system.get_file_info([file[len(files[0]) - len(path) :] for file in files]))


def exists(location: str) -> bool:
    return bool(kind_of(location) != fs.FileType.NotFound)


def entries(folder: str, recursive: bool) -> dict[str, fs.FileInfo]:
    """The folder's entries, by relative path. A missing folder has none."""
    system, path = _file_system(folder)
    with accessing(folder, "read"), suppress(NotADirectoryError):
        found = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=recursive))
        return {entry.path[len(path) :].lstrip("/"): entry for entry in found}
    return {}


def sizes_in(folder: str) -> dict[str, int]:
    """The size of every file under the folder, by relative path."""
    return {name: entry.size for name, entry in entries(folder, recursive=True).items() if entry.is_file}


def names_in(folder: str) -> list[str]:
    return sorted(entry.base_name for entry in entries(folder, recursive=False).values())


def read_text(location: str) -> str:
    with accessing(location, "read"), opener(location)(location) as stream:
        return str(stream.read().decode())


def write_text(location: str, text: str) -> None:
    with accessing(location, "write to"):
        if needs_spark(location):
            HadoopFiles(location).write(location, text.encode(), overwrite=True)
            return
        with _file_system(location)[0].open_output_stream(_prepare(location), compression=None) as stream:
            stream.write(text.encode())


def create(location: str, text: str) -> None:
    """Write a file on a remote store, unless it is there. Of several writers at once, the store lets only one do so."""
    try:
        with accessing(location, "write to"):
            if needs_spark(location):
                HadoopFiles(location).write(location, text.encode(), overwrite=False)
                return
            bucket, _, key = location.removeprefix(S3).partition("/")
            store = S3Store(bucket, region=s3_region() or "us-east-1", client_options={"allow_http": is_plain_http()})
            try:
                store.put(key, text.encode(), mode="create")
            except BaseError as error:
                raise OSError(str(error).partition("\n")[0]) from error
    except SparkevalError as error:
        # Each store has its own error for a file that is there. An empty one may be what this failed write left.
        if not isinstance(error.__cause__, FileExistsError) and not infos_of([location])[0].size:
            raise


def copy(source: str, target: str) -> None:
    """Copy a file within one disk or store."""
    system, path = _file_system(source)
    with accessing(target, "write to"):
        system.copy_file(path, _prepare(target))


def move(source: str, target: str) -> None:
    """Move a file within one disk or store, which must not need Spark."""
    system, path = _file_system(source)
    with accessing(target, "write to"):
        system.move(path, _prepare(target))


def _prepare(location: str) -> str:
    """Create the folder of a file that is about to be written, and return the file's path on its file system."""
    if is_local(location):
        Path(location).parent.mkdir(parents=True, exist_ok=True)
    return location if needs_spark(location) else location.removeprefix(S3)


def remove(location: str) -> None:
    """Remove a file, or a folder with its contents, if it exists."""
    system, path = _file_system(location)
    # Some object stores still list an emptied folder, and then fail to find it.
    with accessing(location, "write to"), suppress(FileNotFoundError):
        if (kind := kind_of(location)) == fs.FileType.Directory:
            system.delete_dir(path)
        elif kind == fs.FileType.File:
            system.delete_file(path)


@contextmanager
def accessing(location: str, action: str) -> Iterator[None]:
    """Turn a disk or object store failure, whether from Python or the JVM, into a one-line SparkevalError."""
    try:
        yield
    except SparkevalError:
        raise
    except Exception as error:
        message = str(error)
        cause = next((cause for symptom, cause in DISK_TROUBLE.items() if symptom in message), None)
        if cause is None and not isinstance(error, OSError):
            raise_if_known(message)
            raise
        cause = cause or without_secrets(" ".join(message.split())).rstrip(".")
        raise SparkevalError(f"Cannot {action} {location}: {cause}. Fix that and run the command again.") from error
