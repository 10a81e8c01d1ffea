"""`Sensitivity`, and the curves and intervals that it gives."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import ModelError
from ..model.flat.entries import Entries, Entry
from ..runtime import notebook
from ..runtime.arrays import Floats, Integers
from ..runtime.wording import listing, printable
from ..tabular.frames import frame_of, state_index
from .claim import ON_INTERVALS, Claim, number, percent

if TYPE_CHECKING:
    import pandas as pd

# Below this share of its present probability, the evidence cannot be told from impossible.
_VANISHING = 1e-11
_TIE = 1e-13


class Lines(NamedTuple):
    """Part of Z, as a share of the whole. It is linear in each entry, with these slopes."""

    share: float
    slopes: Floats


@dataclass(frozen=True)
class Curve:
    """The answer as a function of one entry x, from 0 to `upper`: (a x + b) / (c x + d). Call it on x.

    `value` is the entry as it stands.
    """

    a: float
    b: float
    c: float
    d: float
    value: float
    upper: float

    def __call__(self, x: Any) -> Any:
        try:
            at = np.asarray(x, float)
        except (TypeError, ValueError):
            at = np.array(np.nan)
        if not (np.isfinite(at) & (at >= 0) & (at <= self.upper)).all():
            raise ModelError(f"This entry is a number from 0 to {self.upper:g}, not {x!r}.")
        if (is_void := (total := self.c * at + self.d) < _VANISHING).any():
            raise ModelError(f"With this entry at {at[is_void][0]:g}, the evidence is impossible, or all but so.")
        answer = np.clip((self.a * at + self.b) / total, 0, 1)
        return answer if answer.ndim else float(answer)

    def _repr_html_(self) -> str:
        places = sorted({self.value, *np.linspace(0, self.upper, 6).tolist()} if self.upper < np.inf else {self.value})
        rows = [
            [number(x) + " (as it stands)" * (x == self.value), notebook.Bar("", self(x))]
            for x in places
            if self.c * x + self.d >= _VANISHING
        ]
        caption = f"The answer is ({self.a:.4g} x {self.b:+.4g}) / ({self.c:.4g} x {self.d:+.4g})"
        return notebook.table(caption, ["Entry x", "Answer"], rows, len(rows))


@dataclass(frozen=True)
class Interval:
    """A central credible interval, estimated from `samples` draws of the tables. It unpacks as (low, high).

    After EM it is not `exact`, and errs on the wide side: only the cases that show a whole family count for its table.
    """

    low: float
    high: float
    level: float
    samples: int
    exact: bool

    def __iter__(self) -> Iterator[float]:
        return iter((self.low, self.high))

    def __str__(self) -> str:
        caveat = "; approximate, since the data had gaps" * (not self.exact)
        return (
            f"{percent(self.low)} to {percent(self.high)} "
            f"({100 * self.level:g}% credible, from {self.samples:,} draws of the tables{caveat})"
        )

    _repr_html_ = notebook.words


class Swing(NamedTuple):
    """The answer with an entry's odds halved and doubled."""

    position: int
    entry: Entry
    value: float
    halved: float
    doubled: float


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """How one probability, the `posterior`, depends on each number of the model. Make one with `sensitivity`.

    An entry is named by its variable, its state, and the states of the parents in `given`. When it moves, the rest
    of its row varies in proportion. In a noisy-OR or noisy-MAX, `given` has one parent for that parent's weight,
    and none for the leak. An entry of a potential moves alone, and `factor` tells apart two on the same variables.
    """

    claim: Claim
    entries: Entries
    derivatives: Floats  # by every entry
    own: Lines  # where the target is in the state claimed
    other: Lines  # where it is not
    find_lines: Callable[[int], Lines]  # where it is in any one state
    find_interval: Callable[[float, int, Any], Interval]
    unknown: frozenset[int] = frozenset()  # the entries whose effect depends on one of the `empty_rows` of a file
    empty_rows: tuple[str, ...] = ()

    @property
    def exact(self) -> bool:
        """False if numbers were cut into intervals."""
        return not self.claim.model.is_on_intervals

    @property
    def posterior(self) -> float:
        return self.own.share

    def derivative(
        self, variable: Hashable, state: Hashable, given: Mapping[Any, Any] | None = None, *, factor: Hashable = None
    ) -> float:
        """The derivative of the answer by one entry."""
        return float(self.derivatives[self._find(variable, state, given, factor)])

    def curve(
        self, variable: Hashable, state: Hashable, given: Mapping[Any, Any] | None = None, *, factor: Hashable = None
    ) -> Curve:
        """The exact answer for any value of one entry."""
        at = self._find(variable, state, given, factor)
        value, a = float(self.entries.values[at]), float(self.own.slopes[at])
        c = a + float(self.other.slopes[at])
        return Curve(a, self.posterior - a * value, c, 1 - c * value, value, self.entries.upper(at))

    def stable_range(
        self, variable: Hashable, state: Hashable, given: Mapping[Any, Any] | None = None, *, factor: Hashable = None
    ) -> tuple[float, float]:
        """The values of one entry between which the target's most probable state stays the same.

        For a target with more than two states, the first call runs a calibration for each.
        """
        return self.stable_range_of(self._find(variable, state, given, factor))

    def _find(self, variable: Hashable, state: Hashable, given: Any, factor: Hashable) -> int:
        if (position := self.entries.find(variable, state, given, factor)) in self.unknown:
            raise ModelError(
                "The effect of this entry depends on what the network's file left empty: "
                f"{listing(self.empty_rows, quote=False)}. Fill that in there, or with set_conditional."
            )
        return position

    def stable_range_of(self, position: int) -> tuple[float, float]:
        """The leader stays ahead of a rival until their two lines cross."""
        shares = np.array([lines.share for lines in self._by_state])
        slopes = np.array([lines.slopes[position] for lines in self._by_state])
        lead, gain = shares.max() - shares, slopes - slopes[shares.argmax()]
        gain[np.abs(gain) <= _TIE * np.abs(slopes).max()] = 0
        value, upper = self.entries.values[position], self.entries.upper(position)
        low = (value + lead[gain < 0] / gain[gain < 0]).max(initial=0)
        high = (value + lead[gain > 0] / gain[gain > 0]).min(initial=upper)
        # Lines that meet only where the evidence vanishes, at an end, do not cross.
        return 0.0 if low < _TIE * value else float(low), upper if high > upper * (1 - _TIE) else float(high)

    @cached_property
    def _by_state(self) -> list[Lines]:
        count, claimed = len(self.claim.states), self.claim.state
        return [self.own if at == claimed else self.other if count == 2 else self.find_lines(at) for at in range(count)]

    def credible_interval(self, level: float = 0.95, samples: int = 1000, seed: Any = None) -> Interval:
        """For a network from `fit`: where the answer lies, given the Dirichlet posterior of all the tables."""
        return self.find_interval(level, samples, seed)

    def _answers(self, ratio: float) -> Floats:
        step = self.entries.scaled(ratio) - self.entries.values
        total = 1 + (self.own.slopes + self.other.slopes) * step
        return np.clip(self.posterior + self.derivatives * step / total, 0, 1)

    @cached_property
    def _ranked(self) -> tuple[Integers, Floats, Floats]:
        halved, doubled, free = self._answers(0.5), self._answers(2), np.flatnonzero(self.entries.is_free)
        free = free[~np.isin(free, list(self.unknown))] if self.unknown else free
        if expansion := self.claim.model.expansion:  # the tables that stand for formulas are nobody's numbers
            free = free[free < self.claim.model.parameter_start[expansion.source.factor_count]]
        # In single precision, entries that are equal but for rounding keep the model's order.
        swings = np.abs(doubled - halved)[free] / max(min(self.posterior, self.other.share), 1e-30)
        return free[np.argsort(-swings.astype(np.float32), kind="stable")], halved, doubled

    def to_frame(self) -> "pd.DataFrame":
        """A row for every entry: its variable, state, given, kind, value and derivative.

        `halved` and `doubled` are the answer with the entry's odds halved and doubled. The widest swing is first.
        """
        import pandas as pd

        order, halved, doubled = self._ranked
        numbers = {"value": self.entries.values, "derivative": self.derivatives, "halved": halved, "doubled": doubled}
        columns = [*self.entries.named(order), np.array(list(numbers.values()))[:, order]]
        return frame_of(columns, state_index([*Entry._fields, *numbers]), pd.RangeIndex(len(order)))

    def strongest(self, most: int = 10) -> list[Swing]:
        """The entries with the widest swings. A conditional's row moves as one, so it is listed once."""
        (order, halved, doubled), entries = self._ranked, self.entries
        order = order[halved[order] != doubled[order]]
        groups = np.where(entries.is_conditional[order], entries.row[order], -1 - order)
        chosen = order[np.sort(np.unique(groups, return_index=True)[1])[:most]]
        return [
            Swing(int(at), Entry(*names), float(entries.values[at]), float(halved[at]), float(doubled[at]))
            for at, *names in zip(chosen, *entries.named(chosen), strict=True)
        ]

    def __repr__(self) -> str:
        lines = [
            f"- {swing.entry} = {number(swing.value)}: {percent(swing.halved)} or {percent(swing.doubled)}"
            for swing in self.strongest(5)
        ]
        ending = "With an entry's odds halved or doubled, it would be:" if lines else "No entry's odds move it."
        return "\n".join(
            map(
                printable,
                [
                    f"The probability of {self.claim} is {percent(self.posterior)}. {ending}",
                    *lines,
                    *[ON_INTERVALS] * (not self.exact),
                ],
            )
        )

    def _repr_html_(self) -> str:
        rows = [
            (swing.entry, number(swing.value), percent(swing.halved), percent(swing.doubled))
            for swing in self.strongest()
        ]
        ending = "It rests most on these entries." if rows else "No entry's odds move it."
        caption = f"The probability of {self.claim} is {percent(self.posterior)}. {ending}"
        caption += f" {ON_INTERVALS}" * (not self.exact)
        return notebook.table(caption, ["Entry", "Value", "With its odds halved", "Doubled"], rows, len(rows))
