"""Cells of one column that are nearly alike: one word typed in several ways, or different states."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from ..errors import EvidenceError
from ..model.slips import MOST_COMPARED, is_plain_word, is_slip
from ..runtime.wording import listing

# A slip is in a few rows, or in a tiny share of a long table. The word meant is several times as common.
_FEW_ROWS, _TINY_SHARE, _MOST_ROWS, _TIMES_AS_COMMON = 3, 0.002, 20, 4


def check_spellings(name: Hashable, counts: Mapping[Hashable, float]) -> None:
    """Refuse a rare value that looks like a slip for a common one. `counts` has how often each is in the column."""
    seldom = [each for each in counts.items() if each[1] <= _MOST_ROWS] if len(counts) <= MOST_COMPARED else []
    for meant, usual in counts.items() if seldom else ():
        for typed, rare in seldom:
            is_rare = (rare <= _FEW_ROWS or rare <= _TINY_SHARE * usual) and _TIMES_AS_COMMON * max(rare, 1) <= usual
            if is_rare and is_slip(typed, meant):
                raise EvidenceError(
                    f"The column {name!r} holds {typed!r}, which is rare and looks like a slip for {meant!r}. "
                    "Mend it. If they are different states, make the column a categorical (--discrete)."
                )


def respellings(name: Hashable, counts: Mapping[Hashable, float]) -> dict[str, str]:
    """Each rarer spelling of a word, with the commonest. `counts` has how often each value is in the column.

    >>> respellings("smokes", {"yes": 9, "Yes": 2, "no": 5})
    {'Yes': 'yes'}
    """
    texts, by_word = [value for value in counts if isinstance(value, str)], defaultdict(list)
    if len(set(map(str.casefold, texts))) == len(texts):
        check_spellings(name, counts)
        return {}
    for text in sorted(texts):
        by_word[text.casefold()].append(text)
    groups = [group for group in by_word.values() if len(group) > 1]
    if unclear := [text for group in groups if not all(map(is_plain_word, group)) for text in group]:
        raise EvidenceError(
            f"The column {name!r} holds {listing(unclear)}, which differ only in letter case. If they are different "
            "states, make it a categorical (--discrete). If not, spell them alike."
        )
    ranked = (sorted(group, key=counts.__getitem__, reverse=True) for group in groups)
    respelt = {text: commonest for commonest, *others in ranked for text in others}
    totals = {value: count for value, count in counts.items() if value not in respelt}
    for text, commonest in respelt.items():
        totals[commonest] += counts[text]
    check_spellings(name, totals)
    return respelt
