"""Runs the manual's snippets, page by page, in a folder that holds the real recordings.

A snippet whose first line is a comment with a file's name is saved under that name.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mainlobe.app.reference import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def snippets(page):
    return re.findall(r"^```(python|sh|toml)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_every_snippet_runs(page, data, tmp_path, monkeypatch):
    shutil.copytree(data, tmp_path, copy_function=os.symlink, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "__main__"}
    for language, text in snippets(page):
        if file := re.match(r"# (\S+\.(?:py|toml))\n", text):
            Path(file[1]).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "sh":
            done = subprocess.run(["bash", "-ec", text], capture_output=True, text=True, check=False)
            assert done.returncode == 0, text + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor


def test_the_node_reference_is_current_and_explains_every_setting():
    assert (ROOT / "docs/nodes.md").read_text("utf-8") == reference()
    assert not re.findall(r"^\| (\S+) .*\|  \|$", reference(), re.MULTILINE)
