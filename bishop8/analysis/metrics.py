"""Predictions against what happened, scored as scikit-learn does. A row counts if it has both, and some weight.

Its own functions spend longer on checking their input than a small table takes to predict.
"""

from functools import partial

import numpy as np
import pandas as pd

from ..model.variables import States
from ..results.validation import Judged
from ..runtime.arrays import Flags, Floats, Integers
from ..tabular.frames import state_column, state_index

_BINS = 10
WIDTHS = np.array([0.25, 0.5, 0.75, 0.9])  # of the central intervals that a number is asked for
LEVELS = np.concatenate([1 - WIDTHS, 1 + WIDTHS]) / 2
_TIE_DIGITS = 9  # of log odds. Cases that differ only by rounding must tie, or chance would rank them


def _badness(errors: Floats, is_known: Flags, is_scored: Flags) -> Floats:
    return np.where(is_scored, errors, np.where(is_known, np.inf, np.nan))


def _stacked(parts: dict[int, dict[str, Floats]], states: States, names: list[str]) -> pd.DataFrame:
    """Some columns for each state, one below another."""
    owners = np.repeat(np.array(list(parts), np.int64), [len(own[names[0]]) for own in parts.values()])
    numbers = {name: np.concatenate([np.zeros(0), *(own[name] for own in parts.values())]) for name in names}
    return pd.DataFrame(numbers, state_index(states, "state")[owners])


def _confusion(cases: Floats, states: States) -> pd.DataFrame:
    return pd.DataFrame(cases, state_index(states, "actual"), state_index(states, "predicted"), copy=True)


def _calibration(chances: Floats, happened: Flags, weights: Floats) -> dict[str, Floats]:
    bins = np.minimum((chances * _BINS + 1e-9).astype(np.int64), _BINS - 1)
    cases, predicted, observed = (np.bincount(bins, weights * each) for each in (1, chances, happened))
    used = cases > 0
    return {"predicted": predicted[used] / cases[used], "observed": observed[used] / cases[used], "cases": cases[used]}


def _roc(odds: Floats, happened: Flags, weights: Floats) -> dict[str, Floats]:
    """A point for each distinct level of the odds, less those in the middle of an even run."""
    order = np.argsort(-odds)
    ends = np.flatnonzero(np.append(np.diff(odds[order]), 1))
    totals = (np.array([~happened[order], happened[order]]) * weights[order]).cumsum(axis=1)[:, ends]
    is_corner = np.ones(len(ends), bool)
    is_corner[1:-1] = np.diff(totals, 2).any(axis=0)
    false, true = np.hstack([np.zeros((2, 1)), totals[:, is_corner] / totals[:, -1:]])
    return {"false_positives": false, "true_positives": true}


def _curves(chances: Floats, actual: Integers, weights: Floats) -> dict[int, dict[str, Floats]]:
    """For each state that some cases have and some do not. Near 1, only the other states' total keeps its digits."""
    minor, present, curves = np.where(chances > 0.5, 0, chances).sum(axis=1), np.flatnonzero(np.bincount(actual)), {}
    for state in present.tolist() if len(present) > 1 else ():
        own = chances[:, state]
        with np.errstate(divide="ignore"):
            odds = (np.log(own) - np.log(np.where(own > 0.5, minor, 1 - own))).clip(-1e3, 1e3).round(_TIE_DIGITS)
        curves[state] = _roc(odds, actual == state, weights)
    return curves


def judge_states(states: States, actual: Integers, chances: Floats, weights: Floats | None) -> Judged:
    """`actual` is negative where it is unknown. `chances` is [row, state], with NaN in an impossible row."""
    is_possible, is_known = ~np.isnan(chances[:, 0]), (actual >= 0) & (True if weights is None else weights > 0)
    best = np.where(is_possible, chances.argmax(axis=1), -1)
    given = np.where(actual >= 0, chances[np.arange(len(actual)), actual], np.nan)
    predictions = pd.DataFrame(
        {"actual": state_column(states, actual), "predicted": state_column(states, best), "probability": given}
    )
    badness = _badness(-given, is_known, scored := is_known & is_possible)
    actual, best, given, chances = actual[scored], best[scored], given[scored], chances[scored].clip(0, 1)
    weights, size = None if weights is None else weights[scored], len(states)
    confusion = np.bincount(actual.astype(np.int64) * size + best, weights, size * size).reshape(size, size)
    weights = np.ones(len(actual)) if weights is None else weights
    curves, shares = _curves(chances, actual, weights), weights / weights.sum()
    errors = chances - (actual[:, None] == np.arange(size))
    with np.errstate(divide="ignore"):
        scores = {
            "accuracy": confusion.trace() / confusion.sum(),
            # scikit-learn's raises every probability to 2e-16, which would hide a case that the model rules out.
            "log_loss": np.average(-np.log(given), weights=weights) + 0.0,
            "brier": shares @ (errors**2).sum(axis=1) / (2 if size < 3 else 1),
        }
    if curves:
        scores["auc"] = np.mean([np.trapezoid(true, false) for false, true in map(dict.values, curves.values())])
    bins = {state: _calibration(chances[:, state], actual == state, weights) for state in range(len(states))}
    return Judged(
        scores, predictions, badness, partial(_stacked, bins, states, ["predicted", "observed", "cases"]),
        partial(_confusion, confusion, states),
        partial(_stacked, curves, states, ["false_positives", "true_positives"]),
    )  # fmt: skip


def judge_numbers(values: Floats, means: Floats, quantiles: Floats, weights: Floats | None) -> Judged:
    """`values` is NaN where it is unknown, and `means` in an impossible row. `quantiles` is [`LEVELS`, row]."""
    (lows, highs), is_known = np.split(quantiles, 2), ~np.isnan(values) & (True if weights is None else weights > 0)
    predictions = pd.DataFrame({"value": values, "mean": means, "low": lows[-1], "high": highs[-1]})
    badness = _badness(np.abs(values - means), is_known, scored := is_known & ~np.isnan(means))
    slack = 1e-12 * np.abs(values)  # a prediction that is certain has an interval of no width
    is_inside = ((lows <= values + slack) & (values - slack <= highs))[:, scored]
    weights = np.ones(scored.sum()) if weights is None else weights[scored]
    shares = np.average(is_inside, axis=1, weights=weights)
    scores: dict[str, float] = {"coverage": shares[-1]}
    if np.ptp(values[scored]):
        errors, spread = (values[scored] - each for each in (means[scored], np.average(values[scored], None, weights)))
        unit = np.abs(spread).max()  # so that no square leaves the range of floats
        scores["r2"] = 1 - weights @ (errors / unit) ** 2 / (weights @ (spread / unit) ** 2)
    calibration = {"predicted": WIDTHS, "observed": shares, "cases": weights.sum()}
    return Judged(scores, predictions, badness, partial(pd.DataFrame, calibration))
