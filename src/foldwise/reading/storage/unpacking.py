"""From whatever bytes arrive to a plain file on disk, and from there to UTF-8."""

import codecs
import gzip
import hashlib
import io
import shutil
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from foldwise.errors import InputError, reason_of
from foldwise.messages import say, sentences
from foldwise.notes import Note, series
from foldwise.system.files import Scratch

MAX_LINE_LENGTH = 32_000_000
# Real tables shrink up to a few hundredfold; only a run of one pattern nears deflate's 1,032.
MAX_EXPANSION = 500
ANY_EXPANSION_BYTES = 64_000_000

_BLOCK_BYTES = 1 << 20
_HASHED_BYTES = 64 << 20
# Among equals the earlier wins. CP949 adds only rare syllables to EUC-KR, and °C spells one.
_ENCODINGS = ["utf_8", "utf_16", "euc_kr", "cp1252", "cp949"]


@dataclass(frozen=True)
class Stamp:
    """A file as it was when it was opened."""

    path: Path
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = path.stat()
        return cls(path.absolute(), status.st_size, status.st_mtime_ns)

    def holds(self) -> bool:
        """Whether this process sees the file as it was."""
        try:
            return Stamp.of(self.path) == self
        except OSError:
            return False

    def check(self) -> None:
        try:
            unchanged = Stamp.of(self.path) == self
        except OSError as error:
            raise InputError.saying(
                "Cannot read {path} any more: {reason}. It must stay in place, and every "
                "worker of a cluster must see it at that path.",
                path=self.path,
                reason=reason_of(error),
            ) from error
        if not unchanged:
            raise InputError.saying(
                "{path} changed while it was being read. Run again once it is complete.",
                path=self.path,
            )


def spool(stream: BinaryIO, scratch: Scratch) -> Path:
    with scratch.new_file() as path, path.open("wb") as out:
        shutil.copyfileobj(stream, out, _BLOCK_BYTES)
    return path


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(ANY_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise InputError.saying(
            "{name} unpacks to over {limit} times its size, which is past the limit. If it "
            "really is a table, save it as an uncompressed CSV.",
            name=name,
            limit=MAX_EXPANSION,
        )


def gunzip(path: Path, name: str, scratch: Scratch) -> Path:
    with (
        path.open("rb") as packed,
        gzip.open(packed) as source,
        scratch.new_file() as plain,
        plain.open("wb") as out,
    ):
        try:
            while block := source.read(_BLOCK_BYTES):
                out.write(block)
                check_expansion(name, packed.tell(), out.tell())
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError.saying(
                "{name} is a damaged gzip file: {reason}. Copy it again.",
                name=name,
                reason=str(error),
            ) from error
    return plain


def as_utf8(
    path: Path, name: str, encoding: str | None, scratch: Scratch
) -> tuple[Path, str | None]:
    """A UTF-8 file with the same text, and the original's encoding if it was another."""
    encoding = codecs.lookup(encoding or find_encoding(_telling_bytes(path), name)).name
    if encoding in ("utf-8", "utf-8-sig"):
        return path, None
    # What Korean programs call EUC-KR is its superset.
    encoding = "cp949" if encoding == "euc_kr" else encoding
    with (
        path.open(encoding=encoding, newline="") as source,
        scratch.new_file() as recoded,
        recoded.open("w", encoding="utf-8", newline="") as out,
    ):
        try:
            shutil.copyfileobj(source, out, _BLOCK_BYTES)
        except UnicodeError as error:
            raise not_text(name, encoding.upper()) from error
    return recoded, "Windows-1252" if encoding == "cp1252" else encoding.upper()


def encoding_note(name: str, encoding: str, *, is_given: bool) -> Note:
    advice = "" if is_given else say("If its text looks wrong, pass --encoding.")
    return Note(
        "encoding",
        sentences(say("Read {name} as {encoding}.", name=name, encoding=encoding), advice),
    )


def not_text(name: str, encoding: str) -> InputError:
    return InputError.saying(
        "{name} is not {encoding} text. Name its encoding with --encoding, or save it as UTF-8.",
        name=name,
        encoding=encoding,
    )


def find_encoding(sample: bytes, name: str) -> str:
    """From some lines that are not ASCII."""
    if not sample:
        return "utf-8"
    from charset_normalizer import from_bytes

    # The library ranks by likeness to prose, which a table lacks: so no match is too odd, and
    # one with UTF-8, which is hardly ever chance, comes first.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=10)
    if not matches:
        raise not_text(name, series(["UTF-8", "UTF-16", "CP949", "Windows-1252"], "or"))
    ranked = [
        (encoding != "utf_8", match.chaos, _ENCODINGS.index(encoding))
        for match in matches
        for encoding in match.could_be_from_charset
    ]
    return _ENCODINGS[min(ranked)[-1]]


def _telling_bytes(path: Path) -> bytes:
    """The first lines that are not ASCII, wherever they are: only they show an encoding."""
    block = bytearray(_BLOCK_BYTES)
    with path.open("rb") as file:
        # UTF-16 cannot be cut into lines before it is decoded.
        if (start := file.read(1024)).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return start.decode("utf-16", "ignore").encode("utf-16")
        file.seek(0)
        while size := file.readinto(block):
            del block[size:]
            if not block.isascii():
                lines = io.BytesIO(block + file.readline(_BLOCK_BYTES))
                return b"".join([line for line in lines if not line.isascii()][:500])
    return b""


def hash_files(stamps: Sequence[Stamp]) -> str:
    """Of every byte up to 64 MB in all; beyond that, of the sizes and evenly spaced samples."""
    digest = hashlib.sha256()
    whole = sum(stamp.size for stamp in stamps) <= _HASHED_BYTES
    samples = max(2, 256 // len(stamps))
    length = max(256, _HASHED_BYTES // 4 // (samples * len(stamps)))
    for stamp in stamps:
        stamp.check()
        with stamp.path.open("rb") as file:
            if whole:
                while block := file.read(_BLOCK_BYTES):
                    digest.update(block)
                continue
            digest.update(str(stamp.size).encode())
            for index in range(samples):
                file.seek(max(0, stamp.size - length) * index // (samples - 1))
                digest.update(file.read(length))
    return digest.hexdigest()
