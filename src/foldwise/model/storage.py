"""Reading and writing model files."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from foldwise.errors import InputError, reason_of
from foldwise.messages import Message, say
from foldwise.model import format_1, format_2
from foldwise.model.schema import FORMAT, FORMAT_VERSION, Caution, ModelData
from foldwise.model.validation import validate
from foldwise.model.wordings import messages_in, wordings_of
from foldwise.system.files import PathLike

M = TypeVar("M", bound=ModelData)


def _with_messages(model: M, messages: dict[str, Message]) -> M:
    inference = model.inference
    errors, tests = (
        messages.get(t, t) for t in (inference.explanation, inference.term_test_method)
    )
    return replace(
        model,
        inference=replace(inference, explanation=errors, term_test_method=tests),
        cautions=tuple(Caution(c.code, messages.get(c.message, c.message)) for c in model.cautions),
    )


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

    texts = [model.inference.explanation, model.inference.term_test_method]
    texts += [caution.message for caution in model.cautions]
    fields = msgspec.to_builtins(model, enc_hook=str)
    if wordings := wordings_of(texts):
        fields["wordings"] = wordings
    return lay_out(fields, "") + "\n"


def read_model(path: PathLike, kind: type[M]) -> M:
    file = Path(path)
    if file.is_dir():
        file /= "model.json"
    try:
        content = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        message = say("Cannot read the model {file}: {reason}.", file=file, reason=reason_of(error))
        raise InputError(message) from error
    foreign = say(
        "{file} is not a foldwise model. Name the model.json that `foldwise fit` wrote.", file=file
    )
    if not content.lstrip().startswith(b"{"):
        raise InputError(foreign)
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format != FORMAT:
            raise InputError(foreign)
        if isinstance(header.format_version, int) and header.format_version > FORMAT_VERSION:
            raise InputError.saying(
                "{file} was saved by a newer foldwise (format {version}; this one reads up to "
                "{newest}). Upgrade foldwise.",
                file=file,
                version=header.format_version,
                newest=FORMAT_VERSION,
            )
        if header.format_version == 1:
            model = msgspec.convert(format_2.upgrade(format_1.upgrade(content)), kind)
        elif header.format_version == 2:
            model = msgspec.convert(format_2.upgrade(msgspec.json.decode(content)), kind)
        else:
            model = msgspec.json.decode(content, type=kind)
        validate(model)
        return _with_messages(model, messages_in(content))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError.saying(
            "The model {file} is damaged or cut short ({reason}). Copy it or fit it again.",
            file=file,
            reason=reason_of(error),
        ) from error
