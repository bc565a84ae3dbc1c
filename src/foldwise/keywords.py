"""Speaking to a Python caller in keywords. Messages are written with the command's flags."""

import difflib
import functools
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypedDict, TypeVar, get_args

from foldwise.arguments import SWITCH, flag
from foldwise.declaration import OPTIONS
from foldwise.errors import FoldwiseError
from foldwise.language import speaking
from foldwise.messages import say, sentences, worded

P = ParamSpec("P")
R = TypeVar("R")
_OTHERS = ("interval", "keep", "dialect", "table", "alphas", "random_state")  # not those of `fit`
_KEYWORDS = {flag(name): name for name in [*OPTIONS, *_OTHERS]}
_WORD = "|".join(word for option in OPTIONS.values() for word in option.kind.words if word)
_QUOTED = r"""(?<!\w)(?:'.*?'|".*?")(?!\w)"""  # the user's own text, and not an apostrophe
_VALUE = rf"{_QUOTED}|(?:{_WORD})\b(?: or (?:{_WORD})\b)*|\d(?:[.,]?\d|e[-+]\d)*\b"
_FLAG = rf"(?<![^\s(])({'|'.join(_KEYWORDS)})(?![\w/-]|\.\w)"  # and not part of a file's name


class ReadKeywords(TypedDict, total=False):
    """The options of reading, as `fit` and a model's methods take them."""

    sheet: str | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    na: str | float | Iterable[str | float] | None
    header_row: int | None
    keep_case: bool | None
    memory_limit: str | int | None


def with_keywords(message: str) -> str:
    """`--alpha 0` becomes `alpha=0`, `--solver gd` `solver="gd"`, and `--drop` `drop=`."""

    def spell(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        name, value = _KEYWORDS[match[1]], match[2] or ""
        if name in OPTIONS and OPTIONS[name].kind is SWITCH:
            return f"{name}=True" + match[0].removeprefix(match[1])
        if not value.startswith(("'", '"')):
            value = re.sub(rf"\b({_WORD})\b", r'"\1"', f"[{value}]" if "," in value else value)
        return f"{name}={value}" + "," * message.startswith(" --", match.end())

    # ASCII, as a Korean particle follows a flag or a quote with no space.
    return re.sub(rf"(?as){_QUOTED}|{_FLAG}(?: ({_VALUE}))?", spell, message)


def for_python(function: Callable[P, R]) -> Callable[P, R]:
    """Make a public function's errors name keywords, and suggest one for a misspelt keyword.

    `**options: Unpack[SomeTypedDict]` shows in `help` as the keywords that editors see in it.
    A `language` keyword holds for the whole call. In a method, it is `self._language` by default.
    """
    signature = inspect.signature(function)
    known = dict(signature.parameters)
    if (last := list(known.values())[-1]).kind is last.VAR_KEYWORD:
        for name, kind in get_args(known.pop(last.name).annotation)[0].__annotations__.items():
            known[name] = inspect.Parameter(name, last.KEYWORD_ONLY, default=None, annotation=kind)

    def call(*args: P.args, **keywords: P.kwargs) -> R:
        try:
            return function(*args, **keywords)
        except FoldwiseError as error:
            error.args = (with_keywords(worded(error.message)),)
            raise
        except TypeError:
            for name in sorted(keywords.keys() - known):
                near = difflib.get_close_matches(name, known, n=1)
                hint = say("Did you mean '{name}'?", name=near[0]) if near else ""
                fault = say(
                    "{function}() has no option '{name}'.", function=function.__name__, name=name
                )
                raise TypeError(worded(sentences(fault, hint))) from None
            raise

    def call_speaking(*args: P.args, **keywords: P.kwargs) -> R:
        code: Any = keywords.get("language")
        if code is None and "self" in known:
            code = vars(args[0])["_language"]
        with speaking(code, "language="):
            return call(*args, **keywords)

    public = functools.wraps(function)(call_speaking if "language" in known else call)
    vars(public)["__signature__"] = signature.replace(parameters=list(known.values()))
    return public
