"""Files on any storage that Spark reaches, through Hadoop's client in the driver's JVM, with Spark's credentials."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyarrow import fs

from sparkeval.credentials import without_secrets
from sparkeval.errors import InputError
from sparkeval.spark import private
from sparkeval.spark.causes import causes
from sparkeval.spark.errors import raise_if_known
from sparkeval.spark.session import spark_session

# Py4J passes bytes as text, so it takes a few at a time.
MOST_BYTES_AT_ONCE = 1 << 20
# With this, S3 itself refuses to replace a file. Other stores do so without being asked.
IF_ABSENT = "fs.option.create.conditional.overwrite"
OS_ERRORS = {
    "FileNotFoundException": FileNotFoundError,
    "FileAlreadyExistsException": FileExistsError,
    "AlreadyBeingCreatedException": FileExistsError,
}
CONNECTORS = {"abfs": "hadoop-azure", "abfss": "hadoop-azure", "gs": "hadoop-gcp"}


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        thrown = error.java_exception
        # A name node's own exception arrives inside this one.
        is_wrapped = thrown.getClass().getSimpleName() == "RemoteException"
        kind = thrown.getClassName() if is_wrapped else thrown.getClass().getName()
        message = without_secrets(str(thrown.getMessage()).partition("\n")[0])
        raise OS_ERRORS.get(kind.rpartition(".")[2], OSError)(message) from error


class HadoopFiles:
    """The part of an Arrow file system's interface that `storage` uses. A path here is a whole URL."""

    def __init__(self, location: str) -> None:
        """Raises InputError if the session has no connector for the location, or no JVM in this process."""
        spark, scheme = spark_session(location), location.partition(":")[0]
        if not private.reaches_jvm(spark):
            raise InputError(
                f"A Spark Connect client cannot reach {scheme}://. Keep the lake on S3 or in a shared folder, "
                "and give such a source as a catalog table or a frame. Or run this with spark-submit."
            )
        self._path, self._conf = _java_class("Path"), private.hadoop_conf(spark)
        with _as_os_error():
            try:
                self._system = self._path(location).getFileSystem(self._conf)
            except Py4JJavaError as error:
                raise_if_known(str(error))
                if causes(error)[-1].kind.endswith(("UnsupportedFileSystemException", "ClassNotFoundException")):
                    raise InputError(f"This Spark has no connector for {scheme}://. {_advice(scheme)}") from error
                raise

    def qualified(self, path: str) -> str:
        """The URL as Spark reports it, which has the default host and port if it gave none."""
        return str(self._system.makeQualified(self._path(path)).toString())

    def get_file_info(self, asked: str | Sequence[str] | fs.FileSelector) -> Any:
        if isinstance(asked, fs.FileSelector):
            return list(self._entries(asked.base_dir, asked.recursive))
        if not isinstance(asked, str):
            return list(map(self.get_file_info, asked))
        try:
            with _as_os_error():
                status = self._system.getFileStatus(self._path(asked))
                return _info(asked, status.isDirectory(), status.getModificationTime(), status.getLen())
        except FileNotFoundError:
            return fs.FileInfo(asked, fs.FileType.NotFound)

    def _entries(self, folder: str, recursive: bool) -> Iterator[fs.FileInfo]:
        try:
            with _as_os_error():
                statuses = private.file_statuses(self._system.listStatus(self._path(folder)))
        except FileNotFoundError:
            return
        # Hadoop lists a file as itself.
        if len(statuses) == 1 and self.get_file_info(folder).is_file:
            return
        for status in statuses:
            path = f"{folder}/{status['path'].rpartition('/')[2]}"
            yield (entry := _info(path, status["directory"], status["modificationTime"], status["len"]))
            if recursive and not entry.is_file:
                yield from self._entries(entry.path, recursive)

    @_as_os_error()
    def open_input_file(self, path: str) -> pa.NativeFile:
        own = self._path(path)
        size = self._system.getFileStatus(own).getLen()
        return pa.PythonFile(io.BufferedReader(_Input(self._system.open(own), size)), "r")

    @_as_os_error()
    def write(self, path: str, data: bytes, *, overwrite: bool) -> None:
        builder = self._system.createFile(self._path(path)).recursive().overwrite(overwrite)
        stream = (builder if overwrite else builder.opt(IF_ABSENT, "true")).build()
        try:
            for start in range(0, len(data), MOST_BYTES_AT_ONCE):
                stream.write(data[start : start + MOST_BYTES_AT_ONCE])
        finally:
            stream.close()

    @_as_os_error()
    def copy_file(self, source: str, target: str) -> None:
        ends = self._system, self._path(source), self._system, self._path(target)
        _java_class("FileUtil").copy(*ends, False, self._conf)

    @_as_os_error()
    def delete_dir(self, path: str) -> None:
        self._system.delete(self._path(path), True)

    delete_file = delete_dir


class _Input(io.RawIOBase):
    def __init__(self, stream: Any, size: int) -> None:
        self._stream, self._size, self._at = stream, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    @_as_os_error()
    def readinto(self, buffer: Any) -> int:
        if (wanted := min(len(buffer), self._size - self._at, MOST_BYTES_AT_ONCE)) <= 0:
            return 0
        self._stream.seek(self._at)
        data = self._stream.readNBytes(wanted)
        buffer[: len(data)], self._at = data, self._at + len(data)
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._stream.close()


def _info(path: str, is_folder: bool, milliseconds: int, size: int) -> fs.FileInfo:
    if is_folder:
        return fs.FileInfo(path, fs.FileType.Directory)
    return fs.FileInfo(path, fs.FileType.File, mtime_ns=milliseconds * 10**6, size=size)


@cache
def _java_class(name: str) -> Any:
    return getattr(private.attach_jvm(None), f"org.apache.hadoop.fs.{name}")


def _advice(scheme: str) -> str:
    if scheme in ("s3", "s3n"):
        return "Write s3a:// in its place."
    package = f"org.apache.hadoop:{CONNECTORS[scheme]}:VERSION" if scheme in CONNECTORS else "COORDINATE"
    return f"Check the URL, or give spark-submit the connector, with --packages {package}, and its credentials."
