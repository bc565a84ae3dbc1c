"""Names that programs read in a frame, as messages for a table that people read."""

from foldwise.messages import say

_INTERCEPT = say("Intercept")
_TITLES = {
    str(title): title
    for title in (
        *(say("class"), say("term"), say("coefficient"), say("std_error"), say("lower")),
        *(say("upper"), say("statistic"), say("p_value"), say("standardised"), say("at_bound")),
        *(say("odds_ratio"), say("odds_ratio_lower"), say("odds_ratio_upper")),
        *(say("rate_ratio"), say("rate_ratio_lower"), say("rate_ratio_upper")),
        *(say("effect"), say("band"), say("value"), say("share"), say("observed")),
        *(say("factor"), say("factor_lower"), say("factor_upper"), say("predicted"), say("points")),
    )
}


def term_name(name: str) -> str:
    return _INTERCEPT if name == _INTERCEPT else name


def column_title(name: str) -> str:
    return _TITLES.get(name, name)
