"""Every code block of the manual, every example and every docstring's example runs."""

import doctest
import importlib
import json
import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import treesearch as ts

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_code_blocks_run_in_order(page, tmp_path, monkeypatch, request):
    """A block that opens with a file's name in a comment is that file. Text blocks are output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names, printed = {"__name__": "manual"}, ""
    capsys = request.getfixturevalue("capsys")
    for language, code in blocks(page):
        if "../shared" in code:
            code = code.replace("../shared", str(request.getfixturevalue("shared")))
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            printed = capsys.readouterr().out
            if named := re.match(r"# (\w+\.py)\n", code):
                Path(named[1]).write_text(code)
        elif language == "sh":
            # .ci/run and .ci/wheel do the installing, which needs a network.
            script = re.sub(r"python3 -m venv .*&& \.venv/bin/", "", code)
            if not script.startswith("pytest"):
                printed = subprocess.check_output(["bash", "-ec", script], text=True)
        elif language == "json":
            Path("example.json").write_text(code)
            assert (
                ts.load("example.json").to_dict()["counts"]
                == json.loads(code)["nodes"]["counts"][0]
            )
        elif language == "toml":
            assert tomllib.loads(code)["project"]["entry-points"]
        else:
            assert language == "text"
            assert code.strip() in printed


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_examples_run_and_make_the_manuals_pictures(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [example.name])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
    for picture in tmp_path.glob("*.svg"):
        kept = ROOT / "docs" / "pictures" / picture.name
        words = [
            sorted(re.findall(r">([^<]+)</text>", p.read_text("utf-8"))) for p in (picture, kept)
        ]
        assert words[0] == words[1]


def test_docstring_examples():
    sources = [path for name in ("treesearch", "combiners") for path in (ROOT / name).rglob("*.py")]
    paths = [path.relative_to(ROOT) for path in sources if ">>>" in path.read_text("utf-8")]
    modules = [importlib.import_module(".".join(path.with_suffix("").parts)) for path in paths]
    assert {doctest.testmod(module).failed for module in modules} == {0}
