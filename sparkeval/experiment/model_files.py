"""Check that a saved model's files are intact, and give Spark a path to load its stages from."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sparkeval import storage
from sparkeval.errors import InputError, SparkevalError, listed
from sparkeval.spark.errors import raise_unless_input_fault
from sparkeval.storage import is_hidden, literally


def sizes(folder: str) -> dict[str, int]:
    """The size of each file under the folder, except Spark's markers and checksums."""
    return {name: size for name, size in storage.sizes_in(folder).items() if not is_hidden(name.rpartition("/")[2])}


def require(folder: str, saved: Mapping[str, int]) -> None:
    """Raise SparkevalError unless the files have their `saved` sizes. Spark would silently load part of a forest."""
    found = sizes(folder)
    if lost := [name for name, size in saved.items() if found.get(name) != size]:
        raise damaged(folder, f"{listed(lost)} is missing or has changed")


def damaged(folder: str, cause: str) -> SparkevalError:
    *_, run, model = f"/{folder}".split("/")
    return SparkevalError(
        f"The model {model!r} of the run {run!r} is damaged: {cause}. Restore {folder} from a backup, "
        f"or train it again, with `sparkeval run CONFIG --run-id {run} --replace`."
    )


@contextmanager
def stages_in(folder: str) -> Iterator[str]:
    """The folder's path in the form that Spark's model readers need. A failure to load raises SparkevalError."""
    try:
        if not any(name.startswith("stage-") for name in sizes(folder)):
            # The first release left stages on the cluster's default file system, at the same path.
            yield literally(folder)
        elif ":" in folder and literally(folder) != folder and storage.is_local(folder):
            # Hadoop cannot match a pattern that has a colon in it.
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch, "model").symlink_to(folder)
                yield storage.for_spark(f"{scratch}/model")
        else:
            yield literally(storage.for_spark(folder))
    except InputError:
        raise
    except Exception as error:
        raise_unless_input_fault(error)
        raise damaged(folder, "Spark cannot load its stages, as also happens if a newer Spark saved them") from error
