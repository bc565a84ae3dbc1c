"""Korean particles, whose form depends on the last sound of the value before them.

A template writes both forms, as in `'{column}'은(는)`. Only the template is ever changed.
"""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any, Literal

Sound = Literal["vowel", "ㄹ", "consonant"]

# Patterns stay text until they are used, which English never does.
_FORMS = r"은\(는\)|이\(가\)|을\(를\)|과\(와\)|으로\(로\)|이라\(라\)|이나\(나\)"
_CLOSING = r"""(?:['"’”`)\]」』\s]|</\w+>|&#3[49];)*"""
_AFTER_A_VALUE = rf"((\{{\w+[^{{}}]*\}}|%\(\w+\)\w)({_CLOSING}))({_FORMS})"
_LATIN: dict[Sound, str] = {
    # First a letter that is read by its name, then the endings of words that have one reading.
    "ㄹ": r"(?<![A-Za-z])[Rr]|(?i:le?)",
    "consonant": r"(?i:[mn])|ng|[aio]me",
    "vowel": r"(?<![A-Za-z])[A-Za-z]|(?<![A-Za-z])[A-Z]{1,2}[A-QS-Z]|[a-z]r|[cfhlnprsx]t"
    r"|(?i:[adfhiosuv-z]|[cdegrstuvz]e)",
}


def with_particles(template: str, values: Mapping[str, Any]) -> str:
    """`template`, of `str.format` or of `%`, with the particle that each value takes."""

    def choose(match: re.Match[str]) -> str:
        field, both = match[2], match[4]
        sound = last_sound(field % values if field[0] == "%" else field.format(**values))
        after_consonant, after_vowel = both[:-1].split("(")
        if sound == "vowel" or (sound == "ㄹ" and after_vowel == "로"):
            return match[1] + after_vowel
        return match[1] + (after_consonant if sound else both)

    return template if template.isascii() else re.sub(_AFTER_A_VALUE, choose, template)


def last_sound(text: str) -> Sound | None:
    """None where readers might say it in more than one way."""
    text = unicodedata.normalize("NFC", text[-200:])
    # A remark in brackets is not read aloud: 면적(㎡)은.
    text = re.sub(rf"(?:(?<=[가-힣]) ?\([^()]*\))?{_CLOSING}$", "", text)
    if text.endswith(("%", "℃", "°", "㎡", "²")):  # 퍼센트, 도, 제곱미터; but R² is 알 제곱
        return "consonant" if text.endswith("R²") else None if text[-1] == "²" else "vowel"
    if digits := re.search(r"[0-9][0-9,]*(\.[0-9]+)?$", text):
        text = _last_syllable(digits[0].replace(",", ""))
    if "가" <= text[-1:] <= "힣":
        final = (ord(text[-1]) - ord("가")) % 28
        return "vowel" if final == 0 else "ㄹ" if final == 8 else "consonant"
    return next((sound for sound, ends in _LATIN.items() if re.search(f"(?:{ends})$", text)), None)


def _last_syllable(number: str) -> str:
    """Of 십, 백, 천, 만, 억, 조 and 경, only 조 ends in a vowel."""
    zeros = 0 if "." in number else len(number) - len(number.rstrip("0"))
    return "조" if 12 <= zeros < 16 else "영일이삼사오육칠팔구"[int(number[-1])]
