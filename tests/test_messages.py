"""Text for users keeps its template and values, from where it is made to where it is shown."""

import ast
import pickle
import re
from gettext import NullTranslations
from pathlib import Path
from string import Formatter

import pytest

import foldwise
from foldwise.errors import MissingExtraError
from foldwise.messages import say

ROOT = Path(foldwise.__file__).parent
FILES = list(ROOT.rglob("*.py"))
TEMPLATES = {"say": 1, "saying": 1, "say_counted": 2}
TAKES_A_MESSAGE = {"Note": 1} | dict.fromkeys(
    ["InputError", "ConvergenceError", "MissingExtraError", "NotFiniteError"], 0
)


def called(node):
    return (
        getattr(node.func, "id", getattr(node.func, "attr", "")) if type(node) is ast.Call else ""
    )


def is_plain(node, scope, seen=()):
    """Whether it is surely text that has no template. Names are followed within `scope`."""
    match node:
        case ast.Constant(str(text)):
            return bool(re.search("[A-Za-z]{2}", text))
        case ast.JoinedStr(parts):
            return any(is_plain(part, scope, seen) for part in parts)
        case ast.BinOp() | ast.Call(ast.Name("str" | "counted")):
            return True
        case ast.Call(ast.Attribute(attr="join" | "format" | "strip" | "capitalize")):
            return True
        case ast.IfExp(_, first, second) | ast.Starred(first as second):
            return is_plain(first, scope, seen) or is_plain(second, scope, seen)
        case ast.Call(ast.Name("joined"), [ast.List(parts), *_]) | ast.BoolOp(_, parts):
            return any(is_plain(part, scope, seen) for part in parts)
        case ast.Call(ast.Name("sentences"), parts):
            return any(is_plain(part, scope, seen) for part in parts)
        case ast.Name(name) if name not in seen:
            return any(is_plain(own, scope, (*seen, name)) for own in values_of(name, scope))
    return False


def values_of(name, scope):
    for node in ast.walk(scope):
        match node:
            case ast.Assign([ast.Name(own)], value) | ast.NamedExpr(ast.Name(own), value):
                yield from [value] * (own == name)
            case ast.AugAssign(ast.Name(own), operator, value) if own == name:
                yield ast.BinOp(node.target, operator, value)


def is_whole(call):
    """Whether a call of `say` or `say_counted` has literal templates, and just their values."""
    templates = call.args[: TEMPLATES[called(call)]]
    if not all(isinstance(own, ast.Constant) for own in templates):
        return False
    named = {field[1] for own in templates for field in Formatter().parse(own.value)} - {None}
    free = {"count"} if called(call) == "say_counted" else set()
    given = {keyword.arg for keyword in call.keywords} - free
    return given - {None} <= named if None in given else given == named - free


def faulty_lines(source):
    tree = ast.parse(source)
    units = [own for top in tree.body for own in (top.body if type(top) is ast.ClassDef else [top])]
    for scope in units:
        for call in ast.walk(scope):
            name = called(call)
            if name in TEMPLATES and not is_whole(call) and getattr(scope, "name", "") != "saying":
                yield call.lineno
            elif name in TAKES_A_MESSAGE:
                given = call.args[TAKES_A_MESSAGE[name] :][:1]
                given += [own.value for own in call.keywords if own.arg == "message"]
                if any(isinstance(own, ast.JoinedStr) or is_plain(own, scope) for own in given):
                    yield call.lineno


def test_errors_and_notes_are_messages():
    found = {str(f.relative_to(ROOT)): [*faulty_lines(f.read_text("utf-8"))] for f in FILES}
    assert {name: lines for name, lines in found.items() if lines} == {}


@pytest.mark.parametrize(
    "body",
    [
        "raise InputError('No rows.')",
        "raise ConvergenceError(f'{name}: {error}')",
        "raise InputError(say('No rows.') + advice)",
        "raise InputError(joined([say('No rows.'), 'Add some.']))",
        "text = say('No rows.'); text += advice; Note('few', text)",
        "Note('few', message=' '.join(parts))",
        "say(template)",
        "raise InputError.saying(f'{name} is empty.')",
        "raise InputError(sentences(say('No rows.'), 'Add some.'))",
        "say('{count} rows')",
        "say('No rows.', count=0)",
        "say_counted('a row of {name}', '{count} rows', 2)",
    ],
)
def test_the_check_finds_lost_templates(body):
    assert list(faulty_lines(f"def f(): {body}")) == [1]


class Shouting(NullTranslations):
    def gettext(self, message):
        return message.replace("takes", "TAKES").replace("whole", "WHOLE")


def test_an_error_keeps_its_message_in_python_and_between_processes():
    with pytest.raises(foldwise.InputError, match=r"^seed=") as caught:
        foldwise.fit({"x": [1], "y": [2]}, target="y", seed=-1)
    copy = pickle.loads(pickle.dumps(caught.value))  # as Dask sends it
    assert str(copy) == str(caught.value)
    assert (
        copy.message.translated(Shouting()) == "--seed TAKES a WHOLE number of 0 or more; got -1."
    )
    missing = pickle.loads(pickle.dumps(MissingExtraError(say("It takes {name}.", name="x"))))
    assert missing.message.translated(Shouting()) == "It TAKES x."
