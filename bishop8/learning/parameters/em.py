"""The one EM loop. Whoever calls it supplies the E step, and each family of the model its own M step."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from ...model.checks import checked_tolerance, generator, whole_number
from ...model.flat.model import FlatModel
from ...runtime import progress
from .numbers import Parameters, Statistics

# Every start runs for this many iterations, and only the best of them goes on.
_TRIAL_ITERATIONS = 30

Start = tuple[FlatModel, float]  # a model, and the lead in log probability that it is given


class EmOptions(NamedTuple):
    """EM stops when the mean change of a number is below `tolerance`; with 0, only after `max_iterations`."""

    max_iterations: int = 1000
    tolerance: float = 1e-7
    restarts: int = 9
    seed: int = 0

    @classmethod
    def checked(cls, max_iterations: Any, tolerance: Any, restarts: Any = 0) -> "EmOptions":
        iterations = whole_number(max_iterations, "max_iterations", 1)
        return cls(iterations, checked_tolerance(tolerance), whole_number(restarts, "restarts", 0))

    def seeded(self, seed: Any) -> "EmOptions":
        return self._replace(seed=_drawn_once(seed) if type(seed) is int else _drawn(seed))


def _drawn(seed: Any) -> int:
    return int(generator(seed).integers(1 << 62))


_drawn_once = lru_cache(16)(_drawn)  # making a generator takes longer than counting a short table


class Fit(NamedTuple):
    """A model, and the statistics of the table that it was made from."""

    model: FlatModel
    statistics: Statistics
    converged: bool = True
    log_likelihoods: tuple[float, ...] = ()  # before each iteration


def climb(
    parameters: Parameters, starts: Iterable[Start], expect: Callable[[FlatModel], Statistics], prior: Statistics,
    options: EmOptions,
) -> Fit:  # fmt: skip
    """The best fit from some starts. `prior` is added to the statistics in each M step."""

    def iterate(fit: Fit, until: int) -> tuple[FlatModel, Fit]:
        """The model whose log likelihood was found last, and the fit."""
        before = fit.model
        while not fit.converged and len(fit.log_likelihoods) < min(until, options.max_iterations):
            progress.report("Fitting by EM")
            before, found = fit.model, expect(fit.model)
            model, converged = parameters.maximised(before, found, prior, options.tolerance)
            fit = Fit(model, found, converged, (*fit.log_likelihoods, found.log_likelihood))
        return before, fit

    def trial(model: FlatModel, lead: float) -> tuple[float, Fit]:
        before, fit = iterate(Fit(model, prior, converged=False), _TRIAL_ITERATIONS)
        return fit.log_likelihoods[-1] + parameters.log_prior(before, prior) + lead, fit

    _, best = max((trial(*start) for start in starts), key=lambda each: each[0])
    return iterate(best, options.max_iterations)[1]
