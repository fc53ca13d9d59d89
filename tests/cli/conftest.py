import json
import shlex
from typing import NamedTuple

import pytest

from sparkeval.cli import main


class Ended(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return json.loads(self.out)


@pytest.fixture
def command(spark, capsys):
    """Run a command line in this process, on the shared session."""

    def run(line, *more):
        code = main([*shlex.split(line), *map(str, more)])
        return Ended(code, *capsys.readouterr())

    return run
