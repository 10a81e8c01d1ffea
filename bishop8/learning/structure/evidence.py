"""The evidence p(D | G) of a structure under Dirichlet priors (8.103).

Integrating out one table gives a ratio of two terms of the same kind: one over the cells of the child with its
parents, and one over the cells of the parents alone. Each is the sum over cells of ln Gamma(prior + count) -
ln Gamma(prior). In BDe a cell's prior does not depend on which variable is the child, so a term belongs to a
set of variables, and equivalent DAGs score alike.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, partial, reduce
from operator import truediv
from typing import Annotated, Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy import uint64 as unsigned
from scipy.special import gammaln

from ...errors import ModelError, TooLargeError
from ...model.checks import positive
from ...model.roots import LOG_ROOT_TWO_PI
from ...model.variables import Variables
from ...runtime import workers
from ...runtime.arrays import Array, Flags, Floats, Floats2D, Integers
from ...runtime.compiling.decorators import helper, inline_helper, kernel, rarely
from ...runtime.compiling.packs import part
from ..columns.data import Data, Rows, cell_keys
from ..parameters.priors import Prior
from .counting import NO_TABLE, CellCounts, Counter, ShortTable, short_counts
from .wishart import NO_SCATTER, Scatter

_TERMS_PER_PRIOR, _MOST_PRIORS = 1 << 14, 128
_BYTES_KEPT, _BYTES_PER_ENTRY = 1 << 26, 350  # of the terms already found, and Python's own for each set
_SHORT_COUNTS, _PRIORS_PER_PAIR_OF_KINDS = 1 << 11, 16  # the same, for `ShortTerms`
_SMALL_TABLE, _LEAST_PRIOR = 1 << 14, 1e-300


@helper
def _log_rising(prior: float, count: float, log_gamma: float) -> float:
    """ln Gamma(prior + count) less `log_gamma`, the prior's. A short product loses nothing to cancellation."""
    if count > 8:  # Stirling's series, which is then right to the last digits
        x, t = prior + count, (1 / (prior + count)) ** 2
        tail = 1 / 12 - t * (1 / 360 - t * (1 / 1260 - t * (1 / 1680 - t * (1 / 1188 - t * (691 / 360360)))))
        return (x - 0.5) * math.log(x) - x + LOG_ROOT_TWO_PI + tail / x - log_gamma
    if count != int(count):
        return math.lgamma(prior + count) - log_gamma
    product = 1.0
    for step in range(int(count)):
        product *= prior + step
    return math.log(product)


@kernel
def _sum_over_cells(priors: Floats, counts: Floats) -> float:
    total = 0.0
    for cell in range(len(counts)):
        total += _log_rising(priors[cell], counts[cell], math.lgamma(priors[cell]))
    return total


def _occupied_cells(rows: Rows, variables: Sequence[int], shape: Sequence[int]) -> tuple[Integers, Floats]:
    keys = cell_keys(rows.codes, variables, shape)
    if math.prod(shape) > 4 * len(keys):
        keys, places = np.unique(keys, return_inverse=True)
        return keys, np.bincount(places, rows.weights)
    counts = np.bincount(keys, rows.weights)
    return np.flatnonzero(counts), counts[counts > 0]


class FamilyScores:
    """ln p(a child's column | its parents' columns), for any prior, on local or spread data."""

    def __init__(self, data: Data, prior: Prior) -> None:
        self.data, self._prior = data, prior

    def _term(self, variables: list[int], child_states: int) -> float:
        known = self.data.variables
        shape = known.cardinalities[variables].tolist()
        keys, counts = map(
            np.concatenate,
            zip(*self.data.each(partial(_occupied_cells, variables=variables, shape=shape)), strict=True),
        )
        keys, places = np.unique(keys, return_inverse=True)
        priors = self._prior.of_cells(variables, keys, child_states)
        if not priors.all():
            cell = zip(variables, np.unravel_index(keys[priors.argmin()], shape), strict=True)
            states = ", ".join(
                f"{known.names[variable]!r} = {known.states[variable][int(at)]!r}" for variable, at in cell
            )
            raise ModelError(f"The prior network gives probability zero to {states}, which is in the table.")
        return _sum_over_cells(priors, np.bincount(places, counts, len(keys)).astype(np.float64))

    def local(self, child: int, parents: Sequence[int]) -> float:
        known = self.data.variables
        if math.prod(known.cardinalities[[child, *parents]].tolist()) >= 1 << 62:
            raise TooLargeError(
                f"{known.names[child]!r} and its {len(parents):,} parents have over 2^62 configurations."
            )
        child_states = int(known.cardinalities[child])
        return self._term(sorted([child, *parents]), 1) - self._term(sorted(parents), child_states)


class _CellPriors(NamedTuple):
    """For each kind of variable: a cell's prior, its ln Gamma, and each whole count's term, NaN until first needed.

    The last term stays NaN, and stands for all the counts that are not kept.
    """

    priors: Floats
    log_gammas: Floats
    known: Floats2D


@inline_helper
def _place(count: float, last: int) -> np.uint64:
    return unsigned(int(count) if count < last and count == int(count) else last)


@helper
def _find_terms(
    counts: CellCounts, scale: float, cell_priors: _CellPriors, kinds: Integers, state_start: Integers, sums: Floats2D,
    terms: Floats, first_variable: int, end_variable: int,
) -> None:  # fmt: skip
    """Some variables' terms. `kinds` is by state, as is `sums`, the room for their terms and their counts of one.

    Those are added last, so that leaving out lone rows changes no digit.
    """
    first, width = state_start[first_variable] - state_start[0], state_start[end_variable] - state_start[first_variable]
    totals, singles, kinds = part(sums[0], first, width), part(sums[1], first, width), part(kinds, first, width)
    known, last, one = cell_priors.known, cell_priors.known.shape[1] - 1, int(1 / scale + 0.5) if scale > 1e-18 else -1
    one = one if scale * one == 1 else -1
    for state in range(unsigned(width)):
        totals[state] = singles[state] = 0.0
    table, start, final = counts.table, counts.first_state + first, len(counts.table) - 1
    for cell in range(0, len(table), 4):  # four at once share a state's loads and its test
        a, b = part(table[cell], start, width), part(table[min(cell + 1, final)], start, width)
        c, d = part(table[min(cell + 2, final)], start, width), part(table[min(cell + 3, final)], start, width)
        for more in range(cell, min(cell + 4, len(table))):
            own = part(table[more], start, width)
            for state in range(unsigned(width)):
                singles[state] += own[state] == one
        is_full = cell + 3 <= final
        for state in range(unsigned(width)):
            kind, total = unsigned(kinds[state]), math.nan
            if is_full:
                total = totals[state] + known[kind, _place(a[state], last)] + known[kind, _place(b[state], last)]
                total = total + known[kind, _place(c[state], last)] + known[kind, _place(d[state], last)]
            if rarely(math.isnan(total)):
                total = totals[state]
                for more in range(cell, min(cell + 4, len(table))):
                    count = table[more, unsigned(start) + state]
                    term = known[kind, _place(count, last)]
                    if math.isnan(term):
                        own_count = scale * count * (count != one)
                        term = _log_rising(cell_priors.priors[kind], own_count, cell_priors.log_gammas[kind])
                        known[kind, _place(count, last)] = term if count < last and count == int(count) else math.nan
                    total += term
            totals[state] = total
    for variable in range(first_variable, end_variable):
        start, total, ones = state_start[variable] - state_start[first_variable], 0.0, float(counts.lone_rows)
        for state in range(start, start + state_start[variable + 1] - state_start[variable]):
            total, ones = total + totals[state], ones + singles[state]
        terms[variable] = total + ones * math.log(cell_priors.priors[kinds[start]]) if ones else total


@kernel
def _terms_from_counts(
    counts: CellCounts, scale: float, cell_priors: _CellPriors, kinds: Integers, state_start: Integers, sums: Floats2D,
    terms: Floats, first_variable: int, end_variable: int,
) -> None:  # fmt: skip
    _find_terms(counts, scale, cell_priors, kinds, state_start, sums, terms, first_variable, end_variable)


class ShortTerms(NamedTuple):
    """What a kernel needs to find BDeu's terms by itself. Each `_CellPriors` that it keeps is for one of `shares`."""

    table: ShortTable
    scale: float = 1.0
    sample_size: float = 1.0
    lengths: Integers = np.empty(0, np.int64)
    kind_lengths: Integers = np.empty(0, np.int64)
    kinds: Integers = np.empty(0, np.int64)
    state_start: Integers = np.empty(0, np.int64)
    sums: Floats2D = np.empty((0, 0))
    shares: Floats = np.empty(0)
    priors: Floats2D = np.empty((0, 0))
    log_gammas: Floats2D = np.empty((0, 0))
    known: Annotated[Floats, Array(np.float64, 3)] = np.empty((0, 0, 0))


@helper
def _cell_priors(short: ShortTerms, share: float) -> _CellPriors:
    """The last place takes whatever the others have no room for."""
    at = 0
    while at < len(short.shares) - 1 and short.shares[at] != share and short.shares[at] > 0:
        at += 1
    if short.shares[at] != share:
        short.shares[at] = share
        for kind in range(len(short.kind_lengths)):
            prior = short.priors[at, kind] = share / short.kind_lengths[kind]
            short.log_gammas[at, kind] = math.lgamma(prior)
            for count in range(short.known.shape[2]):
                short.known[at, kind, count] = math.nan
    return _CellPriors(short.priors[at], short.log_gammas[at], short.known[at])


@helper
def short_extensions(short: ShortTerms, members: Integers, terms: Floats) -> bool:
    """As `SetTerms.extensions`, if there is room."""
    first, end, lone_rows = short_counts(short.table, short.lengths, members, short.scale == 1)
    if end == 0:
        return False
    cell_count = 1.0
    for variable in members:
        cell_count *= short.lengths[variable]
    priors = _cell_priors(short, max(short.sample_size / cell_count, _LEAST_PRIOR))
    counts = CellCounts(short.table.tallies[first:end], 0, lone_rows)
    _find_terms(counts, short.scale, priors, short.kinds, short.state_start, short.sums, terms, 0, len(terms))
    return True


class Terms:
    """A score for searches. A family's score is the term of its set of variables, less that of the parents."""

    def __init__(self, count: int, empty: float) -> None:
        self.count, self.empty = count, empty
        self.extended = lru_cache(max(1, _BYTES_KEPT // (8 * count + _BYTES_PER_ENTRY)))(self.extensions)

    def extensions(self, variables: tuple[int, ...], first: int = 0) -> Floats:
        """The term of these variables plus x, for each x from `first` on. Entries for its own members mean nothing."""
        raise NotImplementedError

    def short(self) -> ShortTerms:
        """For a kernel that finds discrete terms by itself. With an empty table, it asks `extensions`."""
        return ShortTerms(NO_TABLE)

    def scatter(self) -> Scatter:
        """Likewise for Gaussian terms."""
        return NO_SCATTER

    def extension(self, variables: tuple[int, ...], last: int) -> float:
        """One of those."""
        return float(self.extended(variables)[last])

    def term(self, variables: tuple[int, ...]) -> float:
        """The term of a sorted set."""
        return self.extension(variables[:-1], variables[-1]) if variables else self.empty

    def family(self, child: int, parents: tuple[int, ...]) -> float:
        """The score of a child with sorted parents."""
        return self.extension(parents, child) - self.term(parents)

    def with_one_more(self, child: int, parents: tuple[int, ...]) -> Floats:
        """That score, with each variable as a further parent."""
        return self.extended(tuple(sorted((*parents, child)))) - self.extended(parents)

    def score(self, edges: Flags) -> float:
        """ln p(table | DAG), for flags indexed [parent, child]."""
        return sum(self.family(child, tuple(np.flatnonzero(own).tolist())) for child, own in enumerate(edges.T))


class PairGains(Terms):
    """A score for forests on rows with gaps: what a link adds to BDeu on the rows in which both its ends are seen."""

    def __init__(self, data: Data, sample_size: float) -> None:
        super().__init__(count := len(data.variables), 0.0)
        (codes, weights, _), lengths, start = data.rows, data.variables.cardinalities, data.variables.state_start
        self._gains = np.zeros((count, count))

        def terms(priors: Any, counts: Floats) -> Floats:
            return gammaln(priors + counts) - gammaln(priors)

        for a in range(1, count):  # with all the variables before it
            is_seen, first, width = (codes[:a] >= 0) & (codes[a] >= 0), start[:a], start[a]
            keys = (first[:, None] + codes[:a] + width * codes[a].astype(np.int64))[is_seen]
            own = None if weights is None else np.broadcast_to(weights, is_seen.shape)[is_seen]
            pairs = np.bincount(keys, own, width * lengths[a]).reshape(lengths[a], width).astype(np.float64)
            priors, alone = np.repeat(sample_size / lengths[:a], lengths[:a]), np.add.reduceat(pairs, first, axis=1)
            given = terms(priors / lengths[a], pairs).sum(axis=0) - terms(priors, pairs.sum(axis=0))
            apart = terms(sample_size / lengths[a], alone).sum(axis=0) - terms(sample_size, alone.sum(axis=0))
            self._gains[a, :a] = self._gains[:a, a] = np.add.reduceat(given, first) - apart

    def extensions(self, variables: tuple[int, ...], first: int = 0) -> Floats:
        if len(variables) == 1:
            return self._gains[variables[0], first:]
        return np.full(self.count - first, -np.inf if variables else 0.0)


class Coded(NamedTuple):
    """Rows that need not have come from a table."""

    variables: Variables
    rows: Rows


class SetTerms(Terms):
    """BDeu's terms."""

    def __init__(self, data: Data | Coded, sample_size: float, counter: Counter | None = None) -> None:
        self._data, self._known, self.counter = data, data.variables, counter or Counter(data.variables, data.rows)
        self._sample_size = positive(sample_size, "equivalent_sample_size")
        super().__init__(len(self._known), _sum_over_cells(np.array([self._sample_size]), np.array([data.rows.total])))
        # Variables with as many states have the same prior in each cell, so they share their logarithms.
        lengths = self._known.cardinalities
        self._lengths = np.array(sorted(set(lengths.tolist())), np.int64)
        self._kinds = self._lengths.searchsorted(lengths).repeat(lengths)
        self._state_count = int(self._known.state_start[-1])
        self._at_hand: WeakValueDictionary[tuple[int, ...], Floats] = WeakValueDictionary()  # what `extended` keeps
        self._kept = len(self._lengths), min(data.rows.codes.shape[1] + 1, _TERMS_PER_PRIOR // len(self._lengths)) + 1
        self._tables = lru_cache(_MOST_PRIORS)(self._new_tables)
        self._alone = lru_cache(1 << 16)(lambda variables, last: float(self._terms(variables, last, last + 1)[0]))

    def with_sample_size(self, sample_size: float) -> "SetTerms":
        return SetTerms(self._data, sample_size, self.counter)

    def short(self) -> ShortTerms:
        known, (kinds, counts) = self._known, self._kept
        kept = min(_MOST_PRIORS, _PRIORS_PER_PAIR_OF_KINDS * kinds**2), kinds
        return ShortTerms(
            self.counter.short_table(), self.counter.scale, float(self._sample_size), known.cardinalities,
            self._lengths, self._kinds, known.state_start, np.empty((2, self._state_count)), np.zeros(kept[0]),
            np.empty(kept), np.empty(kept), np.empty((*kept, min(counts, _SHORT_COUNTS))),
        )  # fmt: skip

    def _new_tables(self, prior: float) -> _CellPriors:
        priors = prior / self._lengths
        return _CellPriors(priors, np.array([math.lgamma(each) for each in priors]), np.full(self._kept, np.nan))

    def extensions(self, variables: tuple[int, ...], first: int = 0) -> Floats:
        terms = self._terms(variables, first, len(self._known))
        if not first:
            self._at_hand[variables] = terms
        return terms

    def extension(self, variables: tuple[int, ...], last: int) -> float:
        """A small table's other extensions cost little more, and will often be wanted."""
        if variables in self._at_hand or self.counter.cell_count(variables) * self._state_count <= _SMALL_TABLE:
            return self.extended(variables).item(last)
        return self._alone(variables, last)

    def _terms(self, variables: tuple[int, ...], first: int, end: int) -> Floats:
        prior = max(reduce(truediv, map(self.counter.lengths.__getitem__, variables), self._sample_size), _LEAST_PRIOR)
        counts, state_start = self.counter.counts(variables, first, end), self._known.state_start[first:]
        kinds, terms = self._kinds[state_start[0] : state_start[end - first]], np.empty(end - first)
        given = counts, self.counter.scale, self._tables(prior), kinds, state_start, np.empty((2, len(kinds))), terms
        workers.map_ranges(partial(_terms_from_counts, *given), 0, end - first, counts.table.size)
        return terms
