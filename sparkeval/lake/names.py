"""Run ids, table names and model names. They become folders in the lake, so they must not point outside it."""

import re
from datetime import UTC, datetime
from secrets import token_hex

from sparkeval.errors import InputError
from sparkeval.tables import SCHEMAS

LONGEST_NAME = 100
# File systems count bytes, and a report's name adds a suffix.
MOST_NAME_BYTES = 240
SAFE_NAME = re.compile(rf"[^\W_][\w.-]{{0,{LONGEST_NAME - 1}}}")


def checked(what: str, name: str) -> str:
    """Return the name. Raises InputError unless it is safe both as a folder name and inside a SQL literal."""
    if not SAFE_NAME.fullmatch(name) or len(name.encode()) > MOST_NAME_BYTES:
        raise InputError(
            f"{name!r} cannot be a {what}. Use up to {LONGEST_NAME} letters, digits, '_', '-' and '.', "
            "starting with a letter or a digit."
        )
    return name


def new_run_id(name: str) -> str:
    """A unique id. The time comes first, because Delta's file skipping uses only a string's first 32 characters."""
    words = re.findall(r"[A-Za-z0-9_]+", name[:40])
    return "-".join([f"{datetime.now(UTC):%Y%m%d-%H%M%S}", *words, token_hex(3)])


def sql_name(dataset: str) -> str:
    """A dataset's name in SQL. It gets a prefix if a result table has the same name."""
    return f"dataset_{dataset}" if dataset.lower() in SCHEMAS else dataset
