"""Parsing every chunk of a text file, here or on workers, to one type for each column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from foldwise.reading.cells.census import is_missing
from foldwise.reading.cells.vocabulary import PADDING
from foldwise.reading.delimited.chunks import Chunk
from foldwise.reading.delimited.records import LineStart
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.storage.keepers import Batch, Keeper
from foldwise.reading.storage.pieces import Body, Span, cuts, row_bytes


@dataclass(frozen=True)
class _Found:
    """What parsing one chunk showed."""

    end: LineStart
    rows: int
    empty_rows: int
    row_bytes: float
    dtypes: list[pl.DataType]
    with_words: set[int]


def parse_all(
    first: Chunk, expected: Sequence[pl.DataType], options: ReadOptions, keeper: Keeper
) -> tuple[Body, list[pl.DataType], int]:
    """The rows, each column's type, and the number of empty rows that were skipped."""
    parsed: list[tuple[Chunk, Batch, _Found]] = []
    start, dtypes, with_words = first.start, list(expected), frozenset[int]()
    while start.offset < first.file.end:
        chunks = [replace(first, start=start)]
        while len(chunks) < keeper.at_once and (following := chunks[-1].likely_next()):
            chunks.append(following)
        results = keeper.make(partial(_parse, dtypes, with_words), chunks)
        for chunk in chunks:
            if chunk.start != start:
                break  # a stray quote misled the count, so its rows and errors mean nothing
            batch, found = next(results)
            parsed.append((chunk, batch, found))
            start, with_words = found.end, with_words | found.with_words
            pairs = zip(found.dtypes, dtypes, strict=True)
            dtypes = [own if own == pl.String else known for own, known in pairs]

    # Where another chunk turned a column back into text, these need its text too.
    stale = {place: chunk for place, (chunk, _, own) in enumerate(parsed) if own.dtypes != dtypes}
    for place in stale:
        keeper.discard(parsed[place][1])
    again = keeper.make(partial(_parse, dtypes, with_words), list(stale.values()))
    for (place, chunk), (batch, found) in zip(stale.items(), again, strict=True):
        parsed[place] = chunk, batch, found

    spans = [
        Span(batch, *cut, written=chunk)
        for chunk, batch, found in parsed
        for cut in cuts(found.rows, found.row_bytes, options)
    ]
    stored = [pl.Float64() if dtype == pl.Int64 else dtype for dtype in dtypes]
    return Body(spans, keeper), stored, sum(found.empty_rows for _, _, found in parsed)


def _parse(
    dtypes: Sequence[pl.DataType], with_words: Collection[int], chunk: Chunk
) -> tuple[pl.DataFrame, _Found]:
    tried = [pl.String() if p in with_words else dtype for p, dtype in enumerate(dtypes)]
    frame, end, empty_rows = chunk.parse(tried)
    frame, more_words = _narrowed(frame, dtypes)
    found = _Found(end, frame.height, empty_rows, row_bytes(frame), frame.dtypes[:-1], more_words)
    # Parsing as integers proved that no cell has a mark; the chunk can give their digits.
    # One at a time, since casting the frame would copy all of its columns.
    *columns, lines = frame
    columns = [cells.cast(pl.Float64) if cells.dtype == pl.Int64 else cells for cells in columns]
    return pl.DataFrame([*columns, lines]), found


def _narrowed(frame: pl.DataFrame, dtypes: Sequence[pl.DataType]) -> tuple[pl.DataFrame, set[int]]:
    """Turn columns that were read as text into the numbers expected of them, where they are.

    Also gives the positions in which a word such as NA stood for a missing number.
    """
    columns, with_words = frame.get_columns(), set()
    for position, dtype in enumerate(dtypes):
        text = columns[position]
        if text.dtype == dtype:
            continue
        numbers = text.cast(dtype, strict=False)
        if numbers.null_count() > text.null_count():
            unread = text.filter(numbers.is_null()).unique().str.strip_chars(PADDING)
            if not is_missing(unread, ()).all():
                continue
            with_words.add(position)
        if dtype != pl.Int64 or not text.str.contains("^0[0-9]").any():
            columns[position] = numbers
    return pl.DataFrame(columns), with_words
