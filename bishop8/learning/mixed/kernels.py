"""The loops of the E and M steps in `regressions`."""

import math
from typing import NamedTuple

import numpy as np

from ...model.roots import LOG_ROOT_TWO_PI
from ...runtime.arrays import Flags2D, Floats, Floats2D, Floats3D, Floats4D, Integers, Integers2D
from ...runtime.compiling.decorators import helper, inline_helper, kernel, vector_helper
from ...runtime.compiling.packs import each_entry, part, short_range

# What the classes share is worth so many rows to each: its slopes and its variances.
_SLOPE_ROWS, _VARIANCE_ROWS = 5.0, 4.0
_BIAS_ROWS = 0.01
_TAIL_ROWS = 3.0  # Student's t needs 2, and the choice of a scale the rest
_LEAST_RIDGE, _RIDGE_STEP, _RIDGES = 1e-5, 10**0.5, 17
_LEAST_LOG_SHARE, _LEAST_SHARE_ADDED = -60.0, 1e-4


class Cells(NamedTuple):
    """Some rows. Arrays are by row last, and `design` has a zero in each gap.

    `entries` has the cell of each table that a row uses. `is_free` is False where a number is at its heap.
    """

    design: Floats2D
    entries: Integers2D
    is_free: Flags2D
    weights: Floats


class Gaps(NamedTuple):
    """Row r lacks the numbers in `lacking[starts[r] : starts[r + 1]]`.

    `rows` has those that lack any. Those between two `bounds` lack the same, and are at the same heaps. The covariances
    of each such *pattern* lie between two of the `squares`.
    """

    starts: Integers
    lacking: Integers
    rows: Integers
    bounds: Integers
    squares: Integers


@each_entry
def _scale(at: int, out: Floats, factor: float) -> None:
    out[at] = out[at] * factor


@each_entry
def _add(at: int, out: Floats, source: Floats, factor: float) -> None:
    out[at] = out[at] + source[at] * factor


@inline_helper
def _dot(one: Floats, other: Floats, count: np.uint64) -> float:
    total = 0.0
    for at in range(count):
        total += one[at] * other[at]
    return total


@helper
def _eliminate(matrix: Floats2D, pivots: int, size: int, ridge: float, inverts: bool) -> float:
    """Gauss-Jordan on a scatter, whose first `pivots` columns get the `ridge`. Returns ln of their determinant.

    If it `inverts`, they become their inverse, with the weights of a regression on them in each later column. Either
    way, the later rows and columns are left with the scatter that this does not explain.
    """
    log = 0.0
    for pivot in short_range(0, pivots):
        own, first = max(matrix[pivot, pivot] + ridge, ridge, 1e-300), 0 if inverts else pivot + 1
        log, line, matrix[pivot, pivot] = log + math.log(own), part(matrix[pivot], first, size - first), 1.0
        _scale(line, 1 / own)
        for row in short_range(first, size):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                _add(part(matrix[row], first, size - first), line, -factor)
    return log


@vector_helper
def _weigh_gaps(
    cells: Cells, gaps: Gaps, slopes: Floats2D, errors: Floats2D, logs: Floats, means: Floats, covariances: Floats,
    matrix: Floats2D,
) -> None:  # fmt: skip
    """Integrate out the missing numbers in one class. `slopes` is [number, its effect on each of the `errors`]."""
    pulls = matrix[len(matrix) - 1]
    for pattern in range(len(gaps.bounds) - 1):
        row = gaps.rows[gaps.bounds[pattern]]
        lacking = gaps.lacking[gaps.starts[row] : gaps.starts[row + 1]]
        size = len(lacking)
        for one in short_range(0, size):
            for other in short_range(0, one + 1):
                total = 0.0
                for at in short_range(0, len(errors)):
                    total += slopes[lacking[one], at] * slopes[lacking[other], at] * cells.is_free[at, row]
                matrix[one, other] = matrix[other, one] = total
        constant = size * LOG_ROOT_TWO_PI - 0.5 * _eliminate(matrix, size, size, 0.0, True)
        for one in short_range(0, size):
            for other in short_range(0, size):
                covariances[gaps.squares[pattern] + one * size + other] = matrix[one, other]
        for place in short_range(gaps.bounds[pattern], gaps.bounds[pattern + 1]):
            row, log = np.uint64(gaps.rows[place]), constant
            for one in short_range(0, size):
                total, number = 0.0, np.uint64(lacking[one])
                for at in short_range(0, len(errors)):
                    total += slopes[number, np.uint64(at)] * errors[np.uint64(at), row]
                pulls[one] = total
            for one in short_range(0, size):
                total = 0.0
                for other in short_range(0, size):
                    total += matrix[one, other] * pulls[other]
                means[gaps.starts[row] + one], log = -total, log + 0.5 * total * pulls[one]
            logs[row] += log


@kernel
def weigh(
    cells: Cells, gaps: Gaps, priors: Floats, log_tables: Floats2D, residuals: Floats3D, deviations: Floats2D,
    shares: Floats2D, log_z: Floats, means: Floats2D, covariances: Floats2D, errors: Floats2D, slopes: Floats2D,
    matrix: Floats2D,
) -> None:  # fmt: skip
    """Each row's `log_z` and classes' `shares`, and by class the Gaussian of its gaps. The last three are room."""
    design, count, first = cells.design, len(log_z), len(cells.design) - len(errors)
    for group in range(len(priors)):
        logs, prior = shares[group], math.log(priors[group])
        for row in range(count):
            logs[row] = prior
        for table in range(len(cells.entries)):
            for row in range(count):
                logs[row] += log_tables[group, np.uint64(cells.entries[table, row])]
        for number in range(len(errors)):
            own, scale, is_free = errors[number], 1 / deviations[group, number], cells.is_free[number]
            constant = math.log(scale) - LOG_ROOT_TWO_PI
            for row in range(count):
                own[row] = 0.0
            for column in range(len(design)):
                weight, values = residuals[group, column, number] * scale, design[column]
                if column >= first:
                    slopes[column - first, number] = weight
                for row in range(count if weight else 0):
                    own[row] += weight * values[row]
            for row in range(count):
                own[row] = error = own[row] if is_free[row] else 0.0
                logs[row] += constant - 0.5 * error * error if is_free[row] else 0.0
        _weigh_gaps(cells, gaps, slopes, errors, logs, means[group], covariances[group], matrix)
    for row in range(count):
        top, total = shares[0, row], 0.0
        for group in short_range(1, len(priors)):
            top = max(top, shares[group, row])
        for group in short_range(0, len(priors)):
            shares[group, row] = share = math.exp(max(shares[group, row] - top, _LEAST_LOG_SHARE))
            total += share
        log_z[row] = top + math.log(total)
        for group in short_range(0, len(priors)):
            shares[group, row] /= total


@vector_helper
def _add_products(
    cells: Cells, gaps: Gaps, heap: int, shares: Floats, means: Floats, pairs: Integers2D, products: Floats2D,
    tile: Floats2D,
) -> None:  # fmt: skip
    """Those of the design, with one class's means in its gaps. The rows that matter are taken a `tile` at a time."""
    design, first, held = cells.design, len(cells.design) - len(cells.is_free), np.uint64(0)
    for row in range(len(shares)):
        if shares[row] > _LEAST_SHARE_ADDED and (heap < 0 or cells.is_free[heap, row]):
            root = math.sqrt(shares[row] * cells.weights[row])
            for column in short_range(0, len(design)):
                tile[np.uint64(column), held] = root * design[np.uint64(column), row]
            for at in short_range(gaps.starts[row], gaps.starts[row + 1]):
                tile[first + gaps.lacking[at], held] = root * means[at]
            held += np.uint64(1)
        if held == tile.shape[1] or row == len(shares) - 1:
            for at in range(len(pairs)):
                one, other = np.uint64(pairs[at, 0]), np.uint64(pairs[at, 1])
                products[one, other] += _dot(tile[one], tile[other], held)
                products[other, one] = products[one, other]
            held = np.uint64(0)


@kernel
def add_up(
    cells: Cells, gaps: Gaps, heaps: Integers, pairs: Integers2D, shares: Floats2D, means: Floats2D,
    covariances: Floats2D, counts: Floats2D, products: Floats4D, tile: Floats2D,
) -> None:  # fmt: skip
    """By class, the tables' `counts`, and the `products` of some `pairs` over the rows off each heap; -1 is none."""
    first = len(cells.design) - len(cells.is_free)
    for group in range(len(shares)):
        own = shares[group]
        for table in range(len(cells.entries)):
            for row in range(len(own)):
                counts[group, np.uint64(cells.entries[table, row])] += own[row] * cells.weights[row]
        for at in range(len(heaps)):
            into, heap = products[at, group], heaps[at]
            _add_products(cells, gaps, heap, own, means[group], pairs, into, tile)
            for pattern in range(len(gaps.bounds) - 1):
                weight, row = 0.0, 0
                for place in short_range(gaps.bounds[pattern], gaps.bounds[pattern + 1]):
                    row = gaps.rows[place]
                    weight += own[row] * cells.weights[row]
                start, end, cell = gaps.starts[row], gaps.starts[row + 1], gaps.squares[pattern]
                for one in short_range(start, end if heap < 0 or cells.is_free[heap, row] else start):
                    for other in short_range(start, end):
                        into[first + gaps.lacking[one], first + gaps.lacking[other]] += (
                            weight * covariances[group, cell]
                        )
                        cell += 1


@helper
def _copy(source: Floats2D, size: int, into: Floats2D) -> None:
    for row in short_range(0, size):
        for column in short_range(0, size):
            into[np.uint64(row), np.uint64(column)] = source[np.uint64(row), np.uint64(column)]


@helper
def _shared_slopes(scatter: Floats2D, size: int, count: float, matrix: Floats2D, slopes: Floats) -> float:
    """A ridge regression of column `size`, as strong as its evidence asks (3.86). Returns its gamma (3.91)."""
    least, best, ridge = math.inf, _LEAST_RIDGE, _LEAST_RIDGE
    for _ in short_range(0, _RIDGES if size else 0):
        _copy(scatter, size + 1, matrix)
        cost = _eliminate(matrix, size, size + 1, ridge, False) - size * math.log(ridge)
        cost += max(count - 1, 1.0) * math.log(max(matrix[size, size], 1e-12))
        least, best, ridge = min(cost, least), ridge if cost < least else best, ridge * _RIDGE_STEP
    _copy(scatter, size + 1, matrix)
    _eliminate(matrix, size, size + 1, best, True)
    gamma = 0.0
    for at in short_range(0, size):
        slopes[at], gamma = matrix[at, size], gamma + 1 - best * matrix[at, at]
    return gamma


@helper
def _scatters(products: Floats3D, columns: Integers, scatters: Floats3D) -> float:
    """Of some columns about their means: in each class, and after those the sum. Returns the count of rows."""
    total, whole = 0.0, scatters[len(products)]
    for group in range(len(products)):
        own, count = products[group], max(products[group, 0, 0], 1e-300)
        total += own[0, 0]
        for one in short_range(0, len(columns)):
            for other in short_range(0, len(columns)):
                scatter = own[columns[one], columns[other]] - own[columns[one], 0] * (own[columns[other], 0] / count)
                scatters[group, one, other], whole[one, other] = (
                    scatter,
                    scatter + (whole[one, other] if group else 0.0),
                )
    return max(total, 1e-300)


@kernel
def regress(
    all_products: Floats4D, chosen: Integers, starts: Integers, families: Integers, least_variances: Floats,
    residuals: Floats3D, deviations: Floats2D, scatters: Floats3D, notes: Floats2D,
) -> None:  # fmt: skip
    """Fill in `residuals`, which are zero, and a new row's `deviations` about its means. The last two are room.

    Each number has its `chosen` products, and the columns between two `starts` of the `families`, with its own last.
    """
    classes = len(residuals)
    matrix, shared, squares, spent = scatters[classes + 1], notes[0], notes[1], notes[2]
    for number in range(len(chosen)):
        products, columns = all_products[chosen[number]], families[starts[number] : starts[number + 1]]
        size, total = len(columns) - 1, _scatters(products, columns, scatters)
        gamma, ample, all_squares, whole = _shared_slopes(scatters[classes], size, total, matrix, shared), 0.0, 0.0, 0.0
        for group in range(classes):
            count, scatter, signed = products[group, 0, 0], scatters[group], residuals[group, :, number]
            used = 0.0
            if classes > 1:
                _copy(scatter, size + 1, matrix)
                for at in short_range(0, size):
                    matrix[at, size] += _SLOPE_ROWS * shared[at]
                _eliminate(matrix, size, size + 1, _SLOPE_ROWS, True)
            for at in short_range(0, size):
                signed[columns[at]] = -(matrix[at, size] if classes > 1 else shared[at])
                used += 1 - _SLOPE_ROWS * matrix[at, at] if classes > 1 else 0.0
            signed[columns[size]], square, offset = 1.0, 0.0, 0.0
            for one in short_range(0, size + 1):
                offset += signed[columns[one]] * products[group, columns[one], 0] / max(count, 1e-300)
                for other in short_range(0, size + 1):
                    square += signed[columns[one]] * scatter[one, other] * signed[columns[other]]
            signed[0], squares[group], spent[group] = offset, max(square, 0.0), 1 + max(gamma * count / total, used)
            ample, all_squares = ample + max(count - spent[group], 0.0), all_squares + squares[group]
            whole += count * offset / total
        pooled = all_squares / ample if ample >= 1 else 1.0
        for group in range(classes):
            count, offset = products[group, 0, 0], residuals[group, 0, number]
            spare = max(count - spent[group], 0.0) + _VARIANCE_ROWS
            variance = (squares[group] + _VARIANCE_ROWS * pooled) / spare
            # A new row also meets the error of the weights (3.59), and that of the variance, as Student's t does.
            variance *= 1 + spent[group] / (count + spent[group] if classes > 1 else spare)
            variance *= 1 + _TAIL_ROWS / (ample + 1)
            deviations[group, number] = math.sqrt(max(variance, least_variances[number]))
            residuals[group, 0, number] = -(offset + (whole - offset) * _BIAS_ROWS / (count + _BIAS_ROWS))
