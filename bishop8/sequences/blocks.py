"""`Block`: numbers that are linked through some that are not always observed, and so are worked out together."""

import math
from collections.abc import Collection, Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import ModelError
from ..model.acyclic import parents_first
from ..model.flat.dynamic import DynamicNetwork, Numeric
from ..runtime import memory
from ..runtime.arrays import Floats, Floats2D, Floats3D, Integers
from ..runtime.compiling.decorators import kernel, vector_helper
from ..runtime.wording import listing

Slot = tuple[int, int]  # a discrete variable or a number's component, and how many steps ago


class NoExactAnswerError(ModelError):
    """A hidden state switches numbers that are carried through a gap."""


class _Entry(NamedTuple):
    """Where a conditional's numbers go in the systems of one phase.

    `variable` is its first, and `noise` its first source. For each of its weights, `parents` has the place of a source,
    or -1 less that of a variable.
    """

    phase: int
    conditional: int
    configurations: Integers
    variable: int
    noise: int
    parents: Integers


@vector_helper
def _add_product(out: Floats, matrix: Floats2D, vector: Floats) -> None:
    for row in range(len(out)):
        total = 0.0
        for at in range(len(vector)):
            total += matrix[row, at] * vector[at]
        out[row] += total


@kernel
def _put(
    systems: Floats3D, chosen: Integers, first: int, source: int, parents: Integers, one: int, weights: Floats3D,
    bias: Floats2D, noise: Floats3D, inputs: Floats,
) -> None:  # fmt: skip
    """Fill in the variables of one `_Entry`. `one` is the source that is the number 1. `inputs` is room."""
    size = bias.shape[1]
    for at in range(len(chosen)):
        system, own = systems[at], chosen[at]
        for component in range(size):
            system[one, first + component] = bias[own, component]
            for other in range(noise.shape[2]):
                system[source + other, first + component] = noise[own, component, other]
            for other in range(len(parents)):
                if parents[other] >= 0:
                    system[parents[other], first + component] += weights[own, component, other]
        for row in range(source):
            is_felt = False
            for other in range(len(parents)):
                inputs[other] = system[row, -1 - parents[other]] if parents[other] < 0 else 0.0
                is_felt |= inputs[other] != 0
            if is_felt:
                _add_product(system[row, first : first + size], weights[own], inputs)


def blocks_of(
    network: DynamicNetwork, complete: Collection[Hashable], fixed: Collection[int], keeps_past: bool = False
) -> list["Block"]:
    """`complete` has the numbers, and `fixed` the discrete variables, that are known at every step."""
    groups = {name: [name] for name in network.reals.nodes if name not in network.inputs}
    for each in network.numbers:
        for parent in (parent for parent, _ in each.reals if parent not in complete):
            if (other := groups[parent]) is not (own := groups[each.name]):
                other += own
                groups |= dict.fromkeys(own, other)
    distinct = {id(group): set(group) for group in groups.values()}
    return [Block(network, names, complete, fixed, keeps_past) for names in distinct.values()]


class Block:
    """It serves any network of the same shapes. Its *variables* are one step's components, and then some of the `past`.

    Its switches are `known` or `hidden`. With hidden ones nothing is carried, so all its earlier parents are `given`.
    A *system* makes the variables from all those, for one early or late step and one configuration of the switches.
    """

    def __init__(
        self, network: DynamicNetwork, names: Collection[Hashable], complete: Collection[Hashable],
        fixed: Collection[int], keeps_past: bool,
    ) -> None:  # fmt: skip
        self.names = [name for name in network.reals.nodes if name in names]
        self.own = [at for at, each in enumerate(network.numbers) if each.name in names]
        numbers, known, self._places = [network.numbers[at] for at in self.own], network.variables, network.components
        switches = sorted({(known.index[name], lag) for each in numbers for name, lag in each.switches})
        self.known = tuple(slot for slot in switches if slot[0] in fixed)
        self.hidden = tuple(slot for slot in switches if slot[0] not in fixed)
        self._sizes = [len(known.states[variable]) for variable, _ in (*self.known, *self.hidden)]
        self.known_count, self.hidden_count = map(
            math.prod, (self._sizes[: len(self.known)], self._sizes[len(self.known) :])
        )
        self.phases, self.network = 1 + max(each.since for each in numbers), network
        self.components = [component for name in self.names for component in self._places[name]]
        reach, given = dict[int, int](), dict[Slot, None]()
        for name, lag in dict.fromkeys(slot for each in numbers for slot in each.reals):
            if lag and name not in complete and not self.hidden:
                reach |= {component: max(reach.get(component, 0), lag) for component in self._places[name]}
            elif lag or name not in names:
                given |= dict.fromkeys((component, lag) for component in self._places[name])
        self.past = [(component, lag) for component, most in reach.items() for lag in range(1, most + 1)]
        self.given = list(given)
        kept = [(component, lag) for component, lag in self.past if keeps_past or lag < reach[component]]
        self.variables = {slot: at for at, slot in enumerate([*((each, 0) for each in self.components), *kept])}
        self._noises = {each.name: each.node.size for each in numbers}
        for each in numbers:
            self._noises[each.name] = max(self._noises[each.name], each.node.noise.shape[-1])
        counts = len(self.past), len(self.given), sum(self._noises.values()), len(self.variables), len(self.components)
        self.shape = np.array([*counts, *(self.variables[component, lag - 1] for component, lag in self.past)])
        self.is_scalar = all(each.node.size == 1 for each in numbers)
        self._latest: tuple[object, Floats] = None, np.zeros(0)

    def family(self, each: Numeric) -> list[Slot]:
        """The components of a conditional's real parents, and then its own."""
        return [(component, lag) for name, lag in (*each.reals, (each.name, 0)) for component in self._places[name]]

    @cached_property
    def configurations(self) -> dict[int, Integers]:
        """Of each conditional's own switches, by those of the known and of the hidden ones."""
        memory.require(16.0 * math.prod(self._sizes) * (len(self._sizes) + len(self.own)), "The switches' states")
        states, known = (
            np.indices(self._sizes).reshape(-1, self.known_count, self.hidden_count),
            self.network.variables,
        )
        found = {at: np.zeros(states.shape[1:], np.int64) for at in self.own}
        for at, own in found.items():
            for name, lag in self.network.numbers[at].switches:
                own *= len(known.states[variable := known.index[name]])
                own += states[(*self.known, *self.hidden).index((variable, lag))]
        return found

    @cached_property
    def _entries(self) -> list[_Entry]:
        """Within a phase, parents come first."""
        entries, numbers = [], self.network.numbers
        rows = {slot: at for at, slot in enumerate([*self.past, *self.given])}
        places = {slot: -1 - at for slot, at in self.variables.items()} | rows
        for phase in range(self.phases):
            own = {name: at for name, at in self.network.numbers_in_force(phase).items() if name in self._noises}
            within = {name: [p for p, lag in numbers[at].reals if p in own and not lag] for name, at in own.items()}
            source = len(rows) + 1
            for name in parents_first(within):
                family, size = self.family(numbers[at := own[name]]), numbers[at].node.size
                parents = np.array([places[slot] for slot in family[:-size]], np.int64)
                chosen, first = self.configurations[at].ravel(), self.variables[family[-size]]
                entries.append(_Entry(phase, at, chosen, first, source, parents))
                source += self._noises[name]
        return entries

    @cached_property
    def _blank(self) -> Floats:
        """A system with no conditionals in it. A variable of the past is still its own source."""
        blank = np.zeros((len(self.past) + len(self.given) + 1 + sum(self._noises.values()), len(self.variables)))
        for row, slot in enumerate(self.past):
            if slot in self.variables:
                blank[row, self.variables[slot]] = 1
        return blank

    def systems(self, network: DynamicNetwork) -> Floats:
        """By (phase, known configuration, hidden one), as the Kalman kernels take them (8.14, 8.15, 8.16)."""
        if (latest := self._latest)[0] is network.numbers:
            return latest[1]
        one, count = len(self.past) + len(self.given), self.known_count * self.hidden_count
        shape = self.phases, count, one + 1 + sum(self._noises.values()), len(self.variables)
        memory.require(8.0 * math.prod(shape), "The numbers in each state of their switches")
        systems = np.empty(shape)
        systems[:] = self._blank
        for phase, at, chosen, first, source, parents in self._entries:
            weights, bias, noise = network.numbers[at].node.by_configuration
            _put(systems[phase], chosen, first, source, parents, one, weights, bias, noise, np.empty(len(parents)))
        self._latest = latest = network.numbers, systems.reshape(-1, *systems.shape[2:])
        return latest[1]

    def no_exact_answer(self, lacking: Sequence[Slot]) -> ModelError:
        """For some of the `given` that are gaps."""
        network = self.network
        numbers = dict.fromkeys(name for name, own in self._places.items() for at, _ in lacking if at in own)
        states = network.variables.named(dict.fromkeys(variable for variable, _ in self.hidden))
        return NoExactAnswerError(
            f"A later step depends on {listing(numbers)} where it is not observed, and the hidden {listing(states)} "
            "switches those numbers. That has no exact answer, since the posterior is a mixture that grows at every "
            "step. Give the states, or else the numbers, at every step; or ask only about the states."
        )
