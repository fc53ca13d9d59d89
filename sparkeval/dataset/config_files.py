"""Read a run's or a monitor's settings from a TOML file or a mapping, with errors that name the key."""

import glob
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from sparkeval.dataset.config import SourceConfig
from sparkeval.errors import InputError

type Given = str | Path | Mapping[str, Any]


def read_settings(config: Given) -> Mapping[str, Any]:
    """A file's name is the default `name`."""
    if isinstance(config, Mapping):
        return config
    path = Path(config)
    try:
        return {"name": path.stem} | tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"The config {path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"The config {path} is not TOML: {error}.") from None


def validated[Settings: BaseModel](kind: type[Settings], settings: Mapping[str, Any]) -> Settings:
    """Raises InputError for the first invalid setting."""
    try:
        return kind.model_validate(settings)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    location = ".".join(str(key) for key in error["loc"] if re.fullmatch(r"[^\[\]]+", str(key)))
    if error["type"] == "missing":
        raise InputError(f"The config needs {location}.")
    problem = error["ctx"]["error"] if error["type"] == "value_error" else f"{error['msg']}, not {error['input']!r}."
    raise InputError(f"In the config{f', {location}' if location else ''}: {problem}")


def beside_config[Section: SourceConfig](section: Section, config: Given) -> Section:
    """The section, with its source in the config's folder if it is there and not in the working folder."""
    if isinstance(config, Mapping):
        return section
    beside = Path(config).parent / section.source
    # A bare name means a lake dataset, even if a file of that name is beside the config.
    is_beside = re.search(r"[./]", section.source) and not _exists(Path(section.source)) and _exists(beside)
    return section.model_copy(update={"source": str(beside)}) if is_beside else section


def _exists(pattern: Path) -> bool:
    return pattern.exists() or any(glob.iglob(str(pattern)))  # noqa: PTH207
