"""Reading and writing model files."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from foldwise.errors import InputError
from foldwise.model import format_1, format_2
from foldwise.model.schema import FORMAT, FORMAT_VERSION, ModelData
from foldwise.model.validation import validate
from foldwise.system.files import PathLike

M = TypeVar("M", bound=ModelData)


class _Header(msgspec.Struct):
    format: object = None
    format_version: object = None


def to_json(model: ModelData) -> str:
    """Indented JSON with each input, term, axis and row of numbers on a line of its own."""

    def lay_out(value: object, indent: str) -> str:
        inner = indent + "  "
        if isinstance(value, dict) and value and (len(indent) < 4 or "axes" in value):
            lines = [f"{inner}{lay_out(k, inner)}: {lay_out(v, inner)}" for k, v in value.items()]
            return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
        if isinstance(value, tuple) and value and isinstance(value[0], dict | tuple):
            lines = [inner + lay_out(item, inner) for item in value]
            return "[\n" + ",\n".join(lines) + f"\n{indent}]"
        return json.dumps(value, ensure_ascii=False)

    return lay_out(msgspec.to_builtins(model, enc_hook=str), "") + "\n"


def read_model(path: PathLike, kind: type[M]) -> M:
    file = Path(path)
    if file.is_dir():
        file /= "model.json"
    try:
        content = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise InputError(f"Cannot read the model {file}: {error.strerror}.") from error
    foreign = f"{file} is not a foldwise model. Name the model.json that `foldwise fit` wrote."
    if not content.lstrip().startswith(b"{"):
        raise InputError(foreign)
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format != FORMAT:
            raise InputError(foreign)
        if isinstance(header.format_version, int) and header.format_version > FORMAT_VERSION:
            raise InputError(
                f"{file} was saved by a newer foldwise (format {header.format_version}; this one "
                f"reads up to {FORMAT_VERSION}). Upgrade foldwise."
            )
        if header.format_version == 1:
            model = msgspec.convert(format_2.upgrade(format_1.upgrade(content)), kind)
        elif header.format_version == 2:
            model = msgspec.convert(format_2.upgrade(msgspec.json.decode(content)), kind)
        else:
            model = msgspec.json.decode(content, type=kind)
        validate(model)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"The model {file} is damaged or cut short ({error}). Copy it or fit it again."
        ) from error
    return model
