"""The command line: a thin skin on the Python API. Results go to stdout, everything else to stderr."""

import os
import sys

from warphouse.errors import QueryError, UsageError, WarphouseError


def main() -> None:
    from warphouse._cli import comparing, querying, storing, writing  # noqa: F401 - importing registers the commands.
    from warphouse._cli.app import app, say

    try:
        app(prog_name="warphouse")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (WarphouseError, OSError) as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError | QueryError) else 1)
