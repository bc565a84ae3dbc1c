"""Tables and text in which users' words stay plain words."""

import io
from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from foldwise.formatting import printable
from foldwise.messages import worded


def text(words: str, style: str = "") -> Text:
    return Text(printable(worded(words)), style)


def heading(words: str) -> Text:
    """After an empty line."""
    return Text("\n") + text(words, "bold")


def grid(
    rows: Iterable[Sequence[str]],
    header: Sequence[str] = (),
    *,
    numeric: bool = False,
    unbroken: Sequence[int] = (),
) -> RenderableType:
    """Indented columns. With `numeric`, all but the first are aligned right.

    Those, and the columns at the positions in `unbroken`, never wrap.
    """
    rows = list(rows)
    table = Table(box=None, show_header=bool(header), header_style="dim", pad_edge=False)
    for position, title in enumerate(header or [""] * len(rows[0])):
        right = numeric and position > 0
        table.add_column(
            text(title),
            justify="right" if right else "left",
            overflow="fold",
            no_wrap=right or position in unbroken,
        )
    for row in rows:
        table.add_row(*(text(worded(cell).replace("\n", " ")) for cell in row))
    return Padding(table, (0, 0, 0, 2), expand=False)


def paragraph(words: str, style: str = "") -> RenderableType:
    return Padding(text(words, style), (0, 0, 0, 2), expand=False)


def show(screen: RenderableType) -> None:
    console = Console()
    if console.is_terminal:
        console.print(screen)
    else:
        print(as_text(screen))


def as_text(screen: RenderableType) -> str:
    buffer = io.StringIO()
    Console(file=buffer, width=100, force_jupyter=False, color_system=None).print(screen)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())
