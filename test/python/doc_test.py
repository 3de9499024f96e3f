"""The examples in Python and SQL of the README and the manual. test/doc/ has those in C and shell."""

import contextlib
import runpy
import sqlite3
import subprocess

import pytest
from support import ROOT, random

import convoy

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("doc/**/*.md"))]


def pages_with(language):
    return pytest.mark.parametrize(
        "page",
        [page for page in PAGES if f"```{language}\n" in page.read_text("utf-8")],
        ids=lambda page: page.name,
    )


def blocks(page, language, folder):
    """Gives the file of each block, and the reason not to run it."""
    command = ["awk", "-v", f"folder={folder}", "-f", ROOT / "test/doc/blocks.awk", page]
    rows = [row.split("|", 4) for row in subprocess.check_output(command, text=True).splitlines()]
    found = [(folder / line, reason) for line, its_language, _, _, reason in rows if its_language == language]
    assert found
    return found


@pages_with("python")
def test_each_python_example_convolves_on_convoy(page, tmp_path, counted, capsys):
    for block, reason in blocks(page, "python", tmp_path):
        if reason:
            compile(block.read_text("utf-8"), block, "exec")
            continue
        calls = counted("calls")
        runpy.run_path(str(block))
        assert counted("calls") > calls or "Region 1" in capsys.readouterr().out  # explain is not counted
        assert counted("fallbacks") == 0


@pages_with("sql")
def test_each_query_finds_a_record(page, tmp_path):
    path = tmp_path / "find-db.sqlite"
    convoy.conv(
        random(1, 8, 8, 8), random(8, 8, 3, 3), context=convoy.Context(user_db=path, find_mode="hybrid")
    )
    with contextlib.closing(sqlite3.connect(path)) as database:
        for block, _ in blocks(page, "sql", tmp_path):
            assert database.execute(block.read_text("utf-8")).fetchall()
