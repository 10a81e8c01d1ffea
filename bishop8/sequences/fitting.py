"""The E step for conditionals that are tied across steps (8.1.3). On a hidden Markov model, EM is then Baum-Welch."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import EvidenceError, ImpossibleEvidenceError, ModelError
from ..learning.parameters.em import EmOptions, Fit, climb
from ..learning.parameters.numbers import Parameters, Statistics
from ..model.flat.dynamic import DynamicNetwork, Role, Score
from ..model.flat.model import FlatModel
from ..model.flat.slices import is_sliced
from ..model.variables import as_names
from ..runtime.arrays import Floats
from ..tabular.columns import checked_table, is_dask
from ..tabular.weights import weight_columns, weighted
from .engine import Engine, Outcome, failures
from .habits import remembering, usual_by
from .polishing import polished, variance_count, with_best_variance
from .program import Task
from .rows import Sequences, grouped, partitions, surveyed
from .starts import least_variance

_ITERATIONS_BEFORE_POLISH = 20


class Training(NamedTuple):
    """A table without its weights, and how to fit to it."""

    table: Any
    by: Hashable
    weights: Floats | None
    options: EmOptions
    pseudo_count: float | None

    @classmethod
    def checked(
        cls, table: Any, by: Hashable, weights: Any, max_iterations: int, tolerance: float, pseudo_count: Any = None,
        restarts: int = 0,
    ) -> "Training":  # fmt: skip
        if pseudo_count is not None and not (isinstance(pseudo_count, Real) and 0 <= float(pseudo_count) < math.inf):
            raise ModelError(f"pseudo_count must be a finite number, zero or more, not {pseudo_count!r}.")
        options = EmOptions.checked(max_iterations, tolerance, restarts)
        table, weights = _without_weights(checked_table(table), weights, by)
        return cls(table, by, weights, options, None if pseudo_count is None else float(pseudo_count))


def _sequence_names(table: pd.DataFrame, by: Hashable) -> pd.Index:
    groups, names = grouped(table, by)
    return names[groups]


def _without_weights(table: Any, weights: Any, by: Hashable) -> tuple[Any, Floats | None]:
    """The table without its weights or its sequences of weight zero, and each row's weight if there are any."""
    if weights is None and not weight_columns(table, None):
        return table, None
    if is_dask(table):
        raise EvidenceError("Weighted sequences need a pandas table. Call compute() on it, or drop the weights.")
    kept, values = weighted(table, weights)
    before, after = _sequence_names(table, by), _sequence_names(kept, by)
    if before.isin(after).sum() > len(kept) or (pd.Series(values).groupby(after.factorize()[0]).nunique() > 1).any():
        raise EvidenceError("A weight counts a whole sequence, so all the rows of one sequence need the same weight.")
    return kept, values


def _possible(outcome: Outcome) -> Outcome:
    if outcome.impossible:
        raise ImpossibleEvidenceError(f"{failures(outcome.impossible)}, and EM cannot leave a zero.")
    return outcome


def _expect(engine: Engine, network: DynamicNetwork, sequences: Sequences) -> Statistics:
    """The kernels add up the pair marginals (8.58) as they go, and store none."""
    found = _possible(engine.run(network, sequences, Task.COUNT))
    counts = [
        found.counts[at] if at in found.counts else 0 * each.table for at, each in enumerate(network.conditionals)
    ]
    return Statistics(np.concatenate([(), *counts], axis=None), found.moments, float(found.logs.sum()), len(sequences))


def _scored(engine: Engine, network: DynamicNetwork, sequences: Sequences) -> tuple[float, int]:
    """The log likelihood, and how many steps show something."""
    is_seen = (sequences.codes >= 0).any(axis=1) | ~np.isnan(sequences.readings).all(axis=0)
    return engine.run(network, sequences, Task.SCORE).logs.sum(), int(np.count_nonzero(is_seen))


def _survey(sequences: Sequences) -> tuple[int, Any, Any]:
    """How many sequences there are, which components have gaps, and which have values."""
    is_gap, starts = np.isnan(sequences.readings), sequences.starts
    return int(np.count_nonzero(starts[1:] > starts[:-1])), is_gap.any(axis=1), ~is_gap.all(axis=1)


class Fitter:
    """Fits networks of one shape to a table, which is read once. `sequences` are its rows, if they have been read."""

    def __init__(
        self, network: DynamicNetwork, training: Training, sequences: Sequences | None = None,
        engine: Engine | None = None,
    ) -> None:  # fmt: skip
        table, by, weights, self._options, self._pseudo_count = training
        groups = [(1.0, table)] if weights is None else table.groupby(weights)  # equal weights are run together
        self._parts = [(1.0, lambda job: [job(sequences)])] if sequences is not None and weights is None else [
            (weight, partitions(network, rows, by)) for weight, rows in groups
        ]  # fmt: skip
        # EM and its finish see weights whose mean is 1, so that their tolerances mean the same at any scale.
        self.unit = 1.0 if weights is None or not len(weights) else float(weights.mean())
        self._engine, surveys = engine or Engine(), [found for _, found in self._each(_survey)]
        self.sequence_count = sum(count for count, *_ in surveys)
        if not self.sequence_count:
            raise EvidenceError("The table has no rows to learn from.")
        parents = [name for each in network.numbers for name, _ in each.reals]
        self._unseen = [
            name for name in dict.fromkeys(parents)
            if not any(is_seen[network.components[name]].any() for _, _, is_seen in surveys)
        ]  # fmt: skip
        self._is_slow = any(gaps[network.components[name]].any() for name in parents for _, gaps, _ in surveys)

    def _each(self, job: Any) -> list[tuple[float, Any]]:
        return [(weight, found) for weight, run in self._parts for found in run(job)]

    def _statistics(self, network: DynamicNetwork) -> Statistics:
        job = partial(_expect, self._engine, network)
        found = [each.times(weight / self.unit) for weight, each in self._each(job)]
        return found[0] if len(found) == 1 else Statistics.added(found)

    def too_rare(self, network: DynamicNetwork) -> set[Hashable]:
        """The numbers' conditionals of early steps. Too few sequences would leave them with no variance."""
        return {
            (each.name, each.since) for at, each in enumerate(network.numbers)
            if network.until(at)
            and self.sequence_count <= each.node.bias.size + each.node.by_configuration[0][:, 0].size
        }  # fmt: skip

    def _loose(self, network: DynamicNetwork, held: Collection[Hashable]) -> dict[Hashable, int]:
        """The hidden numbers, with their sizes, to which only a `held` first step gives a scale.

        The likelihood would rise for ever with that scale, since the first step is ever more certain beside it.
        """
        late = [network.numbers[at] for at in network.numbers_in_force(network.settled).values()]
        kept = [each for each in late if (each.name, each.since) in held]
        anchored = {name for each in kept for name, _ in (*each.reals, (each.name, 0))}
        return {
            name: network.reals.nodes[name].size for name in self._unseen if (name, 0) in held and name not in anchored
        }

    def best(
        self, starts: Sequence[DynamicNetwork], is_start_open: bool, fixed: Collection[Hashable] = (),
        only_variances: bool = False, gathered: Mapping[Hashable, Hashable] = {},
        warm_up: int = _ITERATIONS_BEFORE_POLISH,
    ) -> DynamicNetwork:  # fmt: skip
        """The best fit from some starts. `fixed` has conditionals as (variable, since).

        With `is_start_open`, a table that a sequence uses once gets a pseudo-count of at least 1. `gathered` is for
        `polished`, which may change the conditionals that it lists even if they are too rare. EM takes `warm_up` steps
        before that.
        """
        network, templates, options = starts[0], [start.template() for start in starts], self._options
        held = {*fixed, *self.too_rare(network), *((name, 0) for name in network.inputs)}
        if only_variances:
            held |= fixed_in(network, [*network.variables.names, *network.counts])
        least = [is_start_open * network.used_once(at) for at in range(len(network.conditionals))]
        counts = np.maximum(least, self._pseudo_count or 0.0).repeat(np.diff(templates[0].tables.bounds))
        prior = Statistics(counts / self.unit * (templates[0].values > 0))  # a zero stays

        def expect(template: FlatModel) -> Statistics:
            return self._statistics(network.with_numbers(template))

        def free(also_held: Collection[Hashable] = ()) -> Parameters:
            outside = network.variables.named([*network.in_role(Role.STATIC), *network.in_role(Role.TERMINAL)])
            names: Collection[Any] = {*held, *also_held}
            parameters = Parameters(templates[0], [each[0] if each[0] in outside else each for each in names], True)
            parameters.number_step = with_best_variance if only_variances else None
            return parameters

        def climbed(models: Sequence[FlatModel], iterations: int, also_held: Collection[Hashable] = ()) -> Fit:
            return climb(
                free(also_held),
                [(each, 0.0) for each in models],
                expect,
                prior,
                options._replace(max_iterations=iterations),
            )

        first = warm_up * (5 if network.roles else 1)
        if not (self._is_slow and options.tolerance > 0 and options.max_iterations > first):
            found = climbed(templates, options.max_iterations)
        else:
            found, held = climbed(templates, first), held - gathered.keys()
            left = options.max_iterations - len(found.log_likelihoods)
            pinned = {} if only_variances else self._loose(network, held)
            found = polished(found, network, free(), self._statistics, left, options.tolerance, gathered, pinned)
            if network.roles and (left := options.max_iterations - len(found.log_likelihoods)):  # the tables follow
                linked = [each for each in network.numbers if pinned.keys() & {each.name, *dict(each.reals)}]
                rest = climbed([found.model], left, [(each.name, each.since) for each in linked])
                found = rest._replace(log_likelihoods=found.log_likelihoods + rest.log_likelihoods)
        fitted = network.with_numbers(found.model)
        logs = tuple(self.unit * each for each in found.log_likelihoods)
        fitted = fitted.having(log_likelihoods=logs, converged=found.converged, bics={})
        if only_variances:
            return self.scored(
                fitted, sum(variance_count(node) for name, node, at in network.numbers if (name, at) not in held)
            )
        return self.scored(fitted, fitted.parameter_count(held))

    def scored(self, network: DynamicNetwork, parameter_count: int) -> DynamicNetwork:
        parts = self._each(partial(_scored, self._engine, network))
        log, steps = (sum(weight * found[at] for weight, found in parts) for at in range(2))
        return network.having(score=Score(parameter_count, float(parameter_count * math.log(max(steps, 1)) - 2 * log)))


def fixed_in(network: DynamicNetwork, fixed: Any) -> set[Hashable]:
    """Conditionals as (variable, since). A plain name is all of a variable's, and (name, step) the one at that step."""
    everyone, found = network.everyone, set[Hashable]()
    since = [(network.variables.names[each.child], each.since) for each in network.conditionals]
    since += [(each.name, each.since) for each in network.numbers]
    for each in [fixed] if is_sliced(fixed) else as_names(() if fixed is None else fixed, everyone):
        name, step = each if is_sliced(each) and each not in everyone else (each, None)
        own = [key for key in since if key[0] == everyone.names[everyone.position(name)]]
        found.update(own if step is None else [key for key in own if key[1] <= step][-1:])
    return found


def _with_floors(network: DynamicNetwork, sequences: Sequences) -> DynamicNetwork:
    """No fit takes a reading's variance below that of its column's rounding, unless it starts there."""
    numbers = list(network.numbers)
    for at, each in enumerate(numbers):
        if each.node.size == 1 and not each.node.least_variance and each.name not in network.counts:
            with suppress(EvidenceError):  # it is hidden, or has no spread
                least = least_variance(each.name, sequences.readings[network.components[each.name][0]])
                numbers[at] = each._replace(
                    node=replace(each.node, least_variance=min(least, float(each.node.variance.min())))
                )
    return network.having(numbers=tuple(numbers))


def fit(
    network: DynamicNetwork, engine: Engine, table: Any, by: Hashable, fixed: Any, only: str | None, *how: Any
) -> DynamicNetwork:
    """`how` is for `Training`."""
    if only not in (None, "variances"):
        raise ModelError(f"only is 'variances' or None, not {only!r}.")
    if only and all(name in (*network.counts, *network.inputs) for name in network.reals.nodes):
        raise ModelError("The model has no Gaussian numbers, so it has no variances to learn.")
    held, by = fixed_in(network, fixed), usual_by(network, table := checked_table(table), by)
    training = Training.checked(table, by, *how)
    start, count = remembering(network, training.table, by)
    sequences = Sequences.of(start, rows := surveyed(training.table), by, kept=engine.kept)
    fitter = Fitter(start, training, sequences if rows is training.table else None, engine)
    is_start_open = training.pseudo_count != 0 and (start.is_start_open or count == 1)
    return fitter.best([_with_floors(start, sequences)], is_start_open, held, bool(only))
