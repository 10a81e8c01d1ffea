"""A finish for EM where numbers are hidden. There its steps become tiny long before the maximum.

The E step's moments also give the slope of the log likelihood (Fisher's identity), which L-BFGS follows.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from ..errors import Bishop8Error
from ..learning.parameters.em import Fit
from ..learning.parameters.number_stacks import Stack
from ..learning.parameters.numbers import Parameters, Statistics
from ..model.families.linear_gaussian import GaussianNode
from ..model.families.poisson import PoissonNode
from ..model.flat.dynamic import DynamicNetwork, Numeric
from ..model.moments import Moments
from ..model.roots import triangular, upper_root
from ..runtime import progress
from ..runtime.arrays import Flags, Floats
from .pooling import factorise
from .slope_kernels import NOISE_STEP, Axes, add_slopes, move

_ROUND = 150  # iterations, after which the coordinates are chosen again
_LEAST_SCALE = 1e-3  # of a deviation in one round. Below that its slope is mostly rounding
_LEAST_SHARE = 1e-14  # of a variance, for a direction to have any spread
_NO_SCALES = np.zeros(0)


def _is_diagonal(node: GaussianNode) -> Flags:
    """Of the noise's covariance in each configuration."""
    noise = node.by_configuration[2]
    return ~((noise @ noise.mT) * ~np.eye(node.size, dtype=bool)).any(axis=(1, 2))


def variance_count(node: GaussianNode) -> int:
    """How many numbers `with_best_variance` sets."""
    live = np.count_nonzero(node.variance.reshape(-1, node.size), axis=1)
    return int(np.where(_is_diagonal(node), live, live * (live + 1) // 2).sum())


def with_best_variance(stack: Stack, moments: Moments) -> GaussianNode:
    """The M step for the variance alone. Components whose noises are independent stay so."""
    (weights, bias, _), size = (node := stack.node).by_configuration, node.size
    rows = np.concatenate([moments.root, moments.mean[:, None]], axis=1)
    residuals = rows[..., -size:] - rows[..., :-size] @ weights.mT
    residuals[:, -1] = (residuals[:, -1] - bias) * np.sqrt(moments.count)[:, None]
    root = upper_root(residuals)
    apart = np.linalg.norm(root, axis=1) * (node.variance.reshape(-1, node.size) > 0)
    root = np.where(_is_diagonal(node)[:, None, None], apart[..., None] * np.eye(node.size), root)
    alone = replace(node, weights={}).maximised(Moments(moments.count, 0 * root[:, 0], root))
    return replace(node, noise=alone.noise)


def _whitening(scatters: Floats) -> tuple[Floats, Floats]:
    """For each of a stack, a root with no row for a direction that has no spread; and its inverse. It uses them up."""
    (roots, whitenings), size = np.zeros((2, *scatters.shape)), scatters.shape[-1]
    factorise(scatters, _LEAST_SHARE, roots, whitenings, np.empty((size + 1, size)))
    return roots, whitenings.mT.copy()


class _Coordinates:
    """Of one node, from where it is now. They would all have a curvature of 1, if nothing were hidden.

    The noise is its old root times a triangle, so a variance of zero is an ordinary point.
    """

    def __init__(self, node: GaussianNode, moments: Moments, only_variances: bool) -> None:
        self.node, size, noise = node, node.size, node.by_configuration[2]
        self._step = step = 1 / np.sqrt(np.maximum(moments.count, 1))[:, None, None]
        parents, pattern = moments.root[..., :-size] * step, np.tri(size, dtype=bool)
        white = _whitening(parents.mT @ parents)[1] if node.weights else np.zeros((len(noise), 0, 0))
        if only_variances and _is_diagonal(node).all():
            pattern, root = np.eye(size, dtype=bool), np.linalg.norm(noise, axis=-1)[..., None] * np.eye(size)
            inverse = np.divide(1, root, out=0 * root, where=root > 0)
        else:
            root, inverse = _whitening(noise @ noise.mT)
        is_live = root.any(axis=-1, keepdims=True)
        moves = (is_live & (not only_variances)).repeat(parents.shape[-1] + 1, axis=-1), pattern & is_live & is_live.mT
        parts = step.ravel(), moments.mean[:, :-size], white, root, inverse, *moves
        self.axes, self._room = Axes(*map(np.ascontiguousarray, parts)), np.empty((4, moments.mean.shape[1]))

    def lowest(self) -> Floats:
        """The bounds of the noise's coordinates."""
        least: Any = _LEAST_SCALE
        if self.node.size == 1:
            least = np.minimum(np.maximum(self.node.least_variance**0.5 * np.abs(self.axes.inverse), least), 1)
        return np.where(np.eye(self.node.size), (least - 1) / (NOISE_STEP * self._step), -np.inf)[self.axes.moves_noise]

    def moved(self, shifts: Floats, scales: Floats, noise: Floats | None = None) -> GaussianNode:
        """`slopes` are then those of this place. A `noise` that is given needs no `scales`."""
        (weights, bias, _), shape = self.node.by_configuration, self.axes.root.shape
        self._weights, self._bias, own, self._triangle = weights.copy(), bias.copy(), np.zeros(shape), np.zeros(shape)
        move(self.axes, shifts, scales, self._weights, self._bias, own, self._triangle, np.empty(weights.shape[-1]))
        return self.node.with_numbers(self._weights, self._bias, own if noise is None else noise[None])

    def whitened_slopes(self, axes: Axes, moments: Moments) -> tuple[Floats, Floats]:
        by_mean, by_noise = np.zeros(axes.moves_mean.shape), np.zeros(axes.moves_noise.shape)
        counts, means, roots = map(np.ascontiguousarray, moments)
        add_slopes(axes, self._weights, self._bias, self._triangle, counts, means, roots, by_mean, by_noise, self._room)
        return by_mean, by_noise

    def slopes(self, moments: Moments, by_weights: Any = None, by_noise: Any = None) -> tuple[Floats, Floats]:
        """With any further slopes by the node's own weights and noise."""
        axes, (of_mean, of_noise) = self.axes, self.whitened_slopes(self.axes, moments)
        if by_weights is not None:
            of_mean += self._by_mean(by_weights)
            of_noise += axes.root @ by_noise
        return (of_mean * self._step)[axes.moves_mean], (of_noise * (NOISE_STEP * self._step))[axes.moves_noise]

    @cached_property
    def _weights_to_axes(self) -> Floats:
        return np.concatenate([self.axes.white, np.zeros((*self.axes.white.shape[:2], 1))], axis=-1)

    def _by_mean(self, by_weights: Floats) -> Floats:
        return self.axes.root @ by_weights @ self._weights_to_axes

    def by_weights(self, slopes: Floats) -> Floats:
        """The slopes by the means' coordinates, from those by the weights."""
        return (self._by_mean(slopes) * self._step)[self.axes.moves_mean]

    def by_bias(self, slopes: Floats) -> Floats:
        """The same from those by the bias, for a node with no weights."""
        return (self.axes.root @ slopes * self._step)[self.axes.moves_mean]


def _gathered_noise(later: GaussianNode) -> list[Floats]:
    """A root of the covariance after each step from a known state, until the noise can have reached all of it."""
    (weights,), roots = later.weights.values(), [later.noise]
    for _ in range(later.size - 1):
        roots.append(triangular(np.hstack([weights @ roots[-1], later.noise])))
    return roots


def _slopes_of_first(
    first: _Coordinates, roots: list[Floats], later: GaussianNode, moments: Moments
) -> tuple[Floats, Floats, Floats]:
    """For a first state with the gathered noise of a `later` one: by its bias, and by the later weights and noise."""
    (weights,), white = later.weights.values(), _whitening((roots[-1] @ roots[-1].T)[None])[1]
    by_mean, excess = first.whitened_slopes(first.axes._replace(inverse=white), moments)
    by_covariance = white[0] @ excess[0] @ white[0].T
    by_move, by_noise = 0 * weights, by_covariance @ later.noise
    for root in reversed(roots[:-1]):
        by_move += by_covariance @ weights @ root @ root.T
        by_covariance = weights.T @ by_covariance @ weights
        by_noise += by_covariance @ later.noise
    return white @ by_mean, by_move, by_noise


def _by_stretch(node: GaussianNode, name: Hashable, hidden: Hashable, row: int, column: int) -> Floats:
    """How the weights of `name` change, if a component of a `hidden` number gains a little of itself or another.

    With that, and a like change in its own bias and noise, the model says the same of everything else.
    """
    weights, start = node.by_configuration[0], 0
    change = np.zeros(weights.shape)
    if name == hidden:
        change[:, row] = weights[:, column]
    parents: Any = node.weights
    for (parent, _), own in parents.items():
        if parent == hidden:
            change[..., start + column] -= weights[..., start + row]
        start += own.shape[-1]
    return change


def _stretches(own: Mapping[Any, _Coordinates], pinned: Mapping[Hashable, int]) -> Floats:
    """Orthonormal columns. A step in the means' coordinates that has no part along them keeps the `pinned` scales."""
    from scipy.linalg import orth

    normals = np.array([
        np.concatenate([
            each.by_weights(_by_stretch(each.node, name, hidden, *entry))
            for (name, _), each in own.items()
        ])
        for hidden, size in pinned.items() for entry in np.ndindex(size, size)
    ])  # fmt: skip
    return orth(normals.T / np.linalg.norm(normals, axis=1).clip(1e-300), 1e-9)


def _with_nodes(network: DynamicNetwork, nodes: Mapping[Hashable, GaussianNode]) -> DynamicNetwork:
    numbers = [Numeric(name, nodes.get((name, since), node), since) for name, node, since in network.numbers]
    return network.having(numbers=tuple(numbers))


def polished(
    fit: Fit, network: DynamicNetwork, parameters: Parameters, expect: Callable[[DynamicNetwork], Statistics],
    iterations: int, tolerance: float, gathered: Mapping[Hashable, Hashable], pinned: Mapping[Hashable, int],
) -> Fit:  # fmt: skip
    """For a fit of the `network`'s template. It has converged when a round gains next to nothing.

    `gathered` maps the key of a first state to that of the later ones. Its variance is what theirs gathers in as many
    steps as it has components. `pinned` has the hidden numbers whose scales are to stay, with their sizes.
    """
    from scipy.optimize import fmin_l_bfgs_b  # `minimize` converts its arguments for as long as a short fit runs

    network, history = network.with_numbers(fit.model), list(fit.log_likelihoods)
    nodes: dict[Hashable, GaussianNode] = {(name, since): node for name, node, since in network.numbers}
    keys = [key for key in parameters.keys if not isinstance(nodes[key], PoissonNode)]
    nodes |= {key: replace(nodes[key], noise=_gathered_noise(nodes[leader])[-1]) for key, leader in gathered.items()}
    best = [(nodes, expect(_with_nodes(network, nodes)))]
    most, gain, only_variances = len(history) + iterations, np.inf, parameters.number_step is with_best_variance

    def one_round(start: dict[Hashable, GaussianNode], found: Statistics) -> None:
        own = {key: _Coordinates(start[key], found.moments[key], only_variances) for key in keys}
        free = [key for key in own if key not in gathered]
        masks = [*(each.axes.moves_mean for each in own.values()), *(own[key].axes.moves_noise for key in free)]
        ends = [0, *accumulate(int(np.count_nonzero(each)) for each in masks)]
        runs = list(map(slice, ends, ends[1:]))
        shifts, scales = dict(zip(own, runs, strict=False)), dict(zip(free, runs[len(own) :], strict=True))
        barred = _stretches(own, pinned) if pinned else np.zeros((0, 0))

        def allowed(step: Floats) -> Floats:
            means = step[: len(barred)]
            return np.concatenate([means - barred @ (means @ barred), step[len(barred) :]]) if pinned else step

        def loss(point: Floats) -> tuple[float, Floats]:
            progress.report("Finishing the fit")
            point = allowed(point)
            moved = {key: own[key].moved(point[shifts[key]], point[scales[key]]) for key in free}
            roots = {key: _gathered_noise(moved[leader]) for key, leader in gathered.items()}
            for key in gathered:
                moved[key] = own[key].moved(point[shifts[key]], _NO_SCALES, roots[key][-1])
            try:
                now = expect(_with_nodes(network, moved)) if np.count_nonzero(point) else found
            except Bishop8Error:  # a step too far, such as to weights that overflow
                return 1e10, 0 * point
            if now.log_likelihood > best[0][1].log_likelihood:
                best[0] = start | moved, now
            slope, further = np.zeros(len(point)), {}
            for key, leader in gathered.items():
                by_bias, *further[leader] = _slopes_of_first(own[key], roots[key], moved[leader], now.moments[key])
                slope[shifts[key]] = own[key].by_bias(by_bias)
            for key in free:
                slope[shifts[key]], slope[scales[key]] = own[key].slopes(now.moments[key], *further.get(key, ()))
            return found.log_likelihood - now.log_likelihood, -allowed(slope)

        lowest = np.concatenate([np.full(ends[len(own)], -np.inf), *(own[key].lowest() for key in free)])
        if len(lowest):
            fmin_l_bfgs_b(
                loss, np.zeros(len(lowest)), bounds=[(low, None) for low in lowest], m=30,
                factr=1e-3 * tolerance / np.finfo(float).eps, pgtol=tolerance, maxiter=min(_ROUND, most - len(history)),
                callback=lambda _: history.append(best[0][1].log_likelihood),
            )  # fmt: skip

    while len(history) < most and gain >= 10 * tolerance:
        before, count = best[0][1].log_likelihood, len(history)
        one_round(*best[0])
        gain = (best[0][1].log_likelihood - before) * (len(history) > count)
    return Fit(_with_nodes(network, best[0][0]).template(), best[0][1], bool(gain < 10 * tolerance), tuple(history))
