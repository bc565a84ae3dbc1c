"""`foldwise.compare`, and the comparison that it returns."""

import html
import os
from dataclasses import asdict, dataclass, field
from typing import Any

from msgspec import structs

from foldwise.errors import InputError
from foldwise.keywords import for_python
from foldwise.language import speaking
from foldwise.messages import joined, worded
from foldwise.system.files import PathLike
from foldwise.workflow.comparing.pairing import Paired, pair
from foldwise.workflow.comparing.record import LossRecord, read_record, record_of
from foldwise.workflow.findings import Findings


@dataclass(frozen=True, repr=False)
class Comparison(Paired):
    """`validation` and `test` each hold a's loss less b's, with a paired 95% interval."""

    _language: str | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        from foldwise.terminal.comparison_screen import comparison_screen
        from foldwise.terminal.output import as_text

        with speaking(self._language):
            return as_text(comparison_screen(self))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        with speaking(self._language):
            notes = [{"code": note.code, "message": worded(note.message)} for note in self.notes]
        return {name: own for name, own in asdict(self).items() if name != "_language"} | {
            "notes": notes
        }


@for_python
def compare(
    a: Findings | PathLike, b: Findings | PathLike, *, language: str | None = None
) -> Comparison:
    """Compare two fits on the rows that both held out. Above 0 favours `b`.

    Each is a result of `fit`, or the folder that one was saved in. Choose between them on
    `validation`, so that the test stays a test.

    Raises InputError if their tables, targets, splits or weights differ.
    """
    return Comparison(**vars(pair(_record(a), _record(b))), _language=language)


def _record(given: object) -> LossRecord:
    if isinstance(given, Findings):
        return record_of(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError.saying(
            "compare takes two results of fit, or the folders that they were saved in; got a "
            "{kind}.",
            kind=type(given).__name__,
        )
    record = read_record(given)
    return structs.replace(record, model=joined([os.fspath(given), record.model], ": "))
