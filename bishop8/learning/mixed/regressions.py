"""The E and M steps for a network in which a hidden class is a parent of every column.

The effects of a number's discrete parents add up, and each class is drawn towards what all the classes share. So the
conditionals are regressions on one *design*: a one, a dummy for each state of those parents, and the numbers' scores.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...model.variables import starts_of
from ...runtime.arrays import Flags, Floats, Integers
from ..columns.data import Rows, cell_keys
from . import kernels

_TABLE_ROWS = 4.0  # what the classes share is worth so many rows to each one's tables
_ROWS_AT_ONCE, _ROWS_IN_A_TILE = 4096, 248


class Layout:
    """`edges` is [parent, child], over the variables with these `lengths` and then the numbers.

    `heaps` has, by number, the variable whose state 1 says that it is at its heap, and the score there.
    """

    def __init__(
        self, lengths: Sequence[int], edges: Flags, heaps: dict[int, tuple[int, float]], least: Floats
    ) -> None:
        self.lengths, self.edges, self.heaps, self.least_variances = list(lengths), edges, heaps, least
        split = len(lengths)
        self.switches = np.flatnonzero(edges[:split, split:].any(axis=1)).tolist()
        self.owners = np.array(
            [-1, *(at for at in self.switches for _ in range(lengths[at])), *range(split, len(edges))]
        )  # the variable behind each column of the design
        self.first = len(self.owners) - len(least)
        # Each number's columns of the design, with its own last; and which `Sums.products` it uses.
        is_used = edges[self.owners[1:], split:].T
        own = [[*(1 + np.flatnonzero(each)).tolist(), at] for at, each in enumerate(is_used, self.first)]
        self.families, self.widest = np.concatenate(own), max(map(len, own))
        self.family_starts = starts_of(np.array(list(map(len, own))))
        self.products, self.off_heaps = np.zeros(len(own), np.int64), np.array([-1, *heaps])
        self.products[list(heaps)] = 1 + np.arange(len(heaps))
        members = np.zeros((len(own), len(self.owners)))
        members[:, 0] = members[np.arange(len(own)).repeat(np.diff(self.family_starts)), self.families] = 1
        self.pairs = np.argwhere(np.triu(members.T @ members)).copy()  # of columns, whose products the M step reads
        self.scopes = [[*np.flatnonzero(edges[:split, child]).tolist(), child] for child in range(split)]
        self.shapes = [[lengths[at] for at in scope] for scope in self.scopes]
        self.starts = np.cumsum([0, *map(math.prod, self.shapes)])

    @cached_property
    def all_pairs(self) -> Integers:
        return np.column_stack(np.triu_indices(len(self.owners)))

    def tables_in(self, cells: Floats) -> list[Floats]:
        """From [class, cell], where the tables lie end to end."""
        runs = zip(self.starts.tolist(), self.starts[1:].tolist(), self.shapes, strict=False)
        return [cells[:, start:end].reshape(-1, *shape) for start, end, shape in runs]


class Numbers(NamedTuple):
    """All by class. A design times `residuals`, [class, design, number], is each number less its mean."""

    shares: Floats
    tables: list[Floats]
    residuals: Floats
    deviations: Floats


class Sums(NamedTuple):
    """By class. `products` has those of the design over all rows, and then over the rows off each heap."""

    counts: Floats
    products: Floats
    log_likelihood: float = 0.0


def entries_of(layout: Layout, codes: Integers) -> Integers:
    """The cell that each row uses, as [table, row]."""
    cells = [cell_keys(codes, *each) for each in zip(layout.scopes, layout.shapes, strict=True)]
    return np.array(cells, np.int64).reshape(-1, codes.shape[1]) + layout.starts[:-1, None]


def _gaps(lacks: Flags, is_free: Flags) -> kernels.Gaps:
    rows = (counts := lacks.sum(axis=0)).nonzero()[0]
    bits = np.packbits(np.concatenate([lacks, is_free]).take(rows, axis=1), axis=0)
    order, is_bound = np.lexsort(bits), np.ones(len(rows) + 1, bool)
    rows, bits = rows[order], bits.take(order, axis=1)
    is_bound[1:-1] = (bits[:, 1:] != bits[:, :-1]).any(axis=0)
    bounds, lacking = is_bound.nonzero()[0], lacks.T.ravel().nonzero()[0] % len(lacks)
    return kernels.Gaps(starts_of(counts), lacking, rows, bounds, starts_of(counts[rows[bounds[:-1]]] ** 2))


class Part:
    """Some rows whose states are all known, ready for any `Numbers`."""

    def __init__(self, layout: Layout, rows: Rows) -> None:
        assert rows.numbers is not None
        assert rows.weights is not None
        self.layout, self.weights, codes, scores = layout, rows.weights, rows.codes, rows.numbers.copy()
        self.is_free = np.ones(scores.shape, bool)
        for number, (switch, score) in layout.heaps.items():
            self.is_free[number] = codes[switch] == 0
            scores[number, codes[switch] == 1] = score
        self.design = design = np.empty((len(layout.owners), len(self.weights)))
        lacks = np.isnan(scores)
        dummies = (np.arange(layout.lengths[at])[:, None] == codes[at] for at in layout.switches)
        design[0] = 1
        np.concatenate([*dummies, np.where(lacks, 0, scores)], out=design[1:])
        weights = np.ascontiguousarray(self.weights, np.float64)
        self.cells = kernels.Cells(design, entries_of(layout, codes), self.is_free, weights)
        self.gaps = _gaps(lacks, self.is_free)

    @cached_property
    def places(self) -> Integers:
        """Of the gaps, in the flattened design."""
        count, starts = len(self.weights), self.gaps.starts
        return (self.layout.first + self.gaps.lacking) * count + np.arange(count).repeat(starts[1:] - starts[:-1])


def parts_of(layout: Layout, rows: Rows) -> Iterator[Part]:
    for start in range(0, rows.codes.shape[1], _ROWS_AT_ONCE):
        yield Part(layout, rows.where(slice(start, start + _ROWS_AT_ONCE)))


class Posterior:
    """For each row of a part: `log_z`, the classes' `shares`, and by class the Gaussian of its missing numbers."""

    def __init__(self, numbers: Numbers, part: Part) -> None:
        self.part, (classes, size), count, gaps = part, numbers.deviations.shape, len(part.weights), part.gaps
        self.shares, self.log_z = np.empty((classes, count)), np.empty(count)
        self.means, self.covariances = np.empty((classes, len(gaps.lacking))), np.empty((classes, gaps.squares[-1]))
        tables = [each.reshape(classes, -1) for each in numbers.tables]
        kernels.weigh(
            part.cells, gaps, numbers.shares, np.log(np.hstack(tables)) if tables else self.shares[:0],
            numbers.residuals, numbers.deviations, self.shares, self.log_z, self.means, self.covariances,
            np.empty((size, count)), np.empty((size, size)), np.empty((size + 1, size)),
        )  # fmt: skip

    def filled(self, group: int) -> Floats:
        """The design, with that class's mean in each gap."""
        design = self.part.design.copy()
        design.put(self.part.places, self.means[group])
        return design

    def sums(self, has_all_pairs: bool = False) -> Sums:
        """Otherwise only the products of the layout's `pairs` hold."""
        part, layout, classes, size = self.part, self.part.layout, len(self.shares), len(self.part.design)
        counts, products = (
            np.zeros((classes, layout.starts[-1])),
            np.zeros((len(layout.off_heaps), classes, size, size)),
        )
        kernels.add_up(
            part.cells, part.gaps, layout.off_heaps, layout.all_pairs if has_all_pairs else layout.pairs, self.shares,
            self.means, self.covariances, counts, products, np.empty((size, _ROWS_IN_A_TILE)),
        )  # fmt: skip
        return Sums(counts, products, float(self.log_z @ part.weights))


def added(parts: Sequence[Sums]) -> Sums:
    return parts[0] if len(parts) == 1 else Sums(*(sum(field[1:], field[0]) for field in zip(*parts, strict=True)))


def expected(numbers: Numbers, parts: Sequence[Part]) -> Sums:
    return added([Posterior(numbers, part).sums() for part in parts])


def _table(counts: Floats) -> Floats:
    """Each class's rows lean towards those of all the classes, and those towards the variable's own shares."""
    shared = counts.sum(axis=0)
    alone = shared.reshape(-1, shared.shape[-1]).sum(axis=0) + 0.5
    shared = shared + 2 * alone / alone.sum()
    own = counts + _TABLE_ROWS * shared / shared.sum(axis=-1, keepdims=True) if len(counts) > 1 else shared[None]
    return own / own.sum(axis=-1, keepdims=True)


class Regressions:
    """The M step, in the form that the one EM loop takes."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def start(self) -> Numbers:
        """One class, in which nothing depends on anything."""
        count, size = len(self.layout.products), len(self.layout.owners)
        tables = [np.full((1, *shape), 1 / shape[-1]) for shape in self.layout.shapes]
        return Numbers(np.ones(1), tables, np.eye(size, count, -self.layout.first)[None], np.ones((1, count)))

    def log_prior(self, numbers: Numbers, prior: None) -> float:
        """There is one start, so nothing is compared."""
        return 0.0

    def maximised(self, before: Numbers, found: Sums, *_: object) -> tuple[Numbers, bool]:
        """A class that has all but emptied is dropped. The iterations are counted, so no change is measured."""
        layout, counts, products, sizes = self.layout, found.counts, found.products, found.products[0, :, 0, 0]
        if min(listed := sizes.tolist()) < 2:
            kept = sizes >= min(2, max(listed))
            counts, products, sizes = counts[kept], products.compress(kept, axis=1), sizes[kept]
        classes, count, widest = len(sizes), len(layout.products), layout.widest
        residuals, deviations = np.zeros((classes, len(layout.owners), count)), np.empty((classes, count))
        kernels.regress(
            products, layout.products, layout.family_starts, layout.families, layout.least_variances, residuals,
            deviations, np.empty((classes + 2, widest, widest)), np.empty((3, max(classes, widest))),
        )  # fmt: skip
        return Numbers(sizes / sizes.sum(), list(map(_table, layout.tables_in(counts))), residuals, deviations), False
