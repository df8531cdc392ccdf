"""Every command in the pages that a newcomer reads first works, and prints what its page shows."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import EXAMPLES, ROOT, code_blocks, rows

PAGES = ["README.md", "docs/tutorial.md", "docs/troubleshooting.md"]
# These install packages or change the caller's shell, so they are not run.
INSTALLING = {"make ingest", "make test", ". .venv/bin/activate", "pip install -e '.[altair]'"}
# This needs a GPU, so it gets a dry run, and an example stands in for its capture.
RECORDING = "warphouse record --tool torch --tool plain --out profiles/mine -- python train.py"
# These read SQL at a prompt.
SHELLS = {"warphouse shell", "duckdb -readonly warehouse/warehouse.duckdb"}
# A command in a `sh` block shows no output, so this is what the text around it promises.
MUST_HOLD = {
    "warphouse query findings --param run=mine": "CUDA graph",
    "warphouse runs": "vit-eager",
    "warphouse report llama-baseline llama-slow-optimizer --output report.html": "17% slower",
}


def blocks(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def plain_lines(text):
    """Without blank lines, the rules of tables, or the spaces that align their columns."""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip("─ ")]


def shows(shown, printed):
    """Whether `shown` is all of `printed`, in order. A line `...` stands for one line or more."""
    patterns = [r"(?:.*\n)+" if line == "..." else re.escape(line) + "\n" for line in plain_lines(shown)]
    return bool(re.fullmatch("".join(patterns), "".join(f"{line}\n" for line in plain_lines(printed))))


class Reader:
    """Follows a page from the top, in a folder with its own copy of the examples' warehouse."""

    def __init__(self, cli, capsys):
        self.cli, self.capsys = cli, capsys

    def run(self, command):
        program, *arguments = shlex.split(command)
        assert program == "warphouse", command
        return self.cli(*arguments, env={"COLUMNS": "120"})

    def console(self, block):
        command, _, shown = block.removeprefix("$ ").partition("\n")
        done = self.run(command)
        printed = done.stdout + done.stderr
        assert shows(shown, printed), f"{command}\n{printed}"
        assert (done.returncode != 0) == shown.startswith("error:"), command

    def sh(self, block):
        for line in block.splitlines():
            command = line.partition("  #")[0].strip()
            if command == RECORDING:
                self.record(command)
            elif command in SHELLS:
                self.shell(command)
            elif command not in INSTALLING:
                self.command_without_shown_output(command)

    def python(self, block):
        """A comment on a line of its own shows what the code prints."""
        self.capsys.readouterr()
        exec(block, {})
        shown = [line.removeprefix("# ") for line in block.splitlines() if line.startswith("# ")]
        assert self.capsys.readouterr().out.splitlines() == shown

    def record(self, command):
        dry_run = self.run(command.replace(" -- ", " --dry-run -- "))
        assert dry_run.returncode == 0, dry_run.stderr
        shutil.copytree(EXAMPLES / "vit-eager", "profiles/mine")
        assert self.run("warphouse ingest profiles/mine").returncode == 0

    def shell(self, command):
        program, *arguments = shlex.split(command)
        question = "SELECT 'steps: ' || count(*) FROM steps WHERE run = 'vit-eager';"
        installed = Path(sys.executable).with_name(program)
        done = subprocess.run([installed, *arguments], input=question, capture_output=True, text=True, timeout=120)
        assert "steps: 6" in done.stdout, done.stderr

    def command_without_shown_output(self, command):
        done = self.run(command)
        assert done.returncode == 0, done.stderr
        output_file = command.partition("--output ")[2]
        result = Path(output_file).read_text(encoding="utf-8") if output_file else done.stdout
        assert MUST_HOLD[command] in result, command


@pytest.mark.parametrize("page", PAGES)
def test_every_command_does_what_its_page_shows(page, all_examples, cli, capsys, tmp_path, monkeypatch):
    shutil.copytree(all_examples._backend.location, tmp_path / "warehouse")
    monkeypatch.chdir(tmp_path)
    reader = Reader(cli, capsys)
    follow = {"console": reader.console, "sh": reader.sh, "python": reader.python}
    assert blocks(page)
    for language, block in blocks(page):
        follow[language](block)


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [("a  1\nb 2\nc 3", True), ("a 1\n...", True), ("a 1\nb 2", False), ("b 2\na 1\n...", False), ("a 9\n...", False)],
)
def test_shown_output_must_be_whole_and_in_order(shown, is_right):
    assert shows(shown, "a 1\n─ ─\nb 2\nc 3\n") == is_right


def test_make_ingest_ends_with_the_readme_s_first_answer():
    makefile = (ROOT / "Makefile").read_text(encoding="utf-8")
    last_command = re.search(r"^\t@\$\(BIN\)/(.+)\nelse$", makefile, re.MULTILINE)[1]
    assert code_blocks("README.md", "console")[0].startswith(f"$ {last_command}\n")


def test_the_first_example_has_only_the_ranges_of_pytorch_s_optimizer(all_examples):
    named = rows(all_examples, "SELECT DISTINCT name FROM ranges WHERE run = 'vit-eager' AND kind <> 'operator'")
    assert {name for (name,) in named} == {"Optimizer.step#AdamW.step", "Optimizer.zero_grad#AdamW.zero_grad"}


def test_the_glossary_has_each_term_once():
    terms = re.findall(r"\*\*(.+?)\*\*", (ROOT / "docs/glossary.md").read_text(encoding="utf-8").lower())
    assert terms
    assert sorted(terms) == sorted(set(terms))
