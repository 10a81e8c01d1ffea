"""`Posterior`."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import ModelError
from ..model.numerals import read_numbers
from ..runtime import notebook
from ..runtime.arrays import Floats
from ..runtime.wording import listing
from ..tabular.frames import product_index, series_of, state_index
from .base import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Result):
    """Marginals and joints given the evidence.

    `log_z` is the logarithm of the product of all factors, summed over every configuration that agrees with
    the evidence: ln p(evidence) in a Bayesian network.

    >>> import bishop8 as b8
    >>> b8.infer(b8.book.fuel_gauge(), {"G": 0})["F"].round(3).tolist()
    [0.257, 0.743]
    """

    probabilities: Floats  # an entry for every state of every variable
    log_z: float
    find_joint: Callable[[list[int]], Floats]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.probabilities.flags.writeable = False

    def __getitem__(self, variable: Hashable) -> "pd.Series":
        """A variable's posterior as a Series by state. An observed variable is a point mass."""
        position = self._position(variable)
        index = state_index(self.findings.variables.states[position], variable)
        return series_of(self._marginal(position).copy(), index, variable)

    def __repr__(self) -> str:
        def line(position: int) -> str:
            pairs = zip(self._variables.states[position], self._marginal(position), strict=True)
            return ": " + listing((f"{state} {probability:.4g}" for state, probability in pairs), quote=False)

        return self._summary(f"log_z = {self.log_z:.6g}", line)

    def _cells(self, position: int) -> list[notebook.Bar]:
        return notebook.bars(self._variables.states[position], self._marginal(position))

    def _marginal(self, position: int) -> Floats:
        start = self._variables.state_start
        return self.probabilities[start[position] : start[position + 1]]

    @cached_property
    def marginals(self) -> dict[Hashable, Floats]:
        """{variable: probabilities in the model's order of states}, observed variables included."""
        return self._by_variable(self.probabilities)

    def states(self, variable: Hashable) -> tuple[Hashable, ...]:
        """The states that the entries of `marginals[variable]` belong to."""
        return tuple(self._variables.states[self._variables.position(variable)])

    def mean(self, variable: Hashable) -> float:
        """The posterior mean of a variable whose states are numbers or intervals, or stand for them.

        An interval counts as the mean that its name states, or else as its middle.
        """
        position = self._position(variable)
        states, intervals = self._variables.states[position], self._variables.state_matcher(position).intervals
        stated = self._variables.documentation.of(self._variables.names[position]).state_values
        meant = [stated.get(state, state) for state in states]
        values = intervals.centres() if intervals else read_numbers(meant, lambda _: f"The variable {variable!r}")
        if values is None or None in values:
            reason = "endless intervals that state no mean" if intervals else "not all numbers, nor all intervals"
            raise ModelError(f"{variable!r} has no mean: its states ({listing(states)}) are {reason}.")
        return float(self._marginal(position) @ np.array(values))

    def joint(self, variables: Any) -> "pd.Series":
        """The posterior of a few variables together: a Series in the order asked, last variable fastest."""
        positions = self._variables.positions(variables)
        if not positions:
            raise ModelError("A joint needs at least one variable.")
        return self._series(
            positions, self._marginal(positions[0]) if self._has_marginal(positions) else self.find_joint(positions)
        )

    def _has_marginal(self, positions: list[int]) -> bool:
        return len(positions) == 1 and positions[0] in self._members

    def _series(self, positions: list[int], probabilities: Floats) -> "pd.Series":
        index = product_index(self._variables, positions) if positions else state_index([0])
        return series_of(probabilities.flatten() if positions else np.ones(1), index, "probability")

    def to_frame(self) -> "pd.DataFrame":
        """One row for each state of each variable, in the columns variable, state and probability."""
        import pandas as pd

        known = self._variables
        names = [known.names[position] for position in self._asked for _ in known.states[position]]
        states = [state for position in self._asked for state in known.states[position]]
        probabilities = np.concatenate([np.zeros(0), *map(self._marginal, self._asked)])
        columns = {"variable": pd.Series(names, dtype=object), "state": pd.Series(states, dtype=object)}
        return pd.DataFrame({**columns, "probability": probabilities})

    def to_array(self) -> Floats:
        """A row for each variable, in order of first mention. All must have the same number of states."""
        everything = isinstance(self._asked, range)
        asked = slice(None) if everything else np.array(self._asked, np.int64)
        counts = self._variables.cardinalities[asked]
        if len(counts) == 0:
            return np.zeros((0, 0))
        if counts.min() != counts.max():
            raise ModelError(
                f"The variables have from {counts.min()} to {counts.max()} states, so their marginals do not "
                "form an array. Use marginals or to_frame()."
            )
        if everything:
            rows = self.probabilities.reshape(len(counts), -1)
            rows.flags.writeable = False
            return rows
        return self.probabilities[self._variables.state_start[asked, None] + np.arange(counts[0])]
