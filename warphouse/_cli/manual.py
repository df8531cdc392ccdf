"""`manual`: the pages of the manual, and their scripts."""

import sys

import click

from warphouse._cli.app import app
from warphouse._wording import manual as pages
from warphouse._wording.terminal import say
from warphouse.errors import UsageError


def _list_entries() -> None:
    entries = pages.entries()
    width = max(map(len, entries))
    for name, path in entries.items():
        print(f"{name:{width}}  {pages.title(path)}")
    say("`warphouse manual NAME` shows one.")


@app.command()
@click.argument("page", required=False)
@click.argument("section", nargs=-1, metavar="[SECTION]")
def manual(page: str | None, section: tuple[str, ...]) -> None:
    """Show a page of the manual or one of its sections, or list the pages."""
    if page is None:
        _list_entries()
        return
    name, _, anchor = page.partition("#")
    heading = " ".join(section) or anchor
    path = pages.find(name)
    text = path.read_text(encoding="utf-8")
    is_script = path.suffix == ".py"
    if heading and is_script:
        raise UsageError(f"{path.name} is a script, and has no sections")
    if heading:
        text = pages.section(text, heading)
    if is_script or not sys.stdout.isatty():
        sys.stdout.write(text)
        return
    from warphouse._cli.page import show_page

    show_page(pages.with_commands_for_links(text))
