"""Names in formats that allow only identifiers.

Other tools see the identifier. The name travels beside it in a user-defined attribute, as `identifier=name`
pairs in URL encoding (with a colon in BIF and NET), so a node or state that is renamed in another tool keeps its
new name. Another attribute says which names were numbers or Booleans.
"""

import re
import unicodedata
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from itertools import chain, count, filterfalse
from urllib.parse import parse_qsl, urlencode

import numpy as np

NAME_KEY, STATES_KEY, KINDS_KEY = "bishop8_name", "bishop8_states", "bishop8_kinds"

_KINDS = {"bool": (bool, np.bool_), "int": (int, np.integer), "float": (float, np.floating)}
_PARSERS: dict[str, Callable[[str], Hashable]] = {"bool": "True".__eq__, "int": int, "float": float}


def is_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier() and name[0] != "_"


def stand_ins(
    names: Sequence[str], is_allowed: Callable[[str], bool] = is_identifier, longest_stem: int | None = None,
    ignores_case: bool = False,
) -> list[str]:  # fmt: skip
    """The names that are allowed, and a distinct identifier that resembles each of the others."""
    if not ignores_case and all(map(is_allowed, names)):
        return list(names)
    key: Callable[[str], str] = str.lower if ignores_case else str
    taken = {key(name): name for name in reversed(names) if is_allowed(name)}
    kept, serial_numbers = set(taken.values()), count(2)

    def stand_in(name: str) -> str:
        plain = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
        stem = re.sub(r"[^A-Za-z0-9]+", "_", plain)
        identifier = stem = (stem if is_identifier(stem) else f"x{stem}")[:longest_stem]
        if not is_allowed(f"{stem}_2"):  # a reserved word lies within it
            identifier = stem = stem.upper()
        while key(identifier) in taken or not is_allowed(identifier):
            identifier = f"{stem}_{next(serial_numbers)}"
        taken[key(identifier)] = identifier
        return identifier

    return [name if name in kept else stand_in(name) for name in names]


def state_stand_ins(states: list[list[str]], is_allowed: Callable[[str], bool] = is_identifier) -> list[list[str]]:
    """For each variable. A name that many of them share is judged once."""
    refused = set(filterfalse(is_allowed, set(chain.from_iterable(states))))
    return [own if refused.isdisjoint(own) else stand_ins(own, is_allowed) for own in states] if refused else states


def attributes(identifier: str, name: str, state_identifiers: Sequence[str], states: Sequence[str]) -> dict[str, str]:
    """What a node must carry for `restored` to undo its stand-ins; nothing if it has none."""
    if identifier == name and state_identifiers == states:
        return {}
    pairs = {NAME_KEY: [(identifier, name)], STATES_KEY: list(zip(state_identifiers, states, strict=True))}
    encoded = {key: urlencode([pair for pair in each if pair[0] != pair[1]]) for key, each in pairs.items()}
    return {key: value for key, value in encoded.items() if value}


def restored(identifier: str, states: Sequence[str], carried: Mapping[str, str]) -> tuple[str, list[str]]:
    """A node's own name and states."""
    name_of, state_of = _pairs(carried, NAME_KEY), _pairs(carried, STATES_KEY)
    return name_of.get(identifier, identifier), [state_of.get(state, state) for state in states]


def _pairs(carried: Mapping[str, str], key: str) -> dict[str, str]:
    return dict(parse_qsl(carried.get(key, "").replace(":", "="), keep_blank_values=True))


@cache
def _kind_of(own: type) -> str:
    return next((kind for kind, types in _KINDS.items() if issubclass(own, types)), "")


def kinds(name: Hashable, states: Sequence[Hashable]) -> tuple[dict[str, str], list[Hashable]]:
    """What a node must carry for `retyped`, and the names that will still come back as text."""
    pairs: dict[str, str] = {}
    texts: list[Hashable] = []
    for part, names in ("name", [name]), ("states", states):
        found = set(map(_kind_of, map(type, names)))
        if len(found) == 1 and (kind := found.pop()):
            pairs[part] = kind
        else:
            texts += names
    return {KINDS_KEY: urlencode(pairs)} if pairs else {}, texts


def retyped(name: str, states: Sequence[str], carried: Mapping[str, str]) -> tuple[Hashable, Sequence[Hashable]]:
    """A node's own name and states, as the numbers or Booleans that they were. Renamed ones stay text."""

    def parsed(texts: Sequence[str], part: str) -> Sequence[Hashable]:
        try:
            values = list(map(_PARSERS[_pairs(carried, KINDS_KEY)[part]], texts))
        except (KeyError, ValueError):
            return texts
        return values if list(map(str, values)) == list(texts) else texts

    return parsed([name], "name")[0], parsed(states, "states")
