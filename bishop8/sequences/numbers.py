"""What the numbers in a table say: their likelihood in each hidden state, their posteriors, and their moments."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..errors import EvidenceError, ModelError
from ..model.families.linear_gaussian import GaussianNode
from ..model.families.poisson import PoissonNode
from ..model.flat.dynamic import DynamicNetwork
from ..model.moments import Moments
from ..model.roots import LOG_ROOT_TWO_PI, require_in_range, roots_of, upper_root
from ..runtime import memory
from ..runtime.arrays import LARGEST_EXACT_LOG, Floats, Integers
from ..runtime.wording import listing
from . import reading_kernels
from .ancestral import carry_on
from .blocks import Block, Slot
from .kalman import Filter, Pass
from .kalman_kernels import NOISES, SHAPE
from .pooling import Groups, factorise, members_of, pooled
from .rows import Sequences

_ALL_ALIKE = np.zeros(0, np.int64)
# A scatter in which some direction has less than this share has lost too many digits, and is found again by rotations.
_LEAST_SHARE = 1e-7
_ROUNDING, _NO_STACK = 4e-16, np.zeros((0, 0, 0))


class Mixtures(NamedTuple):
    """One component's posteriors in some rows, by (configuration of its hidden switches, row)."""

    rows: Integers
    weights: Floats
    means: Floats
    variances: Floats


def _of_rows(rows: Floats, shares: Floats, groups: Groups) -> Moments:
    return pooled(Moments(shares, rows, np.zeros(0)), groups, np.arange(rows.shape[1]))


def _by_turns(parts: Sequence[Moments]) -> Moments:
    """Each part's first group, then each one's second, and so on."""
    if len(parts) == 1:
        return parts[0]
    return Moments(*(np.stack(field, axis=1).reshape(-1, *field[0].shape[1:]) for field in zip(*parts, strict=True)))


class Readings:
    """A block's numbers in some sequences. It keeps only what no conditional's numbers change, so a fit reuses it."""

    def __init__(self, block: Block, network: DynamicNetwork, sequences: Sequences) -> None:
        self.block, self._sequences, self.rows = block, sequences, len(sequences)
        self._chosen = _ALL_ALIKE
        for variable, lag in (slot for slot in block.known if len(network.variables.states[slot[0]]) > 1):
            states = sequences.earlier(sequences.codes[:, sequences.columns.index(variable)], lag).astype(np.int64)
            self._chosen = (
                states + self._chosen * len(network.variables.states[variable]) if len(self._chosen) else states
            )
        # Unless a number is observed where a parent is not, each conditional's density can be taken by itself.
        self._families: dict[int, Floats] = {}
        for at in reversed(block.own) if block.is_scalar else ():  # a last one is soonest found to be such a number
            each, until = network.numbers[at], network.until(at)
            cells = self._cells(block.family(each), bool(each.since or until))
            if each.since or until:
                cells[-1, (sequences.steps < each.since) | (sequences.steps >= (until or math.inf))] = np.nan
            if len(cells) > 1 and (np.isnan(cells[:-1]).any(axis=0) & ~np.isnan(cells[-1])).any():
                self._families = {}
                break
            self._families[at] = cells

    def _cells(self, slots: Sequence[Slot], must_copy: bool = False) -> Floats:
        """By (slot, row). Before a sequence's start there are zeros, which no conditional uses."""
        readings = self._sequences.readings
        if len(slots) == 1 and not (must_copy or slots[0][1]):
            return readings[slots[0][0]][None]
        cells = readings[[component for component, _ in slots]]
        for own, (_, lag) in zip(cells, slots, strict=True):
            if lag:
                own[:] = self._sequences.earlier(own, lag)
        return cells

    @cached_property
    def _steps(self) -> tuple[Integers, Floats]:
        """For the Kalman kernels, by row: the first of the systems for its hidden configurations, and its cells."""
        block = self.block
        chosen = np.minimum(self._sequences.steps, block.phases - 1)
        if block.known_count * block.hidden_count > 1:
            chosen = (chosen * block.known_count + (self._chosen if len(self._chosen) else 0)) * block.hidden_count
        return chosen, np.ascontiguousarray(self._cells([*((each, 0) for each in block.components), *block.given]).T)

    @cached_property
    def _rows_seen(self) -> Any:
        return np.flatnonzero(~np.isnan(self._steps[1][:, : len(self.block.components)]).all(axis=1))

    def _rows_run(self) -> Any:
        """Unless something is carried, a row of gaps needs no filter."""
        return slice(None) if self.block.past else self._rows_seen

    def _passes(self, network: DynamicNetwork, rows: Any, keeps_stages: bool = True) -> Iterator[tuple[Filter, Pass]]:
        """A filter's run for each hidden configuration. If nothing is carried, it can be on some of the rows."""
        block, (chosen, cells) = self.block, (each[rows] for each in self._steps)
        if block.hidden and (is_gap := np.isnan(cells[:, len(block.components) :]).any(axis=0)).any():
            raise block.no_exact_answer([block.given[at] for at in np.flatnonzero(is_gap)])
        memory.require(32.0 * len(cells) * (len(block.variables) + len(block.past)), "The means along the sequences")
        for hidden in range(block.hidden_count):
            kalman = Filter(block.shape, block.systems(network), len(cells))
            yield (
                kalman,
                kalman.forward(
                    chosen + hidden if hidden else chosen, self._sequences.is_first[rows], cells, keeps_stages
                ),
            )

    def add_logs(self, network: DynamicNetwork, logs: Floats, passes: list[Any] | None) -> None:
        """ln p(a row's numbers | earlier ones), by (row, hidden configuration). `passes` gets any filter's run."""
        for at, cells in self._families.items():
            node, own = network.numbers[at].node, self.block.configurations[at]
            if isinstance(node, PoissonNode):
                found = node.log_density(cells.T)
                found[np.isnan(cells[0])] = 0
                logs += np.take_along_axis(found, own[self._chosen], 1) if len(self._chosen) else found[:, own[0]]
            elif (terms := _density_terms(node)) is not None:
                terms = terms.take(own, axis=1).swapaxes(0, 1).ravel()
                reading_kernels.add_log_densities(cells.ravel(), self._chosen, terms, logs.reshape(-1), self.rows)
            elif not np.isnan(cells[-1]).all():  # a number that is never seen needs no variance
                raise ModelError(
                    f"The number {network.numbers[at].name!r} has no variance, and so no density. Give it one; a tiny "
                    "one will do."
                )
        if not self._families:
            is_kept = passes is not None and bool(self.block.past)
            for hidden, run in enumerate(self._passes(network, self._rows_run(), is_kept)):
                logs[self._rows_run(), hidden] += run[1].logs
                if passes is not None and is_kept:
                    passes.append(run)

    def posteriors(
        self, network: DynamicNetwork, wanted: dict[int, int], shares: Floats | None, passes: list[Any],
        is_filter: bool, out: Floats,
    ) -> dict[int, Mixtures]:  # fmt: skip
        """Put the means and deviations of some components into their places in `out`, which is by (place, 2, row)."""
        variables, places = [self.block.variables[component, 0] for component in wanted], list(wanted.values())
        if self.block.past:
            ((kalman, found),) = passes or self._passes(network, slice(None))
            variances = kalman.filtered_variances(found) if is_filter else kalman.smoothed_variances(found)
            into, own = np.array(places), np.array(variables)
            out[:, 0][into], out[:, 1][into] = found.means.T[own], np.sqrt(np.abs(variances.T[own]))
            return {}
        out[places, 0], out[places, 1] = (cells := self._sequences.readings[list(wanted)]), 0
        if not len(rows := np.flatnonzero(np.isnan(cells).any(axis=0))):
            return {}
        memory.require(48.0 * self.block.hidden_count * len(rows) * len(wanted), "The posteriors of the numbers")
        runs = [
            (found.means.T[variables], kalman.filtered_variances(found).T[variables])
            for kalman, found in self._passes(network, rows)
        ]
        weights, (means, variances) = (
            np.ones((1, len(rows))) if shares is None else shares[rows].T,
            np.stack(runs, axis=2),
        )
        mean = np.where(np.isnan(cells[:, rows]), (weights * means).sum(axis=1), cells[:, rows])
        out[np.array(places)[:, None], 0, rows] = mean
        out[np.array(places)[:, None], 1, rows] = np.sqrt(
            (weights * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)
        )
        return {place: Mixtures(rows, weights, means[at], variances[at]) for at, place in enumerate(places)}

    def drawn(self, network: DynamicNetwork, steps: int, rng: np.random.Generator) -> Floats:
        """Random values (8.14), by (component, row), for sequences of one length whose switches are all known."""
        block, (chosen, cells) = self.block, self._steps
        if block.names[0] in network.counts:
            counts, phases = np.zeros(self.rows), chosen // block.known_count
            for at in block.own:
                each, rows = network.numbers[at], phases >= network.numbers[at].since
                own = block.configurations[at][chosen[rows] % block.known_count, 0]
                counts[rows] = each.node.draw(np.zeros((len(own), 0)), own, rng)[:, 0]
            return counts
        systems, carried = block.systems(network), len(block.past)
        normals = rng.standard_normal((self.rows, block.shape[NOISES]))
        sources = np.hstack([cells[:, len(block.components) :], np.ones((self.rows, 1)), normals])
        values = np.empty((self.rows, len(block.variables)))
        for system in np.unique(chosen):
            values[chosen == system] = sources[chosen == system] @ systems[system, carried:]
        if carried:
            carry_on(values, np.ascontiguousarray(systems[:, :carried]).reshape(-1), chosen, block.shape[SHAPE:], steps)
        return values.T[: len(block.components)]

    @cached_property
    def _pools(self) -> dict[int, tuple[Groups, Integers] | None]:
        """For each conditional, which of the moments belong to each of its configurations, and which of their columns.

        It is None if they are already its own.
        """
        block, pools = self.block, dict[int, Any]()
        places = block.variables | {slot: len(block.variables) + at for at, slot in enumerate(block.given)}
        for at in block.own:
            each, groups = block.network.numbers[at], block.configurations[at].ravel()
            count, family = int(groups.max()) + 1, block.family(each)
            if not self._families:
                phases = (block.network.until(at) or block.phases) - each.since
                members, starts = members_of(np.concatenate([groups] * phases), count)
                columns = np.array([places[slot] for slot in family])
                pools[at] = Groups(members + each.since * len(groups), starts), columns
            elif groups.tolist() == list(range(count)):
                pools[at] = None
            else:
                pools[at] = members_of(groups, count), np.arange(len(family))
        return pools

    def moments(self, network: DynamicNetwork, shares: Floats | None, passes: list[Any]) -> dict[Hashable, Moments]:
        """The expected statistics of each conditional, under the name that it is tied by."""
        found: dict[Hashable, Moments] = {}
        shares = np.ones((self.rows, 1)) if shares is None else np.ascontiguousarray(shares)
        joint = None if self._families else self._joint_moments(network, shares, passes)
        for at, pool in self._pools.items():
            each, own = network.numbers[at], joint or self._observed_moments(self._families[at], shares)
            found[each.name, each.since] = own if pool is None else pooled(own, *pool)
        return found

    def _observed_moments(self, cells: Floats, shares: Floats) -> Moments:
        size, block = len(cells), self.block
        sums: Floats = np.zeros((block.known_count, 1 + (2 + size) * size, block.hidden_count))
        reading_kernels.add_up_moments(cells.reshape(-1), self._chosen, shares.reshape(-1), sums.reshape(-1), self.rows)
        sums = sums.swapaxes(1, 2).reshape(-1, sums.shape[1])
        count, mean, scatter = sums[:, 0], sums[:, 1 : 1 + size], sums[:, 1 + 2 * size :].reshape(-1, size, size)
        require_in_range(sums)
        root, least = (np.sqrt(np.abs(scatter)), 1.0) if size == 1 else roots_of(scatter)
        if least >= _LEAST_SHARE:
            return Moments(count, mean, root if size == 1 else upper_root(root))
        rows = np.flatnonzero(~np.isnan(cells[-1]))
        chosen = self._chosen[rows] if len(self._chosen) else np.zeros(len(rows), np.int64)
        groups = members_of(chosen, block.known_count)
        return _by_turns([_of_rows(cells[:, rows].T, own[rows], groups) for own in shares.T])

    @cached_property
    def _rows_by_system(self) -> Groups:
        block = self.block
        return members_of(self._steps[0][self._rows_run()] // block.hidden_count, block.phases * block.known_count)

    def _joint_moments(self, network: DynamicNetwork, shares: Floats, passes: list[Any]) -> Moments:
        """Of the block's variables and what it is given, by system."""
        block, rows, parts = self.block, self._rows_run(), []
        given = self._steps[1][rows, len(block.components) :]
        for hidden, (kalman, found) in enumerate(passes or self._passes(network, rows)):
            own = np.ascontiguousarray(shares[rows, hidden])
            spread = kalman.summed_covariances(found, own)[hidden :: block.hidden_count]
            means = np.concatenate([found.means[:, : kalman.variables], given], axis=1)
            require_in_range(spread, means)
            count, mean, between = _of_rows(means, own, self._rows_by_system)
            root = np.zeros((len(count), means.shape[1] + kalman.variables, means.shape[1]))
            within, room = np.zeros(spread.shape), np.empty((kalman.variables + 1, kalman.variables))
            factorise(np.ascontiguousarray(spread), _ROUNDING, within, _NO_STACK, room)
            root[:, : means.shape[1]], root[:, means.shape[1] :, : kalman.variables] = between, within
            parts.append(Moments(count, mean, root))
        return _by_turns(parts)


def _density_terms(node: GaussianNode) -> Floats | None:
    """What `add_log_densities` takes, by configuration. None if some variance is zero."""
    weights, bias, noise = node.by_configuration
    deviations = (np.abs(noise) if noise.shape[-1] == 1 else np.sqrt(node.variance)).ravel()
    if np.count_nonzero(deviations) < len(deviations):
        return None
    terms = np.array((-bias.ravel(), np.reciprocal(deviations), -LOG_ROOT_TWO_PI - np.log(deviations)))
    return np.vstack([terms, -weights[:, 0].T]) if node.weights else terms


def lower(network: DynamicNetwork, sequences: Sequences, logs: Floats, floor: float) -> Floats:
    """Take each row's largest logarithm out of it, and return those."""
    tops = np.empty(len(logs))
    if len(logs) and reading_kernels.lower_to_zero(logs.reshape(-1), tops, floor) < -LARGEST_EXACT_LOG:
        # Only a count can be impossible.
        for row in np.flatnonzero((tops < -LARGEST_EXACT_LOG) & ((tops > -np.inf) | (not network.counts)))[:1]:
            raise too_far(network, sequences.readings[:, row])
    return tops


def too_far(network: DynamicNetwork, readings: Floats) -> EvidenceError:
    row = (f"{name} = {value:g}" for name, value in zip(network.labels, readings, strict=True) if not np.isnan(value))
    return EvidenceError(
        f"The row with {listing(row, quote=False)} is too far from every state's mean for floats to compare them. If "
        "a number stands for a missing one, make it a gap."
    )
