"""What a user can say about a file that it does not say itself."""

import io
from typing import Any

from foldwise.arguments import DATE_ORDERS
from foldwise.declaration import ReadFields
from foldwise.errors import InputError
from foldwise.system.budget import limit_in_bytes
from foldwise.system.forking import refuse_broken_fork

_PARTITION_BYTES = 48_000_000


class ReadOptions(ReadFields):
    @classmethod
    def given(cls, memory_limit: str | int | None = None, **options: Any) -> "ReadOptions":
        """As a user gives them: the limit may be a size such as 2GB, or None for what is free."""
        return cls(**options, memory_limit=limit_in_bytes(memory_limit))

    def __post_init__(self) -> None:
        refuse_broken_fork()  # every way of reading a table passes here
        super().__post_init__()
        if self.decimal not in (None, ".", ","):
            raise InputError.saying(
                "--decimal takes '.' or ',', not '{decimal}'.", decimal=self.decimal
            )
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError.saying(
                "--date-order takes dmy, mdy or ymd, not '{date_order}'.",
                date_order=self.date_order,
            )
        if self.header_row is not None and self.header_row < 1:
            raise InputError.saying("--header-row counts lines from 1.")
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
            except (LookupError, ValueError):
                raise InputError.saying(
                    "--encoding '{encoding}' is unknown. Try utf-8, cp949 or cp1252.",
                    encoding=self.encoding,
                ) from None

    @property
    def partition_bytes(self) -> int:
        if self.memory_limit is None:
            return _PARTITION_BYTES
        return max(1, min(_PARTITION_BYTES, self.memory_limit // 20))
