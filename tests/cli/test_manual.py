"""`warphouse manual`, and what the installed files cite."""

import fnmatch
import io
import re
import tomllib
from contextlib import redirect_stdout

import pytest

from helpers import ROOT
from warphouse._cli.page import show_page
from warphouse._wording import manual

DOCS = ROOT / "docs"
FILES = [*DOCS.glob("*.md"), *DOCS.glob("scripts/*.py")]
SOURCE = [
    path
    for folder in ("warphouse", "ingest", "queries", "schema")
    for path in (ROOT / folder).rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
]
ONLY_IN_THE_REPOSITORY = re.compile(
    r"(?<![\w/.-])(docs|tests|examples|benchmarks)/|\b(a|the|your) (clone|checkout)\b|README|CHANGELOG"
    r"|\bmake (ingest|docs|test)\b|pip install (-e )?'?\.|"
    + "|".join(rf"(?<![\w\"-]){re.escape(page.name)}\b" for page in DOCS.glob("*.md"))
)
CITATION = re.compile(r"`warphouse manual ([a-z][\w.-]*)(?: ([\w -]+))?`")
PAGE = "# Top\n\n## One, `a`\n\n```sh\n# no heading\n```\n\n### Inner\n\nx\n\n## Two\n\ny\n"


def matches(pattern):
    return [(path, found) for path in SOURCE for found in pattern.finditer(path.read_text(encoding="utf-8"))]


def test_nothing_installed_cites_what_only_the_repository_has():
    assert [f"{path}: {found[0]}" for path, found in matches(ONLY_IN_THE_REPOSITORY)] == []


def test_every_cited_page_and_section_exists(cli):
    cited = {tuple(filter(None, found.groups())) for _, found in matches(CITATION)}
    assert {("formats",), ("retune",)} <= cited
    assert [each for each in cited if cli("manual", *each).returncode] == []


def test_the_wheel_takes_every_page_and_script():
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    assert "warphouse._manual" in setup["packages"]
    assert setup["package-dir"]["warphouse._manual"] == "docs"
    names = {path.relative_to(DOCS).as_posix() for path in FILES}
    patterns = setup["package-data"]["warphouse._manual"]
    assert {name for pattern in patterns for name in fnmatch.filter(names, pattern)} == names


def test_the_list_has_every_file_and_a_pipe_gets_it_unchanged(cli):
    titles = dict(line.split(maxsplit=1) for line in cli("manual").stdout.splitlines())
    assert titles["compare"] == "Comparing runs"
    assert titles["remedies.py"] == "Two training loops before and after real fixes"
    shown = {name: cli("manual", name).stdout for name in titles}
    assert shown == {path.name.removesuffix(".md"): path.read_text(encoding="utf-8") for path in FILES}


@pytest.mark.parametrize(
    "asked", [["compare", "from-python"], ["Compare", "From", "Python"], ["docs/compare.md#from-python"]]
)
def test_a_section_by_its_words_or_by_a_link(cli, asked):
    assert cli("manual", *asked).stdout.startswith("## From Python\n")


def test_a_section_holds_its_code_and_subsections_and_no_more():
    assert manual.section(PAGE, "one-a") == "## One, `a`\n\n```sh\n# no heading\n```\n\n### Inner\n\nx\n"
    assert manual.section(PAGE, "two") == "## Two\n\ny\n"


@pytest.mark.parametrize(
    ("asked", "hint"),
    [
        (["comprae"], "Did you mean 'compare'"),
        (["cost_model"], "Did you mean 'cost_model.py'"),
        (["compare", "gate"], "Did you mean 'gates'"),
        (["../README.md"], "no page named"),
        (["train.py", "main"], "has no sections"),
    ],
)
def test_a_wrong_name_gets_a_hint(cli, asked, hint):
    done = cli("manual", *asked)
    assert (done.returncode, done.stdout) == (2, "")
    assert hint in done.stderr


def test_links_become_commands_outside_code():
    page = "[`a`](compare.md#gates), [b](#here), [c](scripts/train.py), `f[0](x)`, [d](https://example.org)"
    assert manual.with_commands_for_links(page) == (
        "`a` (`warphouse manual compare gates`), b, c (`warphouse manual train.py`), `f[0](x)`, [d](https://example.org)"
    )


def test_every_link_between_pages_becomes_a_command_that_works():
    shown = "".join(manual.with_commands_for_links(page.read_text(encoding="utf-8")) for page in DOCS.glob("*.md"))
    cited = set(CITATION.findall(shown))
    assert ("compare", "gates") in cited
    for name, anchor in cited:
        text = manual.find(name).read_text(encoding="utf-8")
        assert not anchor or manual.section(text, anchor).startswith("#")


def test_a_narrow_terminal_loses_nothing_of_a_table(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    with redirect_stdout(io.StringIO()) as shown:
        show_page(f"| column | meaning |\n| --- | --- |\n| `{'x' * 50}` | Some **words** |\n")
    assert shown.getvalue().count("x") == 50
    assert "**" not in shown.getvalue()
