"""`Parameters`: the numbers of a model that a fit may change, and the M step, which each family takes for itself."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...model.families import table
from ...model.families.base import Known, Names
from ...model.families.forms import IS_FOLD
from ...model.families.linear_gaussian import GaussianNode
from ...model.flat.arrays import NO_CHILD
from ...model.flat.model import FlatModel
from ...model.flat.reals import Reals
from ...model.moments import Moments
from ...runtime.arrays import Flags, Floats
from .number_stacks import Stack, stacks_of
from .plain_tables import plain_values, with_plain_values
from .potentials import Potentials


class Statistics(NamedTuple):
    """What an M step needs of some rows. `counts` is laid out as the model's values; `moments` is by `key_of`."""

    counts: Floats
    moments: Mapping[Hashable, Moments] = {}
    log_likelihood: float = 0.0
    rows: float = 0.0

    @classmethod
    def added(cls, parts: Sequence["Statistics"]) -> "Statistics":
        if len(parts) == 1:
            return parts[0]
        moments: Mapping[Hashable, Moments] = {}
        if len(given := [part.moments for part in parts if part.moments]) == 1:
            moments = given[0]
        elif given:
            moments = {
                key: Moments.added([own[key] for own in given if key in own]) for key in dict.fromkeys(chain(*given))
            }
        counts, _, logs, rows = zip(*parts, strict=True)
        return cls(sum(counts[1:], counts[0]), moments, sum(logs), sum(rows))

    def times(self, weight: float) -> "Statistics":
        if weight == 1:
            return self
        moments = {key: each.times(weight) for key, each in self.moments.items()}
        return Statistics(weight * self.counts, moments, weight * self.log_likelihood, weight * self.rows)


def key_of(name: Hashable, node: GaussianNode) -> Hashable:
    """Tied numbers have one key, as tied factors have one table."""
    return name if node.tie is None else node.tie


def with_fitted(before: Reals, fitted: Mapping[Hashable, GaussianNode]) -> Reals:
    """With the numbers of the nodes that are `fitted`, which are by key."""
    return before.renumbered({
        name: fitted.get(name, node) if node.tie is None else node.numbered_as(fitted.get(node.tie, node))
        for name, node in before.nodes.items()
    })  # fmt: skip


def _after(before: Reals, steps: Iterable[tuple[Stack, GaussianNode]]) -> Reals:
    return with_fitted(before, {key: node for stack, whole in steps for key, node in stack.split(whole).items()})


class Parameters:
    """Of a `model` whose tables have the child last. `fixed` names variables, or potentials, that are left alone.

    A row that no case reaches is as in `model`. With `keeps_unreached` it stays as it was before the step, and so does
    a whole table that none reaches, whatever the prior.
    """

    number_step: Callable[[Stack, Moments], GaussianNode] | None = None  # one with a prior

    def __init__(self, model: FlatModel, fixed: Iterable[Hashable] = (), keeps_unreached: bool = False) -> None:
        self.model, self._keeps_unreached, bounds = model, keeps_unreached, model.tables.bounds
        self.sizes, self.factors = bounds[1:] - bounds[:-1], np.zeros(len(bounds) - 1, np.int64)
        self.factors[model.tables.of_factor[::-1]] = np.arange(model.factor_count - 1, -1, -1)  # each table's first
        child, nodes, self.fixed = model.child[self.factors], model.reals.nodes, tuple(fixed)
        self.keys = {key_of(name, node): name for name, node in nodes.items()}  # one node for each that is free
        is_conditional = child != NO_CHILD
        is_free = is_conditional | ~IS_FOLD[model.tables.form]  # a parity check has no numbers
        for name in self.fixed:
            if name in nodes or name in self.keys:
                self.keys.pop(key_of(name, nodes[name]) if name in nodes else name, None)
            else:
                own = (
                    model.child == model.variables.index[name]
                    if name in model.variables
                    else model.factor_position(name)
                )
                is_free[model.tables.of_factor[own]] = False
        widths = self.sizes.copy()
        widths[is_conditional] = model.variables.cardinalities[child[is_conditional]]
        self.widths = widths.repeat(self.sizes // widths)
        self.is_free: Flags = is_free.repeat(self.sizes)
        self.is_conditional: Flags = is_conditional.repeat(self.sizes)
        self.structured = [factor for factor in self.factors[is_free].tolist() if factor in model.structures]
        for factor in self.structured:
            self.is_free[self.run(factor)] = model.structures[factor].learnable(*self._scope(factor))
        self.has_potentials = model.conditional_count < model.factor_count
        if self.has_potentials:  # their zeros are constraints
            self.is_free &= plain_values(model) > 0
        self.are_all_free = np.count_nonzero(self.is_free) == len(self.is_free)
        # Where a fold is learnt, even a complete row has something hidden: each cause's contribution.
        self.has_hidden_parts = any(model.kind(factor).is_fold for factor in self.structured)

    def run(self, factor: int) -> slice:
        """A factor's part of the values."""
        return slice(*self.model.tables.bounds[self.model.tables.of_factor[factor] :][:2].tolist())

    def _scope(self, factor: int) -> tuple[Names, Known]:
        known, scope = self.model.variables, self.model.scope_of(factor)
        return known.named(scope), [known.states[variable] for variable in scope]

    @cached_property
    def potentials(self) -> Potentials:
        return Potentials(self.model, self.is_free, self.is_conditional, self.widths)

    def in_proportion(self, weights: Floats, before: FlatModel) -> FlatModel:
        """The model whose free numbers follow these weights. For a network, that is the M step."""
        old = plain_values(before if self._keeps_unreached else self.model)
        model = with_plain_values(before, table.maximised(weights, self.widths, old), self.is_free)
        if not self.structured:
            return model
        structures = dict(before.structures)
        for factor in self.structured:
            family = structures[factor].maximised(weights[self.run(factor)], *self._scope(factor))
            model.values[self.run(factor)] = family.encode(*self._scope(factor)).parameters
            structures |= dict.fromkeys(np.flatnonzero(model.table_start == model.table_start[factor]).tolist(), family)
        return model.having(structures=structures)

    def blank(self) -> FlatModel:
        """The model with even tables, and independent standard normals, wherever its numbers are free."""
        nodes = dict(self.model.reals.nodes)
        for name, node in nodes.items():
            if key_of(name, node) in self.keys:
                weights, bias, _ = node.by_configuration
                nodes[name] = node.with_numbers(0 * weights, 0 * bias, np.tile(np.eye(node.size), (len(bias), 1, 1)))
        return self.in_proportion(1.0 * self.is_free, self.model).having(reals=self.model.reals.having(nodes))

    def maximised(
        self, before: FlatModel, found: Statistics, prior: Statistics, tolerance: float = 0.0
    ) -> tuple[FlatModel, bool]:
        """The M step, and whether the mean change of a number is below `tolerance`. `prior` is added to `found`.

        A row that hardly any case reaches may drift for long, and affects no prediction; so each counts by its cases.
        """
        total = Statistics.added([found, prior])
        weights = total.counts
        if self._keeps_unreached and np.count_nonzero(found.counts) < len(weights):
            weights = weights * (table.row_totals(found.counts, self.sizes) > 0)
        if self.has_potentials:
            model = self.potentials.maximised(before, weights, total.rows)
        else:
            model = self.in_proportion(weights, before)
        if steps := self._steps(before.reals, total.moments):
            model = model.having(reals=_after(before.reals, steps))
        if not tolerance:
            return model, False
        moments = [stack.moments(found.moments) for stack, _ in steps]
        allowed = tolerance * (found.counts.sum() + sum(each.count.sum() for each in moments) or 1)
        change = np.abs(plain_values(model) - plain_values(before)) @ found.counts
        for (stack, fitted), own in zip(steps, moments, strict=True):
            if change < allowed:  # until the last iterations, the tables alone have moved too far
                change += fitted.change_from(stack.node, own)
        return model, bool(change < allowed)

    def stacks(self, reals: Reals) -> Iterator[Stack]:
        """Of the free numbers."""
        return stacks_of({key: reals.nodes[name] for key, name in self.keys.items()})

    def _steps(self, before: Reals, moments: Mapping[Hashable, Moments]) -> list[tuple[Stack, GaussianNode]]:
        step = self.number_step or (lambda stack, own: stack.node.maximised(own))
        return [(stack, step(stack, stack.moments(moments))) for stack in self.stacks(before)] if self.keys else []

    def fitted_reals(self, before: Reals, moments: Mapping[Hashable, Moments]) -> Reals:
        """The M step of the numbers."""
        return _after(before, self._steps(before, moments))

    def log_prior(self, model: FlatModel, prior: Statistics) -> float:
        """What a prior on the conditionals adds to the quantity that EM raises."""
        return table.score(prior.counts * (self.is_free & self.is_conditional), plain_values(model))
