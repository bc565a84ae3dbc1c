"""The levels that a date's calendar gives. A model saves them in English."""

from collections.abc import Collection

from foldwise.messages import say

_ANYWHERE = (
    *(say("Monday"), say("Tuesday"), say("Wednesday"), say("Thursday"), say("Friday")),
    *(say("Saturday"), say("Sunday"), say("ordinary day"), say("other public holiday")),
    *(say("New Year's Day"), say("Christmas Day")),
)
# Other countries have holidays of the same English names, which these translations would not suit.
_OF_KOREA = (
    *(say("The day preceding Korean New Year"), say("Korean New Year")),
    *(say("The second day of Korean New Year"), say("Independence Movement Day")),
    *(say("Tree Planting Day"), say("Labor Day"), say("Children's Day")),
    *(say("Buddha's Birthday"), say("Memorial Day"), say("Constitution Day")),
    *(say("Liberation Day"), say("The day preceding Chuseok"), say("Chuseok")),
    *(say("The second day of Chuseok"), say("Armed Forces Day"), say("National Foundation Day")),
    *(say("Hangul Day"), say("Local Election Day"), say("National Assembly Election Day")),
    *(say("Presidential Election Day"), say("Temporary Public Holiday")),
)
_IN_LIEU = "Alternative holiday for "


def day_name(level: str, levels: Collection[str | None]) -> str:
    """As a message, where there is one."""
    if "Chuseok" not in levels:
        return next((own for own in _ANYWHERE if own == level), level)
    if level.startswith(_IN_LIEU):
        return say("Alternative holiday for {day}", day=day_name(level[len(_IN_LIEU) :], levels))
    return next((own for own in (*_ANYWHERE, *_OF_KOREA) if own == level), level)
