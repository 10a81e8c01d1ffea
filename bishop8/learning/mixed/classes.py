"""How many hidden classes there are. They are split again and again, for as long as held-out rows gain by it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...runtime import progress
from ...runtime.arrays import Floats
from ..columns.data import Rows
from ..parameters.em import EmOptions, climb
from .regressions import Layout, Numbers, Part, Posterior, Regressions, added, expected, parts_of

MOST_CLASSES = 32
_MOST_PRODUCTS = 200_000  # in the regressions of all classes, which limits the classes of a wide table
_ITERATIONS, _FEWEST_TO_SPLIT = 5, 30
# Classes seldom help a target with fewer rows to each weight: in each class for states, and in all for a number.
_ROWS_FOR_STATES, _ROWS_FOR_NUMBERS = 4, 2.5
_MOST_FOLDS, _ROWS_IN_ALL_FOLDS = 4, 3000
# The splitting ends once it has twice failed to raise a row's ln likelihood by this much, or has clearly lowered it.
_PATIENCE, _LEAST_GAIN = 2, 0.01


class Choice(NamedTuple):
    """The best numbers and their mean held-out ln likelihood; and that for each number of classes."""

    numbers: Numbers
    score: float
    scores: dict[int, float]


def climbed(layout: Layout, numbers: Numbers, parts: Sequence[Part], iterations: int) -> Numbers:
    steps: Any = Regressions(layout), [(numbers, 0.0)], partial(expected, parts=parts), None
    found: Any = climb(*steps, EmOptions(iterations, 0)).model  # type: ignore[call-arg]
    return found


def log_likelihoods(layout: Layout, numbers: Numbers, rows: Rows) -> Floats:
    return np.concatenate([Posterior(numbers, part).log_z for part in parts_of(layout, rows)])


def _by_state(layout: Layout, numbers: Numbers, rows: Rows, variable: int) -> Floats:
    """ln p of each row with each state in place of its own, as [state, row]."""
    count, length = rows.codes.shape[1], layout.lengths[variable]
    copies = rows.where(np.tile(np.arange(count), length))
    copies.codes[variable] = np.arange(length).repeat(count)
    return log_likelihoods(layout, numbers, copies).reshape(length, count)


def redrawn(layout: Layout, numbers: Numbers, rows: Rows, given: Rows, rng: np.random.Generator) -> Rows:
    """One Gibbs sweep over the states that are gaps in the `given` rows."""
    rows = rows._replace(codes=rows.codes.copy())
    for variable in np.flatnonzero((given.codes < 0).any(axis=1)).tolist():
        logs = _by_state(layout, numbers, rows.where(lacking := given.codes[variable] < 0), variable)
        rows.codes[variable, lacking] = (logs + rng.gumbel(size=logs.shape)).argmax(axis=0)
    return rows


def _split(layout: Layout, numbers: Numbers, parts: Sequence[Part]) -> Numbers:
    """Each class that has the rows for it is halved across its widest axis."""
    found = [Posterior(numbers, part) for part in parts]
    products = added([each.sums(True) for each in found]).products[0]
    counts, centres = products[:, 0, 0], products[:, 0] / products[:, :1, 0].clip(1e-300)
    axes = np.linalg.eigh(products - products[..., :1] * centres[:, None])[1][..., -1]
    axes *= np.sign(axes.sum(axis=1, keepdims=True) + 1e-9)
    groups, sums = np.flatnonzero(counts >= _FEWEST_TO_SPLIT).tolist(), []
    sources = [*range(len(counts)), *groups]
    for each in found:
        sides = np.array([axes[at] @ each.filled(at) > axes[at] @ centres[at] for at in groups], np.bool_)
        moved = each.shares[groups] * sides.reshape(len(groups), each.shares.shape[1])
        each.shares[groups] -= moved
        each.shares = np.vstack([each.shares, moved])
        each.means, each.covariances = each.means[sources], each.covariances[sources]
        sums.append(each.sums())
    before = numbers._replace(deviations=numbers.deviations[sources], shares=numbers.shares[sources])
    return Regressions(layout).maximised(before, added(sums))[0]


def _growing(layout: Layout, start: Numbers, rows: Rows, given: Rows, rng: np.random.Generator) -> Iterator[Numbers]:
    """Fits with up to 1, 2, 4, ... classes."""
    parts = list(parts_of(layout, rows))
    yield (numbers := climbed(layout, start, parts, 3 if any(len(part.gaps.rows) for part in parts) else 1))
    while True:
        yield (numbers := climbed(layout, _split(layout, numbers, parts), parts, _ITERATIONS))
        if given.codes.min(initial=0) < 0:
            parts = list(parts_of(layout, rows := redrawn(layout, numbers, rows, given, rng)))


def _judged(layout: Layout, numbers: Numbers, rows: Rows, target: int | None) -> Floats:
    """ln p of each row, or of its target given the rest."""
    if target is not None and target < len(layout.lengths):
        logs = _by_state(layout, numbers, rows, target)
        return logs[rows.codes[target], np.arange(logs.shape[1])] - np.logaddexp.reduce(logs, axis=0)
    logs = log_likelihoods(layout, numbers, rows)
    if target is None:
        return logs
    assert rows.numbers is not None
    rest, number = rows._replace(numbers=rows.numbers.copy()), target - len(layout.lengths)
    rest.numbers[number] = np.nan  # type: ignore[index]
    if number not in layout.heaps:
        return logs - log_likelihoods(layout, numbers, rest)
    return logs - np.logaddexp.reduce(_by_state(layout, numbers, rest, layout.heaps[number][0]), axis=0)


def best_classes(
    layout: Layout, start: Numbers, rows: Rows, given: Rows, target: int | None, rng: np.random.Generator
) -> Choice:
    """`rows` are the `given` ones with their states filled in, in a random order. A fifth are held out at a time."""
    assert rows.weights is not None
    count = rows.codes.shape[1]
    folds = np.arange(count) % 5
    affordable = _MOST_PRODUCTS // (len(layout.products) * layout.widest**2)
    used = range(int(np.clip(min(_ROWS_IN_ALL_FOLDS // count, affordable // 4), 1, _MOST_FOLDS)))
    rows_per_weight = count / len(layout.families)
    if target is not None and target < len(layout.lengths):
        affordable = min(affordable, int(rows_per_weight / _ROWS_FOR_STATES))
    elif target is not None and rows_per_weight < _ROWS_FOR_NUMBERS:
        return Choice(start, -np.inf, {})
    is_judged = np.ones(count, bool)
    if target is not None:
        is_judged = np.vstack([given.codes >= 0, ~np.isnan(given.numbers)])[target]  # type: ignore[arg-type]
    tests = [np.flatnonzero((folds == fold) & is_judged) for fold in used]
    if count < 10 or not all(map(len, tests)):
        return Choice(start, -np.inf, {})
    runs = [_growing(layout, start, rows.where(folds != at), given.where(folds != at), rng) for at in used]
    shares, scores = rows.weights[np.concatenate(tests)], dict[int, float]()
    shares, best, best_logs, misses = shares / shares.sum(), start, None, 0
    for fits in zip(*runs, strict=True):
        if (size := len(fits[0].shares)) <= max(scores, default=0):
            break
        progress.report("Trying hidden classes")
        logs = np.hstack([_judged(layout, own, rows.where(at), target) for own, at in zip(fits, tests, strict=True)])
        misses = 0 if shares @ logs > max(scores.values(), default=-np.inf) + _LEAST_GAIN else misses + 1
        scores[size], gains = float(shares @ logs), logs - (0 if best_logs is None else best_logs)
        doubt = max(float(np.linalg.norm(shares * (gains - shares @ gains))), _LEAST_GAIN)  # a standard error
        if best_logs is None or shares @ gains > doubt:
            best, best_logs = fits[0], logs
        elif shares @ gains < -doubt:
            break
        if misses == _PATIENCE or 2 * size > min(MOST_CLASSES, affordable):
            break
    return Choice(best, float(shares @ best_logs), scores)
