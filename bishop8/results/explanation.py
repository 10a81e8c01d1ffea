"""`Explanation`."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..runtime import notebook
from ..runtime.arrays import Floats
from ..runtime.wording import exponential, listing, printable
from ..tabular.frames import frame_of, state_index
from .claim import ON_INTERVALS, Claim

if TYPE_CHECKING:
    import pandas as pd

    from ..graphs.paths import Path

# Logarithms that differ by less than this are equal but for rounding.
_ROUNDING = 1e-9
# So are beliefs that differ by this share of themselves.
_SAME_BELIEF = 1e-12
_FINDINGS_TOLD = 12
# A ratio that rounds to 1.00 is not worth a sentence.
_LEAST_CONFLICT = math.log(1.005)
_TYPESET_ARROWS = {"->": "→", "<-": "←"}


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What each finding did to one probability, or mean. It prints as sentences. Make one with `explain`.

    `prior` and `posterior` are that probability with no findings and with all. `conflict` is ln of the product of
    the findings' own probabilities over their joint probability: above zero, they disagree. `exact` is False if the
    Shapley values were sampled, from `orders` orders of the findings. It is also False if numbers were cut into
    intervals.
    """

    claim: Claim
    priors: Floats  # of every state of the target
    posteriors: Floats
    conflict: float
    orders: int
    variables: list[int]  # those with findings, strongest first; each array below is in this order
    without: Floats
    shapley: Floats
    stderr: Floats
    surprise: Floats
    find_paths: Callable[[int], "list[Path]"]

    def titled(self) -> "Explanation":
        """The same, worded with the author's titles and state labels."""
        return replace(self, claim=self.claim.titled())

    @property
    def exact(self) -> bool:
        return self.orders == 0 and not self.claim.model.is_on_intervals

    @property
    def prior(self) -> float:
        return float(self.priors[self.claim.state])

    @property
    def posterior(self) -> float:
        return float(self.posteriors[self.claim.state])

    @property
    def _names(self) -> list[Hashable]:
        return list(map(self.claim.name, self.variables))

    @property
    def findings(self) -> "pd.DataFrame":
        """A row for each finding, strongest first.

        `without` is the belief given only the others. `shapley` is its share of posterior - prior, and `stderr` the
        sampling error of that. `surprise` is ln p(finding) - ln p(finding | the others).
        """
        names = "without", "shapley", "stderr", "surprise"
        values = np.array([getattr(self, name) for name in names], float)
        frame = frame_of([values], state_index(names), state_index(self._names, "variable"))
        frame.attrs["exact"] = self.exact
        return frame

    @cached_property
    def paths(self) -> "dict[Hashable, list[Path]]":
        """For each finding, its three shortest active paths given the others. A d-separated one has an empty list."""
        return dict(zip(self._names, map(self.find_paths, self.variables), strict=True))

    @property
    def _oddest(self) -> list[int]:
        worst = self.surprise.max(initial=0)
        return np.flatnonzero((self.surprise > _ROUNDING) & (self.surprise > worst - _ROUNDING)).tolist()

    @property
    def odd(self) -> Hashable | None:
        """The finding that the others make least likely. None if they speak against none, or equally against two."""
        return self._names[self._oddest[0]] if len(self._oddest) == 1 else None

    def headline(self) -> str:
        answer = f"{self.claim.subject} is {self.claim.amount(self.posterior)}."
        if not self.variables:
            return f"With no findings, the {answer}"
        return f"The {answer} Before any finding it was {self.claim.amount(self.prior)}."

    def sentences(self, most: int = _FINDINGS_TOLD, *, typeset: bool = False) -> list[str]:
        """A few sentences for each of the strongest findings. With `typeset`, an arrow is one character."""
        count = most if len(self.variables) > most + 1 else len(self.variables)
        told = [self._told(at, _TYPESET_ARROWS if typeset else {}) for at in range(count)]
        if rest := len(self.variables) - len(told):
            total = self.claim.change(self.shapley[most:].sum())
            told.append(f"The other {rest:,} findings add up to {total}{self.claim.unit}.")
        return told

    def _told(self, at: int, arrows: dict[str, str]) -> str:
        claim, variable, share = self.claim, self.variables[at], self.shapley[at]
        effect = f"{'raises' if share > 0 else 'lowers'} it by {claim.change(share)[1:]}{claim.unit}"
        effect = effect if share else "has no effect"
        error = "" if not self.orders or not share else f" (± {claim.change(self.stderr[at]).lstrip('+')})"
        opening = f"{self.claim.finding(variable)} {effect}{error}."
        if not (paths := self.find_paths(variable)):
            reason = "But once the other findings are known, it is irrelevant" if share else "It is irrelevant"
            return f"{opening} {reason}: no active path joins it to {self.claim.target_text}."
        # The share is an average over orders. What the finding does when it comes last can be nothing, or the reverse.
        last, without = self.posterior - self.without[at], claim.amount(self.without[at])
        if abs(last) <= _SAME_BELIEF * (abs(self.posterior) + (claim.belief.std() if claim.belief else 0)):
            return opening + " But once the other findings are known, it adds nothing." * bool(share)
        if last * share > 0:
            opening += f" Without it the {claim.noun} would be {without}."
        else:
            opening += (
                f" But once the other findings are known, it {'raises' if last > 0 else 'lowers'} the {claim.noun}: "
                f"without it that would be {without}."
            )
        shortest = replace(paths[0], arrows=tuple(arrows.get(arrow, arrow) for arrow in paths[0].arrows))
        shortest = replace(shortest, nodes=tuple(map(claim.captions.node, shortest.nodes)))
        route = "" if variable == self.claim.target else f" It acts along {shortest}"
        route += f", and by {'another path' if len(paths) == 2 else 'other paths'}." if paths[1:] else route and "."
        return opening + route

    def remarks(self) -> list[str]:
        """Whether the findings agree, and how their shares were found."""
        label = [ON_INTERVALS] * self.claim.model.is_on_intervals
        if len(self.variables) < 2:
            return label
        if abs(self.conflict) < _LEAST_CONFLICT:
            words = "The findings neither support nor contradict each other."
        else:
            verdict, way = ("conflict", "less") if self.conflict > 0 else ("agree", "more")
            words = (
                f"The findings {verdict}{' slightly' * (abs(self.conflict) < math.log(2))}: together they are "
                f"{_times(self.conflict)} {way} likely than if they were unrelated."
            )
        odd = [self.claim.finding(self.variables[at]) for at in self._oddest]
        is_conflict = self.conflict >= _LEAST_CONFLICT
        if len(odd) == 1 and (is_conflict or self.surprise.max() > math.log(2)):
            words += f" The odd one is {odd[0]}: the others make it {_times(self.surprise.max())} less likely."
        elif odd and is_conflict:
            words += f" These fit the rest equally badly: {listing(odd, quote=False)}."
        orders = "every order" if not self.orders else f"{self.orders:,} random orders"
        share = "points are" if self.claim.unit else "share is"
        method = f"A finding's {share} its effect, averaged over {orders} in which the findings could arrive."
        return [words, method + " So they are estimates, each with its standard error." * bool(self.orders), *label]

    def __repr__(self) -> str:
        return "\n".join(
            map(printable, [self.headline(), *(f"- {each}" for each in self.sentences()), *self.remarks()])
        )

    def _repr_html_(self) -> str:
        def row(at: int) -> list[object]:
            error = "" if not self.orders else f" ± {claim.change(self.stderr[at]).lstrip('+')}"
            share = claim.change(self.shapley[at]) + error
            return [claim.finding(self.variables[at]), share, claim.amount(self.without[at])]

        claim, count = self.claim, len(self.variables)
        headings = ["Finding", "Points" if claim.unit else "Share", "Without it"]
        return notebook.table(self.headline(), headings, map(row, range(count)), count, "\n".join(self.remarks()))


def _times(log: float) -> str:
    if abs(log) > 20:
        return f"{exponential(abs(log))} times"
    ratio = math.exp(abs(log))
    return f"{ratio:,.{0 if ratio >= 10 else 1 if ratio >= 1.5 else 2 if ratio >= 1.005 else 4}f} times"
