"""A joint table, and whether an independence holds in it."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress
from typing import Any

import numpy as np

from ..errors import ModelError, TooLargeError
from ..graphs.names import Statement, written
from ..inference.exact.queries import Queries
from ..inference.exact.questions.enumeration import MOST_CONFIGURATIONS
from ..model.checks import checked_tolerance
from ..model.flat.model import FlatModel
from ..model.table_algebra import log_sum
from ..model.variables import Variables
from ..runtime import notebook
from ..runtime.arrays import Floats
from ..runtime.wording import amount

# Checking every statement visits each pair within each subset of the variables.
MOST_VARIABLES = 12
MOST_MARGINAL_ENTRIES = 2_000_000

# A verdict may rest on logarithms rounded this coarsely, even if the tolerance asks for more.
_COARSEST_ROUNDING = 1e-6

Assignment = dict[Hashable, Hashable]


@dataclass(frozen=True, repr=False)
class Independence:
    """True if the statement holds for every value of the given variables that can occur, however rare.

    `violation` is the largest |p(a,b|c) - p(a|c) p(b|c)|, reached at the states `at`. The verdict rests on
    `relative_violation`, that difference over the larger of its two terms, so rare states of a and b count too.
    """

    statement: Statement
    holds: bool
    violation: float
    at: Assignment
    relative_violation: float
    relative_at: Assignment

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        if self.holds:
            return f"{self.statement}."
        a, b, given = map(written, self.statement)
        is_faint = self.violation < 1e-6 * self.relative_violation
        size = f"a share {self.relative_violation:.3g}" if is_faint else f"{self.violation:.3g}"
        states = ", ".join(f"{name}={state}" for name, state in (self.relative_at if is_faint else self.at).items())
        return f"{a} depends on {b} given {given}: at {states}, the joint differs from the product by {size}."

    _repr_html_ = notebook.words


def _rounding(logs: Floats) -> Floats:
    """The relative error of each probability, which grows with its logarithm. A zero is exact."""
    return 1e-14 * (1 - np.where(logs > -np.inf, logs, 0.0))


def _compared(logs: Floats, a: tuple[int, ...], b: tuple[int, ...]) -> tuple[Floats, Floats, Floats]:
    """ln p(a,b|c) and ln p(a|c) p(b|c), where c is all other axes; and their difference as a share of the larger."""
    total = log_sum(logs, a + b)
    both = logs - np.where(total > -np.inf, total, 0.0)
    product = log_sum(both, a) + log_sum(both, b)
    relative = -np.expm1(-np.abs(np.subtract(both, product, out=np.zeros(logs.shape), where=product > -np.inf)))
    # Each entry is excused its own rounding only, so a very rare one hides nothing in the others.
    relative[relative <= _rounding(logs)] = 0.0
    return both, product, relative


class Joint:
    """The normalised joint of some of a model's variables, as logarithms so that no rare value is lost."""

    variables: Variables
    logs: Floats
    tolerance: float

    def __init__(self, model: FlatModel, names: Sequence[Hashable], tolerance: float) -> None:
        known, tolerance = model.variables, checked_tolerance(tolerance)
        self.variables = Variables(list(names), [known.states[known.position(name)] for name in names])
        if (size := math.prod(self.variables.cardinalities.tolist())) > MOST_CONFIGURATIONS or len(names) > 64:
            raise TooLargeError(
                f"That joint has {amount(size)} entries over {len(names)} variables; "
                f"the limit is {MOST_CONFIGURATIONS:,}."
            )
        self.logs = Queries(model).joint(list(names), log=True)
        self.tolerance = float(tolerance)

    @property
    def fit_tolerance(self) -> float:
        """The tolerance for a fit to the whole table, which spreads the rounding of any entry over all."""
        return max(self.tolerance, float(_rounding(self.logs).max()))

    def require_resolution(self, logs: Floats) -> None:
        """Refuse to conclude that nothing is wrong from logarithms too coarse to show it."""
        if _rounding(logs).max() > max(self.tolerance, _COARSEST_ROUNDING):
            raise ModelError(
                f"This cannot be decided: a probability has the logarithm {logs[logs > -np.inf].min():.3g}, whose "
                "rounding could hide a dependence. If that configuration is impossible, give it -inf."
            )

    def axes(self, names: Sequence[Hashable]) -> tuple[int, ...]:
        return tuple(self.variables.position(name) for name in names)

    def marginal(self, axes: Sequence[int]) -> Floats:
        """ln of the marginal of some variables. The other axes stay, with length 1."""
        return log_sum(self.logs, tuple(set(range(self.logs.ndim)) - set(axes)))

    def assignment(self, place: Any, axes: Sequence[int] | None = None) -> Assignment:
        known = self.variables
        return {
            known.names[axis]: known.states[axis][place[axis]] for axis in (range(len(known)) if axes is None else axes)
        }

    def check(self, statement: Statement) -> Independence:
        a, b, given = map(self.axes, statement)
        both, product, relative = _compared(logs := self.marginal(a + b + given), a, b)
        absolute = np.where(relative > 0, np.abs(np.exp(both) - np.exp(product)), 0.0)
        at, relative_at = (
            self.assignment(np.unravel_index(gaps.argmax(), gaps.shape), a + b + given) for gaps in (absolute, relative)
        )
        worst = float(relative.max())
        if worst <= self.tolerance:
            self.require_resolution(logs)
        return Independence(statement, worst <= self.tolerance, float(absolute.max()), at, worst, relative_at)

    @cached_property
    def independences(self) -> set[Statement]:
        """Those of every pair, given any set of the others, in the variables' order. These settle all statements."""
        counts = self.variables.cardinalities.tolist()
        if len(counts) > MOST_VARIABLES or math.prod(count + 1 for count in counts) > MOST_MARGINAL_ENTRIES:
            raise TooLargeError(
                f"Checking every independence is limited to {MOST_VARIABLES} variables, whose marginals hold "
                f"{MOST_MARGINAL_ENTRIES:,} entries in all. This has {len(counts)}, with up to {max(counts)} states."
            )
        marginals, names, found = self.logs, self.variables.names, set[Statement]()
        for axis in range(len(counts)):  # a last state stands for the sum, so one table has all the marginals
            marginals = np.concatenate([marginals, log_sum(marginals, axis)], axis)
        for a, b in combinations(range(len(counts)), 2):
            others = [axis for axis in range(len(counts)) if axis not in (a, b)]
            logs = np.ascontiguousarray(marginals.transpose(a, b, *others)[:-1, :-1])
            rarity = -np.where(logs > -np.inf, logs, 0.0).min(axis=(0, 1))
            worst = np.stack([_compared(logs, (0,), (1,))[2].max(axis=(0, 1)), rarity])
            for at, axis in enumerate(others, 1):  # to two places: the largest if it is given, and if it is summed out
                worst = np.maximum.reduceat(worst, [0, counts[axis]], at)
            holds, candidates = worst[0] <= self.tolerance, self.variables.named(others)
            self.require_resolution(-worst[1:].max(keepdims=True, where=holds, initial=0.0))
            for is_given in (np.argwhere(holds) == 0).tolist():
                found.add(Statement((names[a],), (names[b],), tuple(compress(candidates, is_given))))
        return found

    def check_simplest(self, statements: Iterable[Statement]) -> Independence | None:
        """The check of one with the fewest given variables, the same on every run."""

        def rank(statement: Statement) -> tuple[Any, ...]:
            a, b, given = map(self.axes, statement)
            return len(given), [-axis for axis in sorted(a + b + given)], a, b

        simplest = min(statements, key=rank, default=None)
        return None if simplest is None else self.check(simplest)
