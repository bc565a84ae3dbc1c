"""What a user can say about a file that it does not say itself."""

import io
from dataclasses import dataclass
from typing import Any

from foldwise import arguments
from foldwise.errors import InputError
from foldwise.system.budget import limit_in_bytes
from foldwise.system.forking import refuse_broken_fork

DATE_ORDERS = ("dmy", "mdy", "ymd")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "bar": "|"}
_PARTITION_BYTES = 48_000_000


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    na: tuple[str, ...] = ()
    header_row: int | None = None
    keep_case: bool = False
    memory_limit: int | None = None

    @classmethod
    def given(cls, memory_limit: str | int | None = None, **options: Any) -> "ReadOptions":
        """As a user gives them: None is the default, and the limit may be a size such as 2GB."""
        said = {name: value for name, value in options.items() if value is not None}
        return cls(**said, memory_limit=limit_in_bytes(memory_limit))

    def __post_init__(self) -> None:
        refuse_broken_fork()  # every way of reading a table passes here
        for name in ("encoding", "sheet", "separator", "decimal", "date_order"):
            object.__setattr__(self, name, arguments.text(name, getattr(self, name)))
        object.__setattr__(self, "header_row", arguments.whole("header_row", self.header_row))
        object.__setattr__(self, "keep_case", arguments.switch("keep_case", self.keep_case))
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
                raise InputError(f"--separator takes one character or 'tab', not '{separator}'.")
            object.__setattr__(self, "separator", separator)
        spellings = (word for word in arguments.several("na", self.na) if word is not None)
        object.__setattr__(self, "na", tuple(str(spelling).strip() for spelling in spellings))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not '{self.decimal}'.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"--date-order takes dmy, mdy or ymd, not '{self.date_order}'.")
        if self.header_row is not None and self.header_row < 1:
            raise InputError("--header-row counts lines from 1.")
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f"--encoding '{self.encoding}' is unknown. Try utf-8, cp949 or cp1252."
                ) from None

    @property
    def partition_bytes(self) -> int:
        if self.memory_limit is None:
            return _PARTITION_BYTES
        return max(1, min(_PARTITION_BYTES, self.memory_limit // 20))
