"""The command and the Python call that repeat a fit."""

import shlex
from typing import Any

from foldwise import arguments
from foldwise.declaration import OPTIONS
from foldwise.workflow.findings import Findings

_IN_MEMORY, _PIPED = "table", "stdin"  # the names that data without a file is given


def python_call(found: Findings) -> str:
    data = "table" if found.data.name in (_IN_MEMORY, _PIPED) else repr(found.data.name)
    given = [data, *(f"{name}={value!r}" for name, value in found.options.items())]
    joined = ", ".join(given)
    if len(joined) > 66:
        joined = "".join(f"\n    {argument}," for argument in given) + "\n"
    return f"import foldwise\n\nresult = foldwise.fit({joined})"


def shell_command(found: Findings) -> str | None:
    """For a POSIX shell. None if the data has no file, or an option has no spelling as a flag."""
    name = found.data.name
    if name == _IN_MEMORY:
        return None
    words = ["foldwise", "fit", "-" if name == _PIPED else "./" * name.startswith("-") + name]
    for option, value in found.options.items():
        flag, kind = arguments.flag(option), OPTIONS[option].kind
        if kind is arguments.SWITCH:
            words.append(flag)
        elif kind is arguments.SPELLINGS:
            words += [word for spelling in value for word in (flag, spelling)]
        else:
            text = "tab" if (option, value) == ("separator", "\t") else _flag_value(value)
            if text is None:
                return None
            words += [flag, text]
    return shlex.join(words) if all(word.isprintable() for word in words) else None


def _flag_value(value: Any) -> str | None:
    if isinstance(value, dict):
        if any(isinstance(v, dict | None) or "=" in name for name, v in value.items()):
            return None
        value = [f"{name}={entry}" for name, entry in value.items()]
    parts = [str(part) for part in (value if isinstance(value, list) else [value])]
    if not parts or (len(parts) > 1 and any("," in part for part in parts)):
        return None
    return ",".join(parts)
