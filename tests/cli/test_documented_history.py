"""The manual's history can be made from the examples, and prints what the page shows."""

import re
import shlex
import subprocess

from helpers import EXAMPLES, code_blocks

PAGE = "docs/compare.md"


def test_the_history_prints_what_the_page_shows(cli, tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    (copying,) = (block for block in code_blocks(PAGE, "sh") if "nightly" in block)
    subprocess.run(["sh", "-ec", copying], cwd=tmp_path, check=True)
    session = "".join(block for block in code_blocks(PAGE, "console") if "trend" in block)
    statuses = []
    for exchange in re.split(r"^\$ warphouse ", session, flags=re.MULTILINE)[1:]:
        command, *shown = exchange.splitlines()
        done = cli(*shlex.split(command))
        printed = [line.split() for line in (done.stdout + done.stderr).splitlines()]
        assert [line for line in shown if line != "..." and line.split() not in printed] == [], command
        statuses.append(done.returncode)
    assert statuses == [0, 0, 0, 1]
