"""The page on other tools prints what it shows."""

import duckdb
import pytest

from helpers import code_blocks

PAGE = "docs/own-tools.md"


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_the_examples_print_what_the_page_shows(examples, tmp_path, monkeypatch, capsys):
    (tmp_path / "warehouse").symlink_to(examples._backend.location)
    monkeypatch.chdir(tmp_path)
    (statements,) = code_blocks(PAGE, "sql")
    with duckdb.connect("own.duckdb") as connection:
        printed = ["".join(",".join(map(str, row)) + "\n" for row in connection.execute(statements).fetchall())]
    whole_programs = [block for block in code_blocks(PAGE, "python") if "import warphouse" in block]
    for program in whole_programs:
        exec(program, {})
        printed.append(capsys.readouterr().out)
    assert printed == code_blocks(PAGE, "text")
