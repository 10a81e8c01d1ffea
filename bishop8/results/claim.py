"""`Claim`: the probability or the mean that is being examined, and the words for it."""

import math
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..model.documentation import BY_NAME, Captions
from ..model.evidence import UNOBSERVED, Findings
from ..model.flat.entries import Entry
from ..model.flat.model import FlatModel
from ..runtime.arrays import Floats
from ..runtime.wording import listing
from .digits import significant

if TYPE_CHECKING:
    from .mixture import Mixture

# Nearer than this to 0 or 1, a plain decimal is too long to read.
_LEAST_PLAIN = 1e-10

ON_INTERVALS = "These answers are approximate, since numbers were cut into intervals. approximate gives their errors."


class Claim(NamedTuple):
    """p(target = state | findings), by position. The positions of numbers follow those of the other variables.

    For a target that is a number it is the mean of its posterior, `belief`, and the state is 0.
    """

    model: FlatModel
    findings: Findings
    target: int
    state: int
    readings: Mapping[int, Floats] = {}  # the findings on numbers
    belief: "Mixture | None" = None
    captions: Captions = BY_NAME

    def titled(self) -> "Claim":
        """The same, worded with the author's titles and state labels."""
        return self._replace(captions=Captions(self.model.variables.documentation))

    def name(self, variable: int) -> Hashable:
        known = self.model.variables
        return known.names[variable] if variable < len(known) else list(self.model.reals.nodes)[variable - len(known)]

    @property
    def target_name(self) -> Hashable:
        return self.name(self.target) if self.belief is None else self.belief.name

    @property
    def target_text(self) -> str:
        return self.captions.node(self.target_name)

    def state_texts(self, variable: int) -> list[str]:
        return [self.captions.state(self.name(variable), state) for state in self.model.variables.states[variable]]

    def entry_text(self, entry: Entry) -> str:
        node, state = self.captions.node, self.captions.state
        given: Any = {node(name): state(name, own) for name, own in entry.given.items()}
        return str(Entry(node(entry.variable), state(entry.variable, entry.state), given, entry.kind))

    @property
    def with_findings(self) -> list[int]:
        hard = (self.findings.states != UNOBSERVED).nonzero()[0].tolist()
        return sorted({*hard, *self.findings.likelihoods, *self.readings})

    @property
    def evidence(self) -> dict[Hashable, Any]:
        return self.findings.by_name() | {self.name(at): value for at, value in self.readings.items()}

    @property
    def noun(self) -> str:
        return "probability" if self.belief is None else "mean"

    @property
    def subject(self) -> str:
        """Such as `probability of lung = yes`."""
        return f"{self.noun} of {self if self.belief is None else self.target_text}"

    def amount(self, value: float) -> str:
        return percent(value) if self.belief is None else self.belief.written(value)

    def change(self, value: float) -> str:
        """With its sign, in the `unit`."""
        return points(value) if self.belief is None else "+" * bool(value > 0) + significant(value + 0.0, 3)

    @property
    def unit(self) -> str:
        return " points" if self.belief is None else ""

    @property
    def states(self) -> tuple[Hashable, ...]:
        return tuple(self.model.variables.states[self.target])

    def __str__(self) -> str:
        if self.belief is not None:
            return f"the {self.subject}"
        return f"{self.target_text} = {self.captions.state(self.target_name, self.states[self.state])}"

    def finding(self, variable: int) -> str:
        """What is known of a variable, such as `xray = yes`."""
        name, cut = self.captions.node(self.name(variable)), self.model.expansion and self.model.expansion.readings
        if cut and (seen := cut.get(self.name(variable))) is not None:
            return f"{name} = {seen:.10g}" if isinstance(seen, float) else f"{name} in {seen}"
        if variable in self.readings:
            return f"{name} = {reading_text(self.readings[variable])}"
        states = self.state_texts(variable)
        if self.findings.states[variable] != UNOBSERVED:
            return f"{name} = {states[self.findings.states[variable]]}"
        return weights_text(name, list(zip(states, self.findings.likelihoods[variable].tolist(), strict=True)))


def weights_text(name: str, pairs: list[tuple[str, float]]) -> str:
    """A finding that gives each state a weight."""
    if all(weight in (0, 1) for _, weight in pairs):
        return f"{name} = {' or '.join(state for state, weight in pairs if weight)}"
    return f"{name} (weights {', '.join(f'{state}: {weight:g}' for state, weight in pairs)})"


def reading_text(values: Floats) -> str:
    """A number, or a vector with a question mark for each gap."""
    text = listing(("?" if math.isnan(each) else f"{each:.10g}" for each in values.tolist()), 6, quote=False)
    return text if len(values) == 1 else f"({text})"


def percent(share: float) -> str:
    """Near 0% or 100% it keeps two digits of the distance from there, since a risk lies in those."""
    if 0 < share < 0.00995:
        return f"{_small_percentage(share, 2)}%"
    if not 0 < (rest := 1 - share) < 0.00995:
        return f"{share:.1%}"
    if rest < _LEAST_PLAIN:
        return f"over {1 - _LEAST_PLAIN:.8%}"
    return f"{100 * share:.{-1 - math.floor(math.log10(rest))}f}".rstrip("0") + "%"


def _small_percentage(share: float, digits: int) -> str:
    if share < _LEAST_PLAIN:
        return f"{100 * share:.{digits}g}"
    return np.format_float_positional(100 * share, digits, fractional=False, trim="-")


def number(value: float) -> str:
    """Three digits, or as many as tell it from 1."""
    return f"{value:.{2 - math.floor(math.log10(1 - value)) if 0.99 < value < 1 - 1e-13 else 3}g}"


def points(change: float) -> str:
    """A change of probability in percentage points, with its sign."""
    if 0 < abs(change) < 0.00095:
        return f"{'+' if change > 0 else '-'}{_small_percentage(abs(change), 2)}"
    return f"{100 * change:+.1f}" if change else "0"
