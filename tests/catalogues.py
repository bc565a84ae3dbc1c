"""Run this to bring the catalogues up to date with the source, and to compile them.

It stands in for `pybabel update` and `pybabel compile`, which fails on a sentence such as
"95% interval" because it takes `% i` for a placeholder.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

ROOT = Path(__file__).parents[1]
FILES = sorted(ROOT.glob("src/foldwise/locale/*/LC_MESSAGES/foldwise.po"))


def read(path):
    with path.open("rb") as file:
        return read_po(file)


def extract():
    """Every message of the source."""
    with tempfile.TemporaryDirectory() as folder:
        template = Path(folder, "foldwise.pot")
        pybabel = [sys.executable, "-m", "babel.messages.frontend", "-q"]
        options = ["-F", "pyproject.toml", "-o", template]
        subprocess.run([*pybabel, "extract", *options, "src"], cwd=ROOT, check=True)
        return read(template)


def updated(path, template):
    catalogue = read(path)
    catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
    return catalogue


def write(catalogue, path):
    for message in catalogue:
        message.flags.clear()  # Babel's guesses at the kind of placeholders
    with path.open("wb") as file:
        write_po(file, catalogue, width=0, no_location=True, sort_output=True, ignore_obsolete=True)
    with path.with_suffix(".mo").open("wb") as file:
        write_mo(file, catalogue)


def forms(text):
    """Of a message or its translation: one, or the singular and the plurals."""
    return (text,) if isinstance(text, str) else tuple(text)


if __name__ == "__main__":
    for path in FILES:
        write(catalogue := updated(path, extract()), path)
        for message in catalogue:
            if not all(forms(message.string)):
                print(f"{catalogue.locale} lacks: {forms(message.id)[0]}")
