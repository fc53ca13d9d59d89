"""The `sparkeval` command: parse the arguments, call one function, print."""

import os
from collections.abc import Sequence

from sparkeval.cli.arguments import parser
from sparkeval.cli.interrupting import INTERRUPTED, MESSAGE, stopping_on_ctrl_c
from sparkeval.errors import InputError, SparkevalError
from sparkeval.spark import compiler
from sparkeval.spark.causes import causes
from sparkeval.spark.errors import raise_unless_input_fault
lazy from sparkeval.cli import commands, terminal

DONE, CHECK_FAILED, BAD_INPUT, FAILED = 0, 1, 2, 3
READ_ONE_SOURCE = ("demo", "run", "evaluate", "predict", "ingest")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, by default `sys.argv`, and return its exit code.

    SPARKEVAL_DEBUG=1 shows stack traces and Spark's log.
    """
    try:
        with stopping_on_ctrl_c(whole_process=argv is None):
            return _run(argv)
    except KeyboardInterrupt:
        terminal.print_error(MESSAGE)
        return INTERRUPTED


def _run(argv: Sequence[str] | None) -> int:
    arguments = parser().parse_args(argv)
    if argv is None and arguments.command in READ_ONE_SOURCE:
        compiler.expect_one_job()
    with terminal.progress():
        try:
            passed = getattr(commands, arguments.command)(arguments)
        except Exception as error:
            if "SPARKEVAL_DEBUG" in os.environ:
                terminal.errors.print_exception()
            terminal.print_error(_error_message(error))
            return BAD_INPUT if isinstance(error, InputError) else FAILED
    return CHECK_FAILED if passed is False else DONE


def _error_message(error: Exception) -> str:
    try:
        raise_unless_input_fault(error)
    except SparkevalError as fault:
        return str(fault)
    if isinstance(error, InputError):
        return str(error)
    cause = causes(error)[-1]
    return f"{cause.kind}: {cause.line[:600]}\nSet SPARKEVAL_DEBUG=1 for the details."
