"""Plain files on a local disk or on S3, with no JVM. The lake, the sources and the workers' reading use this."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pyarrow import fs

from sparkeval.credentials import s3_endpoint, s3_region, without_secrets
from sparkeval.errors import InputError, SparkevalError
from sparkeval.spark.errors import DISK_TROUBLE, raise_if_known

S3 = "s3a://"


def absolute(location: str | Path) -> str:
    """A local path made absolute, or an `s3a://` URL. Raises InputError for any other URL."""
    text = str(location).removeprefix("file://")
    if "://" not in text:
        return str(Path(text).expanduser().resolve())
    if not text.startswith(S3):
        raise InputError(f"{without_secrets(text)} is neither a local path nor an {S3} URL.")
    if without_secrets(text) != text:
        raise InputError(
            f"Take the credentials out of {without_secrets(text)}, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    return text.rstrip("/")


def for_spark(location: str) -> str:
    """The location with a scheme, because a cluster would look for a bare path on its default file system."""
    return location if "://" in location else f"file://{location}"


def literally(path: str) -> str:
    """The path with its wildcards escaped, because Spark treats every path that it reads as a glob pattern."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def is_hidden(name: str) -> bool:
    """Whether a file is one of Spark's markers or checksums, or the lock file of an open workbook."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def from_uri(uri: str) -> str:
    """The location of a file, from the URI that Spark reports for it."""
    return re.sub("^file:/+", "/", unquote(uri))


def file_system(location: str) -> tuple[Any, str]:
    """The Arrow file system that holds the location, and its path there."""
    if not location.startswith(S3):
        return fs.LocalFileSystem(), location
    return fs.S3FileSystem(region=s3_region(), endpoint_override=s3_endpoint()), location[len(S3) :]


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
    system, path = file_system(location)
    with accessing(location, "read"):
        return system.get_file_info(path).type


def exists(location: str) -> bool:
    return bool(kind_of(location) != fs.FileType.NotFound)


def entries(folder: str, recursive: bool) -> dict[str, fs.FileInfo]:
    """The folder's entries, by relative path. A missing folder has none."""
    system, path = file_system(folder)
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
    system, path = file_system(location)
    with accessing(location, "read"), system.open_input_stream(path, compression=None) as stream:
        return str(stream.read().decode())


def write_text(location: str, text: str) -> None:
    system, _ = file_system(location)
    with accessing(location, "write to"), system.open_output_stream(_prepare(location), compression=None) as stream:
        stream.write(text.encode())


def copy(source: str, target: str) -> None:
    """Copy a file within one disk or store."""
    system, path = file_system(source)
    with accessing(target, "write to"):
        system.copy_file(path, _prepare(target))


def move(source: str, target: str) -> None:
    """Move a file within one disk or store."""
    system, path = file_system(source)
    with accessing(target, "write to"):
        system.move(path, _prepare(target))


def _prepare(location: str) -> str:
    """Create the folder of a file that is about to be written, and return the file's path for Arrow."""
    if not location.startswith(S3):
        Path(location).parent.mkdir(parents=True, exist_ok=True)
    return location.removeprefix(S3)


def remove(location: str) -> None:
    """Remove a file, or a folder with its contents, if it exists."""
    system, path = file_system(location)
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
