"""The manual's examples run, its links lead somewhere, and it names every option."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from foldwise.cli.app import app
from foldwise.columns import inputs as encoding
from foldwise.model import schema as data

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def examples(page):
    """Python blocks, and the `foldwise` lines of shell blocks."""
    blocks = re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S
    )
    for language, code in blocks:
        if language == "python":
            yield code
        else:
            lines = re.findall(r"^(?:uv run )?foldwise (.*)", code.replace("\\\n", " "), re.M)
            yield from (shlex.split(line, comments=True) for line in lines)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda p: p.name
)
def test_examples_run(page, run):
    shutil.copytree(ROOT / "examples", "examples")
    names = {"__name__": "example"}
    for example in examples(page):
        if isinstance(example, str):
            exec(compile(example, page.name, "exec"), names)
        else:
            done = run(*example)
            assert done.returncode == 0, (example, done.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8"))
    targets = [(page.parent / (name or page.name), anchor) for name, anchor in links]
    assert [path for path, _ in targets if not path.exists()] == []
    assert [(path.name, own) for path, own in targets if own and own not in anchors(path)] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_names_every_option():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    commands = typer.main.get_command(app).commands.values()
    flags = {
        flag for command in commands for p in command.params for flag in p.opts if flag[:2] == "--"
    }
    assert [flag for flag in flags if not re.search(rf"{flag}\b", text)] == []


def test_the_format_page_names_every_field():
    text = (ROOT / "docs" / "model-format.md").read_text(encoding="utf-8")
    kinds = [*vars(data).values(), *vars(encoding).values()]
    kinds = [kind for kind in kinds if kind is not encoding.Atom]  # imported there, but not saved
    fields = {name for kind in kinds for name in getattr(kind, "__struct_fields__", ())}
    assert len(fields) > 40
    assert [name for name in fields if f"`{name}`" not in text] == []
