"""Filling templates, so that users' text stays text."""

from importlib import metadata

from jinja2 import Environment, PackageLoader, PrefixLoader, StrictUndefined

from foldwise.formatting import number, printable


def render(template: str, **values: object) -> str:
    """`template` is a package and a file in its templates folder, such as lab/lab.html."""
    packages = {"report", template.partition("/")[0]}
    environment = Environment(
        loader=PrefixLoader({name: PackageLoader(f"foldwise.{name}") for name in packages}),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "kind": lambda value: type(value).__name__}
    page = environment.get_template(template).render(version=metadata.version("foldwise"), **values)
    # A file's name may hold bytes that are no text at all.
    return printable(page).encode(errors="replace").decode()
