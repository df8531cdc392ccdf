"""The command line: a thin skin on the Python API. Results go to stdout, everything else to stderr."""

import atexit
import gc
import os
import sys
import warnings
from contextlib import suppress

from warphouse.errors import QueryError, UsageError, WarphouseError


def _run() -> int:
    import click

    from warphouse._cli import comparing, querying, storing, writing  # noqa: F401 - importing registers the commands.
    from warphouse._cli.app import app, say

    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    try:
        app(prog_name="warphouse", standalone_mode=False)
        sys.stdout.flush()
    except SystemExit as stop:
        return int(stop.code or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        say("Interrupted. Run the command again to finish.")
        return 130
    except BrokenPipeError:
        return 0
    except (WarphouseError, OSError) as error:
        say(f"error: {error}")
        return 2 if isinstance(error, UsageError | QueryError) else 1
    return 0


def main() -> None:
    gc.set_threshold(100_000)  # Imports make many objects and little garbage.
    status = _run()
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)  # Unloading the engines would take a tenth of a second.
