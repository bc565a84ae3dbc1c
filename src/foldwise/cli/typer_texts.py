"""Typer's help and usage errors in the reader's language. English never imports this."""

import re
from collections.abc import Callable
from typing import Any

import typer
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown
from typer import rich_utils

from foldwise.errors import InputError
from foldwise.messages import Message, catalogue, joined, say, worded

# Typer's own help, which is looked up by its English as foldwise's is.
_OF_TYPER = (
    say("Show this message and exit."),
    say("Install completion for the current shell."),
    say("Show completion for the current shell, to copy it or customize the installation."),
)


class _Uncut(Markdown):
    """Rich would put an ellipsis on a line of Hangul that just fills its column."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return super().__rich_console__(console, options.update(overflow="fold"))


def run_translated(app: typer.Typer) -> int:
    """The exit status. A usage error becomes an InputError."""
    english = dict(vars(rich_utils))
    vars(rich_utils).update(
        Markdown=_Uncut,
        ARGUMENTS_PANEL_TITLE=worded(say("Arguments")),
        OPTIONS_PANEL_TITLE=worded(say("Options")),
        COMMANDS_PANEL_TITLE=worded(say("Commands")),
        REQUIRED_LONG_STRING=worded(say("[required]")),
        DEFAULT_STRING=worded(say("[default: {value}]", value="{}")),
    )
    root: Any = typer.main.get_command(app)
    for command in (root, *root.commands.values()):
        command.get_help_option = _translating(command.get_help_option)
        for part in (command, *command.params):
            _translate(part)
    try:
        return root.main(standalone_mode=False, windows_expand_args=False) or 0
    except Exception as error:
        if not hasattr(error, "format_message"):  # its class has moved between Typer's versions
            raise
        if type(error).__name__ == "NoArgsIsHelpError":  # the help is already shown
            return 2
        context = getattr(error, "ctx", None)
        hint = say("See {command} --help.", command=context.command_path if context else "foldwise")
        raise InputError(joined([_usage_error(error.format_message()), hint])) from None
    finally:
        vars(rich_utils).update(english)


def _translate(part: Any) -> Any:
    for name in ("help", "rich_help_panel"):
        if isinstance(text := getattr(part, name, None), str) and text:
            paragraphs = (own and catalogue().gettext(own) for own in text.split("\n\n"))
            setattr(part, name, "\n\n".join(paragraphs))
    return part


def _translating(make: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context: _translate(make(context))


def _usage_error(text: str) -> str:
    """Typer gives only English, so the common ones are known by it. Any other stays as it is."""

    def near(names: str | None) -> str:
        return say("Did you mean {names}?", names=names) if names else ""

    guess = r"(?: \(?(?:Possible options:|Did you mean) ([^?)]*).*)?"
    known: dict[str, Callable[..., Message]] = {
        rf"No such option:? '?([^\s']+?)'?\.?{guess}": (
            lambda name, names: joined([say("There is no option {name}.", name=name), near(names)])
        ),
        rf"No such command (.*?)\.{guess}": (
            lambda name, names: joined([say("There is no command {name}.", name=name), near(names)])
        ),
        r"Missing command\.": lambda: say("Name a command."),
        r"Missing \w+ ('.*?')\..*": lambda name: say("{name} is required.", name=name),
        r"Option (.*) requires an argument\.": lambda name: say("{name} needs a value.", name=name),
        r"Option (.*) does not take a value\.": lambda name: say(
            "{name} takes no value.", name=name
        ),
        r"Got unexpected extra argument\S* \((.*)\)": lambda words: say(
            "There are too many arguments: {words}.", words=words
        ),
        r"Invalid value for '(.*?)': .*?('.*') is not one of (.*?)\.?": lambda name, value, words: (
            say(
                "{option} must be one of {words}; got {value}.",
                option=name,
                words=words,
                value=value,
            )
        ),
        r"Invalid value for '(.*?)': .* a valid int.*": lambda name: say(
            "{option} takes a whole number.", option=name
        ),
        r"Invalid value for '(.*?)': .* a valid (?:float|number).*": lambda name: say(
            "{option} takes a number.", option=name
        ),
    }
    for pattern, make in known.items():
        if match := re.fullmatch(pattern, text, re.DOTALL):
            return make(*match.groups())
    return text
