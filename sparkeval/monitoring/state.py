"""What a monitor remembers between refreshes. It is published with its row in `runs`, as a run's models are."""

import json
from typing import NamedTuple

from sparkeval import storage
from sparkeval.errors import InputError
from sparkeval.lake.file_store import FileStore
from sparkeval.monitoring.changes import Position
from sparkeval.monitoring.reference import Reference
from sparkeval.monitoring.survey import Surveyed

FORMAT = 1
STATE, UNFINISHED = "state.json", "unfinished"


class MonitorState(NamedTuple):
    """`digest` is a hash of all that the windows' rows depend on, and `reference_digest` of what the reference does."""

    digest: str
    reference_digest: str
    reference: Reference
    positions: list[Position]
    windows: dict[int, Surveyed]

    def write(self, files: FileStore, name: str) -> None:
        saved = self._asdict() | {"format": FORMAT, "reference": self.reference.to_json()}
        storage.write_text(f"{files.models_path(name)}/{STATE}", json.dumps(saved))


def read_state(files: FileStore, name: str) -> MonitorState | None:
    """None if it is missing or damaged, since a rebuild makes it again."""
    if not storage.exists(path := f"{files.models_path(name)}/{STATE}"):
        return None
    try:
        saved = json.loads(storage.read_text(path))
    except ValueError:
        return None
    if saved["format"] > FORMAT:
        raise InputError(f"The monitor {name!r} was refreshed by a newer sparkeval. Upgrade to refresh it.")
    positions, windows = [Position(*each) for each in saved["positions"]], saved["windows"].items()
    surveyed = {int(key): Surveyed(*each) for key, each in windows}
    return MonitorState(
        saved["digest"], saved["reference_digest"], Reference.from_json(saved["reference"]), positions, surveyed
    )


def is_unfinished(files: FileStore, name: str) -> bool:
    """Whether a refresh was killed while it wrote the tables, so that they may not match the state."""
    return storage.exists(f"{files.models_path(name)}/{UNFINISHED}")


def mark_unfinished(files: FileStore, name: str) -> None:
    """The mark goes when the next state replaces this folder."""
    storage.write_text(f"{files.models_path(name)}/{UNFINISHED}", "")
