"""Whether two spellings are more likely one word, typed twice, than the names of two states."""

import math
import re
from itertools import takewhile
from operator import eq

from .names import GAP_WORDS

# Among more names than this, such as those of towns, some differ in one letter by chance.
MOST_COMPARED = 25

# Case can carry meaning in a letter or two (mW and MW), and in a genotype (Aabb and AABB).
_WORD = re.compile(r"no|on|ok|(?!(?:(.)\1++|\W)++$).*[^\W\d_]{3}.*", re.DOTALL)
_ROMAN = re.compile(r"[ivx]+[abc]?", re.IGNORECASE)
_JOINT = re.compile(r"(?<=[^\W\d_]{2})[-_ ]+(?=[^\W\d_]{2})")
_LETTERS = re.compile(r"[^\W\d_]*")
_CODE = re.compile(r"[A-Z]{1,4}")
_KEYS = {
    key: (y, x + y / 2) for y, row in enumerate(("qwertyuiop", "asdfghjkl", "zxcvbnm")) for x, key in enumerate(row)
}


def is_plain_word(spelling: str) -> bool:
    """Whether text is a word whose letter case says nothing."""
    word = spelling.casefold()
    is_usual = spelling in (spelling.lower(), spelling.upper(), spelling.capitalize(), spelling.title())
    return is_usual and word not in GAP_WORDS and bool(_WORD.fullmatch(word))


def _letters_at_start(text: str) -> int:
    return match.end() if (match := _LETTERS.match(text)) else 0


def _shared_start(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _are_confused(one: str, other: str) -> bool:
    """Whether two letters are both vowels, or their keys touch."""
    is_keyed = one in _KEYS and other in _KEYS
    return not is_keyed or {one, other} <= set("aeiouy") or math.dist(_KEYS[one], _KEYS[other]) < 1.2


def is_slip(typed: object, meant: object) -> bool:
    """Whether text is other text but for its case, its padding, how its words are joined, or one wrong key.

    Names that are meant to differ mostly do so in a digit, a capital, a short word, or a word's first or last letter.
    Short codes in capitals, and proper names, may differ anywhere.

    >>> [is_slip(typed, "failed") for typed in ("Failed", "faild", "fialed", "mailed", "failed2")]
    [True, True, True, False, False]
    """
    if not (isinstance(typed, str) and isinstance(meant, str)):
        return False
    typed, meant = typed.strip(), meant.strip()
    if typed.casefold() == meant.casefold():
        return typed == meant or (is_plain_word(typed) and is_plain_word(meant))
    if _CODE.fullmatch(typed) and _CODE.fullmatch(meant):
        return False
    are_names = typed[:1].isupper() and meant[:1].isupper()
    if is_plain_word(typed) and is_plain_word(meant):
        typed, meant = typed.casefold(), meant.casefold()
    if _JOINT.sub("", typed) == _JOINT.sub("", meant):
        return True
    start = _shared_start(typed, meant)
    end = _shared_start(typed[start:][::-1], meant[start:][::-1])
    extra, lost = typed[start : len(typed) - end], meant[start : len(meant) - end]
    before, after = _letters_at_start(meant[:start][::-1]), _letters_at_start(meant[start:])
    word = meant[start - before : start + after]
    if (
        not all(key.islower() or key == "." for key in extra + lost)
        or not is_plain_word(word)
        or _ROMAN.fullmatch(word)
    ):
        return False
    if len(extra) == len(lost) == 2:
        return extra == lost[::-1]
    if len(extra) == len(lost) == 1:
        return before > 0 and after > 1 and len(word) > 4 and (not are_names or _are_confused(extra, lost))
    return len(extra) + len(lost) == 1 and before > 0 and (len(word) > 3 or (after == 0 and extra == word[-1]))
