"""The names of variables and states, and their positions in the flat arrays."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import Bishop8Error, EvidenceError, ModelError, TooLargeError
from ..runtime.arrays import Flags, Floats, Integers
from ..runtime.wording import listing, suggestion
from .documentation import UNDOCUMENTED, Documentation
from .intervals import Intervals
from .names import Matcher, StateMatcher, is_hashable
from .numerals import is_number

States = Sequence[Hashable]

MAX_STATES = 10**7


class Variables:
    """An immutable list of named variables, each with named states."""

    def __init__(
        self, names: Sequence[Hashable], states: Sequence[States], cardinalities: Integers | None = None,
        documentation: Documentation = UNDOCUMENTED,
    ) -> None:  # fmt: skip
        self.names = names
        self.states = states
        self.documentation = documentation
        if cardinalities is None:
            cardinalities = np.fromiter(map(len, states), np.int64, len(states))
        self.cardinalities = cardinalities
        self._state_matchers: dict[int, StateMatcher] = {}

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: object) -> bool:
        return is_hashable(name) and name in self.index

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.names)

    @cached_property
    def index(self) -> dict[Hashable, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def state_start(self) -> Integers:
        """Where each variable begins in an array with one entry for every state of every variable."""
        return starts_of(self.cardinalities)

    @cached_property
    def state_runs(self) -> list[slice]:
        """Each variable's part of such an array."""
        start = self.state_start.tolist()
        return list(map(slice, start, start[1:]))

    def position(self, name: Any, error: type[Bishop8Error] = ModelError) -> int:
        try:
            return self.index[name]
        except (KeyError, TypeError):
            position = self.matcher.find(name)
        if position is None:
            raise error(f"The model has no variable {name!r}.{suggestion(name, self.names)}")
        return position

    def positions(self, one_or_several: Any) -> list[int]:
        """Positions of distinct variables. A value that names a variable is that variable, even a tuple."""
        positions = list(map(self.position, as_names(one_or_several, self)))
        if len(set(positions)) < len(positions):
            raise ModelError(f"The variable {self.names[first_repeated(positions)]!r} is listed twice.")
        return positions

    def state_position(self, variable: int, state: Any) -> int:
        if (position := self.state_matcher(variable).find(state)) is None:
            raise EvidenceError(f"The variable {self.names[variable]!r} has {self.no_state(variable, state)}")
        return position

    def state_matcher(self, variable: int) -> StateMatcher:
        if variable not in self._state_matchers:
            matcher = StateMatcher(self.states[variable])
            if values := self.documentation.of(self.names[variable]).state_values:
                meant = [values.get(state, state) for state in matcher.names]
                matcher.intervals = Intervals.of(meant)
                matcher.stood_for = Matcher(meant) if len(set(meant)) == len(meant) else None
            self._state_matchers[variable] = matcher
        return self._state_matchers[variable]

    def no_state(self, variable: int, state: Any) -> str:
        states = self.states[variable]
        if is_number(state) and self.state_matcher(variable).intervals:
            return f"no interval that holds {state!r}. The states are {listing(map(str, states), 12)}."
        hint = " For any one of several states, use OneOf(...)." if isinstance(state, list | set | np.ndarray) else ""
        hint = " For a weight on each state, use Likelihood(...)." if hasattr(state, "keys") else hint
        return f"no state {state!r}. The states are {listing(states, 12)}.{hint or suggestion(state, states)}"

    def likeliest(self, scores: Floats) -> Integers:
        """Each variable's first state of the highest score, given one for every state of every variable."""
        start = self.state_start[:-1]
        best = np.flatnonzero(scores == np.maximum.reduceat(scores, start).repeat(self.cardinalities))
        return best[best.searchsorted(start)] - start

    def documented(self, documentation: Documentation) -> "Variables":
        return Variables(self.names, self.states, self.cardinalities, documentation)

    def selected(self, positions: Sequence[int]) -> "Variables":
        names = self.named(positions)
        return Variables(names, [self.states[at] for at in positions], documentation=self.documentation.among(names))

    def named(self, positions: Iterable[int]) -> list[Hashable]:
        return [self.names[position] for position in positions]


def starts_of(lengths: Integers) -> Integers:
    """Offsets of runs laid end to end, with the total as a last entry."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=starts[1:])
    return starts


def run_totals(numbers: Integers | Flags, starts: Integers) -> Integers:
    """The sum of each run, which may be empty."""
    return np.diff(starts_of(numbers.astype(np.int64, copy=False))[starts])


def as_names(one_or_several: Any, known: Any) -> list[Any]:
    """A list of names from one name or a collection of them; `known` holds the names that exist."""
    if isinstance(one_or_several, list):
        return one_or_several.copy()
    if isinstance(one_or_several, np.ndarray):
        one_or_several = one_or_several.tolist()
    is_one = (
        isinstance(one_or_several, str | bytes)
        or not isinstance(one_or_several, Iterable)
        or (is_hashable(one_or_several) and one_or_several in known)
    )
    return [one_or_several] if is_one else list(one_or_several)


def first_repeated(items: Iterable[Any]) -> Any:
    seen = set()
    for item in items:
        if item in seen:
            return item
        seen.add(item)
    raise AssertionError("nothing is repeated")


def checked_states(name: Hashable, states: Any) -> States:
    """Distinct hashable state names, from a collection of them or from a count."""
    if isinstance(states, int | np.integer) and not isinstance(states, bool):
        if states > MAX_STATES:
            raise TooLargeError(f"The variable {name!r} has {states:,} states; the limit is {MAX_STATES:,}.")
        states = range(states)
    elif isinstance(states, str | bytes | set | frozenset) or not isinstance(states, Iterable):
        raise ModelError(f"The states of {name!r} must be a count or an ordered list, not {states!r}.")
    else:
        states = tuple(states.tolist() if isinstance(states, np.ndarray) else states)
        if not is_hashable(states):
            raise ModelError(f"The states of {name!r} must be hashable, such as strings or numbers.")
        if len(set(states)) < len(states):
            raise ModelError(f"The variable {name!r} lists the state {first_repeated(states)!r} twice.")
    if not states:
        raise ModelError(f"The variable {name!r} needs at least one state.")
    return states
