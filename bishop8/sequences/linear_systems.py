"""A linear dynamical system for a table: where EM starts, and the coordinates that its hidden state is given."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import EvidenceError
from ..model.checks import whole_number
from ..model.families.linear_gaussian import GaussianNode
from ..model.flat.dynamic import DynamicNetwork, Numeric
from ..model.moments import Moments
from ..model.roots import triangular
from ..model.variables import Variables
from ..runtime import memory
from ..runtime.arrays import Floats
from .columns import hidden_name, measured
from .fitting import Fitter, Training
from .rows import Sequences, surveyed
from .starts import Links, Starts

_ROWS_FOR_A_START = 20_000
_MOST_LOST = 0.01  # of the BIC, to rounding, for weights whose mean is 1
_WARM_UP = 3  # iterations of EM. Its starts are regressions on the table, so they are already of the right scale
_LEAST_NEW_SHARE = 1e-3  # of a reading's spread that is its own, for it to be a coordinate of the state


def kalman(training: Training, size: int, real: Any) -> DynamicNetwork:
    size, rows = whole_number(size, "size", 1), surveyed(training.table)
    columns, state = measured(rows, training.by, real), hidden_name(rows.columns)
    plain = Starts(Links(Variables([], []), {name: [] for name in columns.real}, (), columns.by, columns.clock), rows)
    ((alone,), found) = plain.drawn(1, np.random.default_rng(0)), plain.sequences
    # The state can be scaled, turned and shifted at will, so that many numbers are not free.
    count = size * (size + 1) // 2 + len(columns.real) * (size + 2) + size
    if (cells := np.count_nonzero(~np.isnan(found.readings))) <= count:
        raise EvidenceError(
            f"A state of size {size:,} needs {count:,} numbers to be learnt, and the table has only {cells:,}."
        )
    least = -(-size // len(columns.real))
    numbers = [_start(alone, found, state, size, width) for width in (least, least + 2, 3 * least + 6)]
    shaped = replace(alone, numbers=numbers[0]).checked()
    starts = [shaped.having(numbers=each) for each in numbers]
    fitter = Fitter(shaped, training._replace(by=columns.by))
    # Few sequences cannot show how much their first states vary, and with too little the likelihood has no bound.
    gathered: dict[Hashable, Hashable] = dict.fromkeys(fitter.too_rare(starts[0]), (state, 1))
    fits = [fitter.best([start], False, gathered=gathered, warm_up=_WARM_UP) for start in starts]
    best, count = min(fits, key=_bic), count + size * (size + 1) // 2 * (not gathered)
    plain_terms, best = (fitter.scored(each, count) for each in (_in_plain_terms(best), best))
    # Where the readings' mean dwarfs their spread, a state that has that mean can be rounded away.
    return plain_terms if _bic(plain_terms) < _bic(best) + _MOST_LOST * fitter.unit else best


def _bic(network: DynamicNetwork) -> float:
    return network.score.bic if network.score else 0.0


def _start(alone: DynamicNetwork, sequences: Sequences, state: Hashable, size: int, width: int) -> tuple[Numeric, ...]:
    """The state is taken to be the main components of the latest `width` rows, and all is regressed on that."""
    readings = sequences.readings
    centre, scale = np.nanmean(readings, axis=1)[:, None], np.nanstd(readings, axis=1)[:, None]
    memory.require(
        48.0 * min(len(sequences), _ROWS_FOR_A_START) * len(readings) * width, "The first guess at the states"
    )
    rows = np.arange(min(len(sequences), _ROWS_FOR_A_START))
    latest = np.maximum.accumulate(np.where(np.isnan(readings[:, rows]), 0, rows), axis=1)
    filled = np.nan_to_num((np.take_along_axis(readings, latest, 1) - centre) / scale)
    windows = np.vstack([filled[:, rows - np.minimum(sequences.steps[rows], lag)] for lag in range(width)])
    strengths, directions = np.linalg.eigh(windows @ windows.T / len(rows))
    states = windows.T @ (directions / np.sqrt(strengths.clip(1e-6)))[:, ::-1][:, :size]

    def regressed(values: Floats, inputs: Floats, lag: int, spread: float, least: float = 0.0) -> GaussianNode:
        count = values.shape[1]
        node = GaussianNode(
            {(state, lag): np.zeros((count, size))}, np.zeros(count), np.eye(count), count > 1, least_variance=least
        )
        node = node.maximised(Moments.of(np.hstack([inputs, values])))
        return replace(node, noise=triangular(np.hstack([node.noise, spread * np.eye(count)])))

    later = rows[~sequences.is_first[rows]]
    numbers = [
        Numeric(state, GaussianNode({}, np.zeros(size), 2 * np.eye(size), size > 1)),
        Numeric(state, regressed(states[later], states[later - 1], 1, 0.1), 1),
    ]
    for each, own, middle, spread in zip(alone.numbers, filled, centre[:, 0], scale[:, 0], strict=True):
        node = regressed(middle + spread * own[:, None], states, 0, 0.3 * spread, each.node.least_variance)
        numbers.append(each._replace(node=node))
    return tuple(numbers)


def _in_plain_terms(network: DynamicNetwork) -> DynamicNetwork:
    """The same distribution, with the readings' expected values for a state: now, and then at later steps.

    A reading that says nothing new of the state is passed over. If too many do, the state stays as it is.
    """
    first, later, *readings = network.numbers
    (move,), size = later.node.weights.values(), later.node.size
    looks = np.vstack([each.node.weights[first.name, 0] for each in readings])
    offsets, chosen, basis = np.concatenate([each.node.bias for each in readings]), list[Floats](), np.zeros((0, size))
    for _ in range(size):
        for look, offset in zip(looks, offsets, strict=True):
            if len(chosen) < size and np.linalg.norm(
                new := look - basis @ look @ basis
            ) > _LEAST_NEW_SHARE * np.linalg.norm(look):
                chosen.append(np.append(look, offset))
                basis = np.vstack([basis, new / np.linalg.norm(new)])
        looks, offsets = looks @ move, offsets + looks @ later.node.bias
    if len(chosen) < size:
        return network
    turn, shift = np.array(chosen)[:, :-1], np.array(chosen)[:, -1]
    back, numbers = np.linalg.inv(turn), []
    for each in network.numbers:
        weights, bias, noise = (
            {slot: own @ back for slot, own in each.node.weights.items()},
            each.node.bias,
            each.node.noise,
        )
        bias = bias - sum(own @ shift for own in weights.values())
        if each.name == first.name:
            weights, bias, noise = (
                {slot: turn @ own for slot, own in weights.items()},
                turn @ bias + shift,
                turn @ noise,
            )
        numbers.append(each._replace(node=replace(each.node, weights=weights, bias=bias, noise=noise)))
    return network.having(numbers=tuple(numbers))
