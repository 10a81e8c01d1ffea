"""The small matrices of `polishing`, whose `Axes` these are. Arrays are by configuration first."""

from typing import NamedTuple

from ..runtime.arrays import Flags3D, Floats, Floats2D, Floats3D
from ..runtime.compiling.decorators import helper, kernel
from ..runtime.compiling.packs import short_range
from .lines import add, copy, fill


class Axes(NamedTuple):
    """A node's coordinates: one for each entry that `moves_mean`, and then each that `moves_noise`, in units of `step`.

    The first weigh the parents less their `centre`, times `white`, and then the number 1. The others are added to the
    identity, to give a triangle. Both are in terms of the noise's `root`, which has this `inverse`.
    """

    step: Floats
    centre: Floats2D
    white: Floats3D
    root: Floats3D
    inverse: Floats3D
    moves_mean: Flags3D
    moves_noise: Flags3D


NOISE_STEP = 0.5**0.5  # of `step`


@helper
def _times(vector: Floats, matrix: Floats2D, out: Floats) -> None:
    fill(out, 0.0)
    for at in short_range(0, len(vector)):
        add(out, matrix[at], vector[at])


@kernel
def move(
    axes: Axes, shifts: Floats, scales: Floats, weights: Floats3D, bias: Floats2D, noise: Floats3D, triangle: Floats3D,
    turn: Floats,
) -> None:  # fmt: skip
    """Add the `shifts` to the weights and the bias. The `scales` give the triangle and the noise, which were zero."""
    size, parents, shift_at, scale_at = bias.shape[1], len(turn), 0, 0
    for own in range(len(bias)):
        for row in short_range(0, size):
            fill(turn, 0.0)
            offset = 0.0
            for column in short_range(0, parents + 1):
                if axes.moves_mean[own, row, column]:
                    shift, shift_at = shifts[shift_at] * axes.step[own], shift_at + 1
                    for at in short_range(0, parents if column < parents else 0):
                        turn[at] += shift * axes.white[own, at, column]
                    offset = shift if column == parents else 0.0
            for at in short_range(0, parents):
                offset -= turn[at] * axes.centre[own, at]
            triangle[own, row, row] = 1.0
            for column in short_range(0, row + 1 if len(scales) else 0):
                if axes.moves_noise[own, row, column]:
                    triangle[own, row, column] += scales[scale_at] * axes.step[own] * NOISE_STEP
                    scale_at += 1
            for at in short_range(0, size):
                bias[own, at] += offset * axes.root[own, row, at]
                add(weights[own, at], turn, axes.root[own, row, at])
                add(noise[own, at], triangle[own, row], axes.root[own, row, at])


@kernel
def add_slopes(
    axes: Axes, weights: Floats3D, bias: Floats2D, triangle: Floats3D, counts: Floats, means: Floats2D, roots: Floats3D,
    by_mean: Floats3D, by_noise: Floats3D, room: Floats2D,
) -> None:  # fmt: skip
    """Those of the log likelihood by every entry, in units of 1, for a moved node and rows of these moments."""
    size, parents = weights.shape[1:]
    cells, inputs, normals, pulls = room[0, : parents + size], room[1, : parents + 1], room[2, :size], room[3, :size]
    for own in range(len(bias)):
        lower = triangle[own]
        for row in short_range(-1, roots.shape[1]):  # the first stands for the mean
            one = counts[own] ** 0.5 if row < 0 else 0.0
            copy(cells, means[own] if row < 0 else roots[own, row])
            for at in short_range(0, size):
                residual = cells[parents + at] - (bias[own, at] if row < 0 else 0.0)
                for parent in short_range(0, parents):
                    residual -= weights[own, at, parent] * cells[parent]
                pulls[at] = residual * one if row < 0 else residual
            for parent in short_range(0, parents if row < 0 else 0):
                cells[parent] = (cells[parent] - axes.centre[own, parent]) * one
            _times(cells[:parents], axes.white[own], inputs[:parents])
            _times(pulls, axes.inverse[own], normals)
            inputs[parents] = one
            for at in short_range(0, size):
                for earlier in short_range(0, at):
                    normals[at] -= lower[at, earlier] * normals[earlier]
                pulls[at] = normals[at] = normals[at] / lower[at, at]
            for at in range(size - 1, -1, -1):
                pulls[at] /= lower[at, at]
                add(pulls[:at], lower[at], -pulls[at])
                add(by_mean[own, at], inputs, pulls[at])
                add(by_noise[own, at], normals, pulls[at])
        for at in short_range(0, size):
            by_noise[own, at, at] -= counts[own] / lower[at, at]
