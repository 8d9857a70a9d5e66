"""Runs the blocks of code in the README and the manual, as development.md describes."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run: [^\n]+ -->\s+)?^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
DEMO = "susiemix demo --out demo"


def shell(code, folder):
    subprocess.run(["bash", "-euo", "pipefail", "-c", code], cwd=folder, check=True)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    shell(DEMO, folder)
    return folder


def blocks(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for mark, language, code in found if not mark and language != "text"]


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_a_page_runs_as_written(page, demo, tmp_path, monkeypatch):
    if not any(DEMO in code for language, code in blocks(page) if language == "sh"):
        shutil.copytree(demo, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    variables = {"__name__": "__main__"}
    for language, code in blocks(page):
        assert language in {"sh", "python"}, f"Name its language, or mark it as not run:\n{code}"
        if language == "sh":
            shell(code, tmp_path)
        else:
            exec(compile(code, page.name, "exec"), variables)
