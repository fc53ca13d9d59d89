"""The `sparkeval` command: parse the arguments, call one function, print."""

import os
import sys
from collections.abc import Sequence

from sparkeval.cli.arguments import parser
from sparkeval.errors import InputError, SparkevalError

DONE, CHECK_FAILED, BAD_INPUT, FAILED, INTERRUPTED = 0, 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. SPARKEVAL_DEBUG=1 shows stack traces and Spark's log."""
    arguments = parser().parse_args(argv)
    from sparkeval.cli import commands, terminal

    try:
        with terminal.progress():
            passed = getattr(commands, arguments.command)(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        terminal.complain("Interrupted. The lake shows only finished runs.")
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return DONE
    except Exception as error:
        if "SPARKEVAL_DEBUG" in os.environ:
            terminal.errors.print_exception()
        terminal.complain(str(error) if isinstance(error, SparkevalError) else _unforeseen(error))
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    return CHECK_FAILED if passed is False else DONE


def _unforeseen(error: Exception) -> str:
    said = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith("\t")]
    return f"{type(error).__name__}: {' '.join(said[:2])[:600]}\nSet SPARKEVAL_DEBUG=1 for the details."
