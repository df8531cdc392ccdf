"""The application, and the options that its commands share."""

import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import warphouse
from warphouse.errors import UsageError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_before_command: dict[str, str | None] = {}


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    parquet = "parquet"


WarehouseOption = Annotated[
    str | None,
    typer.Option("--warehouse", metavar="PATH", help="The warehouse. Default: $WARPHOUSE_PATH, else ./warehouse."),
]
FormatOption = Annotated[
    Format | None, typer.Option("--format", help="Default: by the extension of --output, else table.")
]
OutputOption = Annotated[Path | None, typer.Option("--output", metavar="FILE", help="Write here and not to stdout.")]
ParamOption = Annotated[list[str] | None, typer.Option("--param", metavar="K=V", help="A parameter. Repeat for more.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"warphouse {warphouse.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    warehouse: WarehouseOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A columnar warehouse for GPU kernel profiles."""
    _before_command["warehouse"] = warehouse


def open_warehouse(location: str | None) -> warphouse.Warehouse:
    return warphouse.open(location or _before_command.get("warehouse"))


def inert(text: str) -> str:
    """Text from a profile must not drive the terminal."""
    return _CONTROL.sub("\ufffd", text)


def say(message: str) -> None:
    print(inert(message), file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    for item in given or ():
        if not item.partition("=")[0] or "=" not in item:
            raise UsageError(f"{option} takes K=V, not {item!r}")
    return dict(item.split("=", 1) for item in given or ())


def typed_pairs(given: list[str] | None) -> dict[str, object]:
    """A value that prints back as the same number is one. Anything else, such as 007, stays text."""

    def typed(text: str) -> object:
        if re.fullmatch(r"-?(0|[1-9]\d{0,18})", text):
            return int(text)
        return float(text) if re.fullmatch(r"-?\d+\.\d+", text) and repr(float(text)) == text else text

    return {key: typed(value) for key, value in pairs("--param", given).items()}


def read_sql(given: str | None, file: Path | None = None) -> str:
    if given and file:
        raise UsageError("give SQL or --file, not both")
    if given and re.fullmatch(r"(?i)[^\n;']+\.sql", given) and (" " not in given or Path(given).is_file()):
        file = Path(given)
    if file:
        try:
            return file.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise UsageError(f"cannot read {file} as UTF-8 text: {error}") from error
    if given is None and sys.stdin.isatty():
        raise UsageError("give SQL, a file of it, or - to read standard input")
    return sys.stdin.read() if given in (None, "-") else str(given)
