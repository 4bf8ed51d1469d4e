"""The manual's examples run and give what it shows, and its links lead somewhere."""

import contextlib
import doctest
import importlib
import logging
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from click.testing import CliRunner

import fastml
from fastml.cli import main

from .doc_files import write_files

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
NOT_CODE = {"", "text", "csv", "json", "math"}
# Commands that install, build, test or benchmark. Every other one is run.
SETUP = re.compile(r"(\w+=\S* )*(pip |pytest\b|python3? -m venv |python setup\.py |export |\.ci/)")


def blocks_of(text):
    """Yield each fenced block's language, its code, and the number of lines before the code."""
    for match in BLOCK.finditer(text):
        indent, language, code = match.groups()
        yield language, re.sub(f"(?m)^{indent}", "", code), text.count("\n", 0, match.start(3))


def run_python(code, names, page, offset):
    exec(compile("\n" * offset + code, page, "exec"), names)


def run_pycon(code, names, page, offset):
    test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), offset)
    assert test.examples, f"{page.name}:{offset} has no >>>"
    assert not any(example.options.get(doctest.SKIP) for example in test.examples)
    test.globs, report = names, []  # it had made a copy
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    if runner.run(test, out=report.append, clear_globs=False).failed:
        pytest.fail("".join(report), pytrace=False)


def run_sh(code, names, page, offset):
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if not words or SETUP.match(line):
            continue
        if words[0] == "fastml" and not re.search(r"[|<>;&$*]|/dev/", line):
            result = CliRunner().invoke(main, words[1:], catch_exceptions=False)
            status, output = result.exit_code, result.output
        else:
            script = f'fastml() {{ {shlex.quote(sys.executable)} -m fastml "$@"; }}\n{line}'
            command = ["bash", "-e", "-o", "pipefail", "-c", script]
            done = subprocess.run(command, input="", capture_output=True, text=True)
            status, output = done.returncode, done.stderr
        assert not status, f"{page.name}: {line}\n{output}"


RUNNERS = {"python": run_python, "pycon": run_pycon, "sh": run_sh}


def run_page(page):
    text, names = page.read_text("utf-8"), {"__name__": "example"}
    assert "```" not in BLOCK.sub("", text), f"{page.name} has a block that was not understood"
    try:
        for language, code, offset in blocks_of(text):
            if language not in NOT_CODE:
                assert language in RUNNERS, f"{page.name}:{offset}: nothing runs {language}"
                RUNNERS[language](code, names, page, offset)
    finally:
        if "client" in names:
            names["client"].close()


@pytest.fixture(scope="module")
def named_files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("named"))


@pytest.fixture
def folder(named_files, tmp_path, monkeypatch):
    """Work among copies of the files that examples name, and undo what examples set."""
    shutil.copytree(named_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    levels = {logger: logger.level for logger in map(logging.getLogger, ["", "fastml"])}
    # jieba warns as it is imported, and leaves its dictionary open.
    warnings.filterwarnings("ignore", module=".*(jieba|pkg_resources)")
    warnings.filterwarnings("ignore", "unclosed file.*jieba", ResourceWarning)
    yield tmp_path
    for logger, level in levels.items():
        logger.setLevel(level)
    with contextlib.suppress(KeyError):
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page(page, folder):
    run_page(page)


@pytest.mark.parametrize(
    ("language", "code", "error"),
    [
        ("python", "1 / 0", ZeroDivisionError),
        ("pycon", ">>> 1 + 1\n3", pytest.fail.Exception),
        ("pycon", ">>> 1 + 1  # doctest: +SKIP\n3", AssertionError),
        ("sh", "fastml neighbours absent.bin king", AssertionError),
        ("sh", "fastml absent | cat", AssertionError),
        ("py", "pass", AssertionError),
    ],
)
def test_a_wrong_example_fails(language, code, error, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = tmp_path / "page.md"
    page.write_text(f"```{language}\n{code}\n```\n")
    with pytest.raises(error):
        run_page(page)


def test_the_examples_in_docstrings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [module.name for module in pkgutil.walk_packages(fastml.__path__, "fastml.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    results = [doctest.testmod(module, verbose=False) for module in modules]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)


def prose_of(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors_of(page):
    """Return the anchors that GitHub gives a page's headings."""
    titles = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
    return {*slugs, *(f"{slug}-{n}" for slug in slugs for n in range(1, slugs.count(slug)))}


def test_links_between_the_docs_lead_somewhere():
    for page in sorted({*PAGES, *ROOT.glob("*.md")}):
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {link}"
            assert not anchor or anchor in anchors_of(target), f"{page.name} links to {link}"
