"""Where EM starts on a table of independent cases, and the whole fit from there."""

from collections.abc import Iterator
from copy import copy

import numpy as np

from ...model.families.forms import IS_FOLD
from ...runtime.arrays import Flags, Floats
from ..columns.data import Data
from .em import EmOptions, Fit, Start, climb
from .expectation import Expectation, counted_rows
from .number_priors import NumberPrior
from .number_starts import NumberStarts
from .numbers import Parameters, Statistics

# A zero of the prior is tried at the first number. It gives way if it then gets a count above the second.
_ALL_BUT_ZERO, _FORCED = 1e-60, 1e-30


def _open_cells(data: Data, parameters: Parameters, seen: Floats) -> Flags:
    """The tables whose complete rows lack two states of a variable with gaps, as when it is hidden.

    Nothing in the counts tells such states apart, and states that start alike stay alike for ever.
    """
    model, cells = parameters.model, np.zeros(len(seen), bool)
    for factor in range(model.factor_count):
        run, gaps = parameters.run(factor), data.gaps[model.scope_of(factor)]
        if model.kind(factor).is_table:
            by_state = (
                np.moveaxis(seen[run].reshape(model.shape_of(factor)), axis, 0) for axis in np.flatnonzero(gaps)
            )
            cells[run] |= any(sum(not part.any() for part in parts) > 1 for parts in by_state)
    return cells & parameters.is_free


def _starts(
    data: Data, parameters: Parameters, expect: Expectation, prior: Statistics, is_zero: Flags, options: EmOptions,
    given: Floats | None, numbers: NumberStarts | None,
) -> Iterator[Start]:  # fmt: skip
    model, seen, rng = parameters.model, expect.seen.counts, np.random.default_rng(options.seed)
    is_open, is_zero = _open_cells(data, parameters, seen), is_zero & (seen == 0)
    seen = np.where(IS_FOLD[model.tables.form].repeat(parameters.sizes), model.values, seen)  # a fold has no counts
    if is_zero.any():
        is_zero &= expect(parameters.in_proportion(np.where(is_zero, _ALL_BUT_ZERO, 1), model)).counts < _FORCED
    has_choices = is_open.any() or (numbers is not None and numbers.is_open)
    for attempt, near in enumerate([given, *[None] * options.restarts] if has_choices else [None]):
        noise = rng.exponential(size=len(seen)) if near is None else 10 * near * rng.uniform(0.9, 1.1, len(seen))
        reals, free = model.reals, 0 if near is None else is_open.sum()
        if numbers is not None and attempt == 0 and numbers.is_open and (own := numbers.given(rng)):
            reals, free = own[0], free + own[1]
        elif numbers is not None:
            guessed = counted_rows(numbers.completed(rng, attempt), model)
            moments = Statistics.added([guessed, expect.seen, prior]).moments
            reals = parameters.fitted_reals(
                reals, {key: own.times(key in numbers.free) for key, own in moments.items()}
            )
            noise, free = noise + guessed.counts, free * (not numbers.is_open)
        weights = (seen + np.where(is_open, noise, prior.counts) + 0.01) * (parameters.is_free & ~is_zero)
        # Another start would give the hidden states other meanings, so it must gain more than chance can: half a
        # unit for each free number.
        yield parameters.in_proportion(weights, model).having(reals=reals), free / 2


def fit_cases(
    data: Data, parameters: Parameters, prior: Statistics, options: EmOptions, given: Floats | None = None,
    is_zero: Flags | None = None, worth: float = 0.0,
) -> tuple[Fit, Expectation]:  # fmt: skip
    """`given` has the values from which hidden states take their meaning.

    An entry that `is_zero` stays so, unless a case leaves no other way. The numbers' prior is `worth` so many rows.
    """
    expect, model, numbers = Expectation(data, parameters), parameters.model, None
    if parameters.keys and (worth or not expect.is_exact):
        parameters, own = copy(parameters), NumberPrior(model.reals, data, worth, expect.seen.moments, prior.moments)
        parameters.number_step = own.maximised
        numbers = None if expect.is_exact else NumberStarts(data, parameters, own.columns)
    if expect.is_exact:
        # Even tables rule out no row that they need not.
        found = expect(model if parameters.are_all_free else parameters.in_proportion(1.0 * parameters.is_free, model))
        return Fit(parameters.maximised(model, found, prior)[0], found), expect
    is_zero = np.zeros(len(model.values), bool) if is_zero is None else is_zero & parameters.is_free
    starts = _starts(data, parameters, expect, prior, is_zero, options, given, numbers)
    return climb(parameters, starts, expect, prior, options), expect
