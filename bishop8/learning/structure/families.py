"""Families and their scores as the search's kernel sees them, with the terms that it keeps.

A *list* of variables is an array that starts with its length, and is sorted. A set's *row* has, for each variable, the
term of the set with that variable added or taken out. So two rows score every change of one parent in a family.

The kernel finds Gaussian rows itself, and those of short discrete tables. For any other it names the set that it
wants, and each function here returns NaN. The caller leaves the row in `given`, and starts the step again.
"""

import math
from functools import lru_cache
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np
from numpy import uint64 as unsigned

from ...runtime.arrays import Array, Flags, Floats, Floats2D, Integers, Integers2D
from ...runtime.compiling.decorators import helper, inline_helper
from ...runtime.compiling.packs import part
from .evidence import ShortTerms, Terms, short_extensions
from .wishart import Scatter, gaussian_extensions

_BYTES_KEPT, _MOST_ROWS_PER_VARIABLE = 1 << 26, 256
# The places in `Memo.counters`.
_HAND, IS_GIVEN, ROWS_FOUND = range(3)

Edges: TypeAlias = Annotated[Flags, Array(np.bool_, 2)]


@lru_cache(8)
def _marks(count: int) -> Integers:
    return np.random.PCG64(0).random_raw(count).view(np.int64)


class Memo(NamedTuple):
    """A hash table of rows. A set's key is the exclusive or of its members' `marks`, and slot 0 stands for none."""

    rows: Floats2D
    keys: Integers
    last_used: Integers
    firsts: Integers
    nexts: Integers
    marks: Integers
    counters: Integers
    wanted: Integers
    given: Floats
    lists: Integers2D
    spare: Floats
    short: ShortTerms
    scatter: Scatter

    @classmethod
    def of(cls, terms: Terms) -> "Memo":
        count = terms.count
        slots = 2 + min(_BYTES_KEPT // (8 * count), _MOST_ROWS_PER_VARIABLE * count)
        return cls(
            np.empty((slots, count)), np.zeros(slots, np.int64), np.zeros(slots, np.int64),
            np.zeros(1 << slots.bit_length(), np.int64), np.zeros(slots, np.int64),
            _marks(count).copy(), np.zeros(3, np.int64), np.zeros(count + 1, np.int64),
            np.empty(count), np.empty((2, count + 1), np.int64), np.empty(count), terms.short(), terms.scatter(),
        )  # fmt: skip


@inline_helper
def copy_list(source: Integers, into: Integers) -> None:
    for at in range(source[0] + 1):
        into[at] = source[at]


@inline_helper
def is_same(ours: Integers, theirs: Integers) -> bool:
    at = 0
    while at < ours[0] and ours[at] == theirs[at]:
        at += 1
    return bool(ours[at] == theirs[at])


@inline_helper
def has(variables: Integers, variable: int) -> bool:
    found = False
    for member in part(variables, 1, variables[0]):
        found |= member == variable
    return found


@helper
def toggle(variables: Integers, variable: int) -> None:
    """Take a variable out of a list, or put it in."""
    at, end = 1, variables[0] + 1
    while at < end and variables[at] < variable:
        at += 1
    if at < end and variables[at] == variable:
        for later in range(at + 1, end):
            variables[later - 1] = variables[later]
        variables[0] -= 1
    else:
        for later in range(end, at, -1):
            variables[later] = variables[later - 1]
        variables[at] = variable
        variables[0] += 1


@inline_helper
def _key(memo: Memo, variables: Integers) -> int:
    key = 0
    for member in part(variables, 1, variables[0]):
        key ^= memo.marks[member]
    return key


@inline_helper
def _find(memo: Memo, key: int) -> int:
    slot = int(memo.firsts[key & (len(memo.firsts) - 1)])
    while slot and memo.keys[slot] != key:
        slot = memo.nexts[slot]
    memo.last_used[slot] = memo.counters[_HAND] + len(memo.keys)
    return slot


@inline_helper
def _claim(memo: Memo, key: int) -> int:
    """A hand goes round the slots, and takes the first that was not used in its last half turn."""
    slot, slots, mask = 0, len(memo.keys), len(memo.firsts) - 1
    while slot == 0 or memo.last_used[slot] > memo.counters[_HAND] + slots // 2:
        memo.counters[_HAND] += 1
        slot = memo.counters[_HAND] % slots
    if memo.last_used[slot]:
        links, at = memo.firsts, memo.keys[slot] & mask
        while links[at] != slot:
            at = int(links[at])
            links = memo.nexts
        links[at] = memo.nexts[slot]
    memo.keys[slot], memo.nexts[slot], memo.firsts[key & mask] = key, memo.firsts[key & mask], slot
    memo.last_used[slot] = memo.counters[_HAND] + slots
    return slot


@helper
def keep_given(memo: Memo, variables: Integers) -> int:
    slot = _claim(memo, _key(memo, variables))
    for x in range(unsigned(len(memo.given))):
        memo.rows[slot, x] = memo.given[x]
    if not len(memo.scatter.r):
        for member in part(variables, 1, variables[0]):
            memo.rows[slot, member] = math.nan
    memo.counters[ROWS_FOUND] += 1
    return slot


@helper
def _add_row(memo: Memo, variables: Integers) -> int:
    if len(memo.scatter.r):
        gaussian_extensions(memo.scatter, part(variables, 1, variables[0]), memo.given)
    elif not (
        memo.short.table.block.rows and short_extensions(memo.short, part(variables, 1, variables[0]), memo.given)
    ):
        copy_list(variables, memo.wanted)
        return 0
    return keep_given(memo, variables)


@helper
def _term_without(memo: Memo, variables: Integers, member: int) -> float:
    """From any row that has it. The list has another member."""
    key, last = _key(memo, variables) ^ memo.marks[member], 0
    for other in part(variables, 1, variables[0]):
        if other != member:
            last, slot = other, _find(memo, key ^ memo.marks[other])
            if slot:
                return float(memo.rows[slot, other])
    fewer = memo.lists[1]
    copy_list(variables, fewer)
    toggle(fewer, member)
    toggle(fewer, last)
    slot = _add_row(memo, fewer)
    return float(memo.rows[slot, last]) if slot else math.nan


@inline_helper
def _read_row(memo: Memo, variables: Integers, empty: float, into: Floats) -> bool:
    """The terms of smaller sets are filled in when a row is first read."""
    key = _key(memo, variables)
    slot = _find(memo, key)
    if slot == 0:
        slot = _add_row(memo, variables)
    if slot == 0:
        return False
    for x in range(unsigned(len(into))):
        into[x] = memo.rows[slot, x]
    for member in part(variables, 1, variables[0]):
        if math.isnan(into[member]):
            into[member] = _term_without(memo, variables, member) if variables[0] > 1 else empty
            if math.isnan(into[member]):
                return False
            if memo.keys[slot] == key:
                memo.rows[slot, member] = into[member]
    return True


class Rules(NamedTuple):
    """`costs[child, parent]` is minus the logarithm of an edge's prior weight, and infinite if it is not allowed."""

    costs: Floats2D
    required: Edges
    max_parents: int
    empty: float
    least_gain: float


@inline_helper
def weigh(memo: Memo, rules: Rules, child: int, parents: Integers, gains: Floats) -> float:
    """A family's score with its prior. `gains` gets what adding or dropping each parent would add to it."""
    whole, above, costs = memo.lists[0], memo.spare, rules.costs[child]
    copy_list(parents, whole)
    toggle(whole, child)
    if not (_read_row(memo, parents, rules.empty, above) and _read_row(memo, whole, rules.empty, gains)):
        return math.nan
    evidence = score = above[child] - gains[child]
    bar = evidence if parents[0] < rules.max_parents else math.inf
    for parent in part(parents, 1, parents[0]):
        score -= costs[parent]
        above[parent] = gains[parent] - above[parent] - evidence + costs[parent]
    for x in range(unsigned(len(gains))):
        gains[x] -= above[x] + bar + costs[x]
    for parent in part(parents, 1, parents[0]):
        gains[parent] = -math.inf if rules.required[parent, child] else above[parent]
    gains[child] = -math.inf
    return float(score)
