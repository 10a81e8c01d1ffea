"""Weighted mini-buckets: an upper bound on Z or on the largest weight, and a distribution to draw from.

Variable elimination (8.52) multiplies all the tables that have a variable. Where that product would be too large,
they are split into mini-buckets, and the variable is taken out of each on its own.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ...graphs.greedy import SECOND
from ...graphs.ordering import completed
from ...model.flat import FlatModel
from ...model.variables import starts_of
from ...runtime import progress
from ...runtime.arrays import Floats, Integers
from ...runtime.deadline import Deadline
from ..exact.narrowing import log_values
from ..exact.tree import JoinTree
from . import bucket_kernels as kernels

# For each entry of a clique: its ratio, at most half an entry each of message and message back, a shift and scratch.
BYTES_PER_ENTRY = 22
SECONDS_PER_ENTRY, SECONDS_PER_FACTOR = 6e-8, 4e-5  # for one pass in and out, and for splitting the buckets
_ENTRIES_PER_CALL, _STEPS_PER_CALL = 1 << 21, 64
_LIGHTEST, _COLDEST = 1e-3, 1e-9
_MOST_PASSES, _MOST_LOOPY_PASSES, _SETTLED = 60, 200, 1e-3
# Logarithms round at every step. The bound is widened by this share of their size, which is far more.
_ROUNDING = 1e-12


class _MiniBucket(NamedTuple):
    members: list[int]
    scope: set[int]
    is_leaf: bool = False


class Samples(NamedTuple):
    """The mean of exp(`log_weights`), times the upper bound, estimates Z without bias."""

    states: Integers  # [variable, sample]
    log_weights: Floats


def _split(
    scopes: list[list[int]], order: list[int], states: list[int], most: float, skipped: int
) -> tuple[list[list[_MiniBucket]], int]:
    """Each variable's mini-buckets, of at most `most` entries unless one factor has more, and their entries in all.

    Messages are numbered after the factors and `skipped` more.
    """
    rank, tables = {variable: step for step, variable in enumerate(order)}, list(map(set, scopes + [[]] * skipped))
    waiting: list[list[int]] = [[] for _ in order]
    buckets, entries = [], 0

    def size(scope: set[int]) -> int:
        return math.prod(map(states.__getitem__, scope))

    def enqueue(table: int) -> None:
        if tables[table]:
            waiting[min(map(rank.__getitem__, tables[table]))].append(table)

    for table in range(len(tables)):
        enqueue(table)
    for variable, members in zip(order, waiting, strict=True):
        parts: list[_MiniBucket] = []
        for table in sorted(members, key=lambda table: -size(tables[table])):
            # The newest few are enough to try, and keep a hub linear.
            options = [(size(tables[table] - part.scope), size(part.scope), part) for part in parts[-8:]]
            fitting = [option for option in options if option[0] == 1 or option[0] * option[1] <= most]
            if not fitting:
                parts.append(_MiniBucket([], set()))
            part = min(fitting, key=lambda option: option[0])[2] if fitting else parts[-1]
            part.members.append(table)
            part.scope.update(tables[table])
        buckets.append(parts or [_MiniBucket([], {variable})])
        for part in buckets[-1]:
            entries += size(part.scope)
            tables.append(part.scope - {variable})
            enqueue(len(tables) - 1)
    return buckets, entries


def _largest_split(
    scopes: list[list[int]], order: list[int], states: list[int], entries: float, deadline: Deadline, skipped: int
) -> list[list[_MiniBucket]]:
    """The split with the largest mini-buckets that has no more than about so many entries."""
    most, too_large, best = entries / max(len(order), 1), entries, None
    for _ in range(6):
        progress.report("Planning")
        buckets, used = _split(scopes, order, states, most, skipped)
        if used <= entries:
            best = buckets
            if used > 0.7 * entries or not deadline.left or all(len(parts) == 1 for parts in buckets):
                break
            most = min(most * max(entries / max(used, 1), 2), math.sqrt(most * too_large))
        elif most <= 1:
            return buckets
        else:
            most, too_large = most * min(entries / used, 0.7), most
    return best or _split(scopes, order, states, 1, skipped)[0]


def _structure(model: FlatModel, order: list[int], buckets: list[list[_MiniBucket]]) -> tuple[kernels.Structure, int]:
    """The same in arrays, and how many numbers it needs. The model's own come first."""
    states, scopes, starts, end = model.variables.cardinalities.tolist(), [], [], len(model.values)
    rows: list[tuple[int, ...]] = []
    for variable, parts in zip(order, buckets, strict=True):
        common = set.intersection(*(part.scope for part in parts)) if len(parts) > 1 else {variable}
        shared = math.prod(states[each] for each in common)
        for part in parts:
            scopes.append([*(part.scope - common), *sorted(common - {variable})])
            size = math.prod(states[each] for each in part.scope)
            message, back = end + size + shared, end + size + shared + size // states[variable]
            rows.append(
                (size, shared, model.factor_count + len(rows), part.is_leaf or not scopes[-1], end, end + size, back)
            )
            starts.append(message)
            end = back + size // states[variable]

    def integers(items: Iterable[int]) -> Integers:
        return np.fromiter(items, np.int64)

    members = [part.members for parts in buckets for part in parts]
    return kernels.Structure(
        model.variables.cardinalities, starts_of(np.append(np.diff(model.scope_start), integers(map(len, scopes)))),
        np.append(model.scope, integers(chain(*scopes))), np.append(model.table_start, integers(starts)),
        integers(order), starts_of(integers(map(len, buckets))), np.array(rows, kernels.MINI_BUCKET),
        starts_of(integers(map(len, members))), integers(chain(*members)),
    ), end  # fmt: skip


class MiniBuckets:
    """For a narrowed model, along the order of a tree that may be far too large, within about so many clique `entries`.

    `leaves` maps variables that the tree lacks to their conditionals, children first. Those sum to one, so they pass
    no message, and are drawn from as in ancestral sampling (8.1.2). Those in `first` go before all the rest.
    """

    def __init__(
        self,
        model: FlatModel,
        tree: JoinTree,
        entries: float,
        deadline: Deadline,
        leaves: Mapping[int, int] | None = None,
        first: Sequence[int] = (),
    ) -> None:
        leaves, known = leaves or {}, model.variables
        order = completed(tree.elimination.order, tree.shapes, tree.stages).tolist()
        present = set(order)
        order = [variable for variable in dict.fromkeys([*first, *order]) if variable in present]
        scopes, buckets = list(map(model.scope_of, range(model.factor_count))), []
        for child, factor in leaves.items():
            buckets.append([_MiniBucket([factor], {child, *scopes[factor]}, True)])
            scopes[factor] = []
        buckets += _largest_split(scopes, order, known.cardinalities.tolist(), entries, deadline, len(leaves))
        self.model, (self.plan, length) = model, _structure(model, [*leaves, *order], buckets)

        logs, self._numbers = log_values(model), np.zeros(length)
        largest = np.maximum.reduceat(logs, model.tables.bounds[:-1])
        np.subtract(logs, largest.repeat(np.diff(model.tables.bounds)), out=self._numbers[: len(logs)])
        self._scale, self.magnitude = (
            largest[model.tables.of_factor].sum(),
            np.abs(largest[model.tables.of_factor]).sum(),
        )

        sizes, counts = self.plan.buckets["size"], np.diff(self.plan.bucket_start)
        self._step = np.arange(len(counts)).repeat(counts)  # of each mini-bucket
        self._shares = 1.0 / counts[self._step]
        self._is_maximised = (tree.stages[self.plan.order] == SECOND)[self._step]
        self.is_split, longest = bool((counts > 1).any()), sizes.max(initial=1)
        shared = (self.plan.buckets["shared"] * counts[self._step]).max(initial=1)
        self._scratch = kernels.Scratch(
            np.zeros(len(known), np.int64), np.empty(longest, np.int64), np.empty(longest), np.empty(shared)
        )
        calls = starts_of(sizes)[self.plan.bucket_start[:-1]] // _ENTRIES_PER_CALL
        self._calls = list(pairwise([*np.flatnonzero(np.diff(calls, prepend=-1)).tolist(), len(counts)]))
        last_use = np.full(len(known), len(counts))
        np.minimum.at(
            last_use,
            self.plan.scope[len(model.scope) :],
            self._step.repeat(np.diff(self.plan.scope_start[model.factor_count :])),
        )
        self._last_use = last_use  # the earliest step, and so the last to be drawn, that reads each variable
        self.log_bound = self.log_unit = math.inf  # the least bound so far, and the one that samples' weights multiply
        self.beliefs = np.zeros(known.state_start[-1])

    def tighten(self, deadline: Deadline) -> None:
        """Pass messages, and move shifts and weights downhill, until the bound settles. It is a bound at every pass.

        A maximised variable has a small total weight, which falls from pass to pass: that smooths the maximum.
        """
        rate, temperature, has_maxima, start = 1.0, 0.3, self._is_maximised.any(), deadline.spent
        for number in range(1, _MOST_PASSES * self.is_split):
            before, weights = self.log_unit, self._send_inward(temperature, rate)
            if not deadline.left > 2 * (deadline.spent - start) / number or self.log_unit == -math.inf:
                break
            if not has_maxima and abs(before - self.log_unit) < 1e-3:
                break
            rate *= 0.6 if self.log_unit > before else 1.0
            self._reweigh(self._send_outward(weights), rate)
            temperature *= 0.92
        if has_maxima or not self.is_split:
            self._send_inward(_COLDEST, 0.0)

    def marginals(self) -> Floats:
        """The mini-buckets' own beliefs, which are only a guide."""
        self._send_outward(self._shares)
        return self.beliefs

    def loopy_marginals(self, deadline: Deadline) -> Floats | None:
        """Loopy propagation (8.4.7) between the mini-buckets, if it settles in time. They then serve for nothing else.

        This is join-graph propagation: one variable's mini-buckets exchange messages about that variable alone.
        """
        known, weights, before = self.model.variables, np.ones(len(self._shares)), np.inf
        self.plan.buckets["shared"] = known.cardinalities[self.plan.order][self._step]
        self._numbers[len(self.model.values) :] = 0.0
        for _ in range(_MOST_LOOPY_PASSES):
            for first, end in self._calls:
                progress.report("Passing messages")
                kernels.send_inward(self.plan, self._scratch, self._numbers, weights, first, end, 1.0, True)
            self._send_outward(weights)
            beliefs = self.beliefs + np.repeat(known.cardinalities == 1, known.cardinalities)
            totals = np.add.reduceat(beliefs, known.state_start[:-1])
            if not (totals > 0).all():
                break
            beliefs /= totals.repeat(known.cardinalities)
            if abs(beliefs - before).max(initial=0) < _SETTLED:
                return beliefs
            if not deadline.left:
                break
            before = beliefs
        return None

    def _send_inward(self, temperature: float, rate: float) -> Floats:
        weights, log = self._shares * np.where(self._is_maximised, temperature, 1.0), 0.0
        for first, end in self._calls:
            progress.report("Tightening the bound")
            log += kernels.send_inward(self.plan, self._scratch, self._numbers, weights, first, end, rate, False)
        self.log_unit = log + self._scale
        slack = _ROUNDING * (self.magnitude + len(self.plan.table_start) + abs(log) + 1) if log > -math.inf else 0.0
        self.log_bound = min(self.log_bound, self.log_unit + slack)
        return weights

    def _send_outward(self, weights: Floats) -> Floats:
        entropies, self.beliefs[:] = np.empty(len(weights)), 0.0
        for first, end in reversed(self._calls):
            outputs = self.model.variables.state_start, self.beliefs, entropies
            kernels.send_outward(self.plan, self._scratch, self._numbers, weights, first, end, *outputs)
        return entropies

    def _reweigh(self, entropies: Floats, rate: float) -> None:
        """Weight moves to the mini-buckets of lower entropy. One variable's weights still add up to one."""
        mean = np.bincount(self._step, self._shares * entropies)[self._step]
        shares = np.maximum(self._shares * np.exp(-rate * (entropies - mean).clip(-1, 1)), _LIGHTEST)
        self._shares = shares / np.bincount(self._step, shares)[self._step]

    def draw(self, count: int, rng: np.random.Generator, sharpness: float = 1.0) -> Samples | None:
        """Weighted samples, or None if zeros stopped them all. A `sharpness` above 1 seeks the maximum instead.

        Whenever the weights grow uneven, the samples are drawn again in proportion to them (sequential Monte Carlo).
        So one that has met a zero gives its place to one that has not.
        """
        order, known = self.plan.order, self.model.variables
        states, log_weights = np.zeros((len(known), count), np.int32), np.zeros(count)
        scratch = np.empty(count, np.int64), np.empty((count, known.cardinalities.max(initial=1)))
        step, in_use, history, uniforms = len(order), order[:0], [], np.empty((0, count))
        while step:
            uniforms = uniforms if len(uniforms) else rng.random((min(_STEPS_PER_CALL, step), count))
            before, step = (
                step,
                kernels.draw(self.plan, self._numbers, step, sharpness, uniforms, states, log_weights, *scratch),
            )
            in_use, uniforms = np.append(in_use, order[step:before]), uniforms[before - step :]
            if (largest := log_weights.max()) == -math.inf:
                return None
            weights = np.exp(log_weights - largest)
            if step and 2 * weights.sum() ** 2 <= count * (weights @ weights):
                totals = weights.cumsum()
                parents = totals.searchsorted(
                    (rng.random() + np.arange(count)) * (totals[-1] * (1 - 1e-15) / count), "right"
                )
                log_weights[:] = largest + math.log(totals[-1] / count)
                # Only the variables that will be read again are copied now. The others follow once, at the end.
                is_done = self._last_use[in_use] >= step
                history.append((in_use[is_done], parents.astype(np.int32)))
                in_use = in_use[~is_done]
                states[in_use] = states[in_use].take(parents, axis=1)
        ancestors = np.arange(count)
        for variables, parents in reversed(history):
            ancestors = parents[ancestors]
            states[variables] = states[variables].take(ancestors, axis=1)
        return Samples(states, log_weights)
