"""The manual's pages and scripts, and the sections of a page."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from warphouse.errors import _unknown

_PACKAGE = Path(__file__).parent.parent
# The wheel has the manual inside the package. An editable install leaves it in the repository, beside the package.
FOLDER = _PACKAGE / "_manual" if (_PACKAGE / "_manual").is_dir() else _PACKAGE.parent / "docs"

# Code is matched too, so that a comment in it is not taken for a heading, nor an index for a link.
_CODE = r"^```(?s:.*?)^```|`[^`]*`"
_HEADING = re.compile(rf"{_CODE}|^(?P<marks>#+) (?P<title>[^\n]+)", re.MULTILINE)
_LINK = re.compile(rf"{_CODE}|!?\[(?P<label>[^\[\]]*)\]\((?P<target>[^):]+)\)", re.MULTILINE)


class Heading(NamedTuple):
    title: str
    level: int
    start: int  # Its place in the page's text.


def entries() -> dict[str, Path]:
    """The pages, named without their extension, and then the scripts, named with it."""
    pages = {path.stem: path for path in FOLDER.glob("*.md")}
    scripts = {path.name: path for path in (FOLDER / "scripts").glob("*.py")}
    return dict(sorted(pages.items()) + sorted(scripts.items()))


def find(name: str) -> Path:
    """Takes a name as it is listed, or as a link spells it."""
    known = entries()
    wanted = Path(name).name.lower().removesuffix(".md")
    if wanted not in known:
        raise _unknown("page", name, known)
    return known[wanted]


def title(path: Path) -> str:
    """A page's heading, or a script's docstring up to its usage."""
    first_line = path.read_text(encoding="utf-8").partition("\n")[0]
    if path.suffix == ".py":
        return re.split(r"[:.] ", first_line.strip('"'))[0].removesuffix(".")
    return first_line.removeprefix("# ")


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _headings(page: str) -> Iterator[Heading]:
    for match in _HEADING.finditer(page):
        if match["title"]:
            yield Heading(match["title"], len(match["marks"]), match.start())


def section(page: str, name: str) -> str:
    """The text under a heading, with its subsections. The heading is named by its words or by its anchor."""
    headings = list(_headings(page))
    anchors = [_anchor(heading.title) for heading in headings]
    if _anchor(name) not in anchors:
        raise _unknown("section", name, anchors)
    first, *later = headings[anchors.index(_anchor(name)) :]
    end = next((heading.start for heading in later if heading.level <= first.level), len(page))
    return page[first.start : end].rstrip() + "\n"


def with_commands_for_links(page: str) -> str:
    """A terminal cannot follow a link between pages, so each becomes the command that shows its target."""
    known = entries()

    def replaced(match: re.Match[str]) -> str:
        if match["target"] is None:
            return match[0]
        file, _, anchor = match["target"].partition("#")
        name = Path(file).name.removesuffix(".md")
        if name not in known:
            return match["label"]
        command = f"warphouse manual {name} {anchor}".rstrip()
        return f"{match['label']} (`{command}`)"

    return _LINK.sub(replaced, page)
