"""The command line: a thin skin on the Python API. Results go to stdout, everything else to stderr."""

import atexit
import gc
import os
import sys
import warnings
from contextlib import suppress

from warphouse._cli import interrupts
from warphouse._wording.terminal import say
from warphouse.errors import QueryError, UsageError, WarphouseError


def _show_progress() -> None:
    import logging

    log = logging.getLogger("warphouse")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler(sys.stderr)]


def _dispatch(arguments: list[str]) -> int:
    at = 2 if arguments[:1] == ["--warehouse"] else int("".join(arguments[:1]).startswith("--warehouse="))
    if arguments[at : at + 1] == ["record"]:
        from warphouse._record.command import record

        return record([*arguments[:at], *arguments[at + 1 :]], _dispatch)
    if arguments[at : at + 1] == ["trial"]:
        from warphouse._trial.command import trial

        return trial([*arguments[:at], *arguments[at + 1 :]], _dispatch)
    import click

    from warphouse._cli import (  # noqa: F401 - this registers the commands.
        acting,
        comparing,
        listing_runs,
        manual,
        own_tables,
        predicting,
        querying,
        serving,
        showing,
        storing,
        writing,
    )
    from warphouse._cli.app import app

    _show_progress()
    try:
        app(arguments, prog_name="warphouse", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None
    return 0


def _run() -> int:
    interrupts.raise_outside_imports()
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    try:
        status = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        say(interrupts.MESSAGE)
        return interrupts.STATUS
    except BrokenPipeError:
        return 0
    except (WarphouseError, OSError) as error:
        say(f"error: {error}")
        return 2 if isinstance(error, UsageError | QueryError) else 1
    return status


def main() -> None:
    gc.set_threshold(1_000_000)  # Imports make many objects and little garbage.
    interrupts.start_watchdog()
    status = _run()
    interrupts.claim_ending()
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)  # Unloading the engines would take a tenth of a second.
