"""Whether a distribution is a product over a graph's families (8.5) or cliques (8.39).

For a positive table the Hammersley-Clifford theorem gives the potentials outright. With zeros, being Markov
is not enough. Two things must hold instead: every configuration whose parts all occur must itself occur, and
ln p must be a sum of clique terms on the configurations that do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import networkx as nx
import numpy as np

from ..errors import TooLargeError
from ..graphs.cliques import bounded, maximal_cliques
from ..model.table_algebra import ScopedTable, conditional, interactions, log_product
from ..runtime import notebook
from ..runtime.arrays import Floats
from .joint import Assignment, Independence, Joint
from .properties import global_property, local_property

# The test of additivity solves for every entry of every clique's table at once.
MOST_UNKNOWNS = 4000
MOST_EQUATION_TERMS = 30_000_000


@dataclass(frozen=True, repr=False)
class Factorization:
    """True if the distribution `factorizes`: it is then the product of `potentials`, over exp(log_z).

    If not, `witness` is a configuration at which no product can be right, and `reason` says why. `markov` is
    the global Markov property, and `counterexample` the independence that fails, if one does.
    """

    factorizes: bool
    markov: bool
    reason: str
    witness: Assignment | None = None
    counterexample: Independence | None = None
    log_z: float | None = None
    make_potentials: Callable[[], list[Any]] | None = None

    @cached_property
    def potentials(self) -> list[Any] | None:
        """pgmpy factors: the conditionals for a DAG, else one for each clique. None if it does not factorise."""
        return None if self.make_potentials is None else self.make_potentials()

    def __bool__(self) -> bool:
        return self.factorizes

    def __repr__(self) -> str:
        verdict = (
            "Factorises"
            if self.factorizes
            else "Markov, but does not factorise"
            if self.markov
            else "Not Markov, and does not factorise"
        )
        return f"{verdict}: {self.reason}"

    _repr_html_ = notebook.words


def check_factorization(
    joint: Joint, graph: Any, export: Callable[[Sequence[ScopedTable]], list[Any]]
) -> Factorization:
    """`export` turns tables of logarithms into the caller's kind of potentials."""

    def success(tables: Sequence[ScopedTable], reason: str, log_z: float = 0.0) -> Factorization:
        return Factorization(True, True, reason, log_z=log_z, make_potentials=lambda: export(tables))

    def failure(place: Any, reason: str) -> Factorization:
        witness, markov = joint.assignment(place), global_property(joint, graph)
        states = ", ".join(f"{name}={state}" for name, state in witness.items())
        return Factorization(
            False,
            markov.holds,
            reason.format(states) + ("" if markov else f" {markov.reason}"),
            witness,
            markov.witness,
        )

    support = joint.logs > -np.inf
    if graph.is_directed():
        tables = [_conditional(joint, joint.axes([*graph.pred[node], node])) for node in graph]
        if local_property(joint, graph):
            return success(tables, "it is the product of its own conditionals (8.5).")
        return failure(_worst(joint, tables)[0], "the product of its conditionals is wrong at {}.")
    if support.all():
        tables, constant = _canonical(joint, graph)
        place, error = _worst(joint, [*tables, ([], np.array(constant))])
        if error <= joint.fit_tolerance * 2**joint.logs.ndim and global_property(joint, graph):
            joint.require_resolution(joint.logs)
            return success(
                tables, "it is positive, and the product of its canonical potentials (Hammersley-Clifford).", -constant
            )
        return failure(place, "its canonical potentials on the cliques give the wrong value at {}.")

    cliques = [sorted(joint.axes(clique)) for clique in maximal_cliques(graph)]
    occurs = [joint.marginal(clique) > -np.inf for clique in cliques]
    if (missing := reduce(np.logical_and, occurs, ~support)).any():
        place = np.unravel_index(missing.argmax(), missing.shape)
        return failure(
            place, "{} has probability zero, yet each clique's part of it occurs, so no potential can be zero there."
        )
    tables = _fit_on_support(joint, cliques, occurs)
    place, error = _worst(joint, tables)
    if error <= joint.fit_tolerance:
        joint.require_resolution(joint.logs)
        return success(tables, "its zeros follow from the cliques, and ln p is a sum of clique terms on the rest.")
    return failure(
        place, "ln p is not a sum of clique terms on its support; the closest such sum is furthest off at {}."
    )


def _worst(joint: Joint, tables: Sequence[ScopedTable]) -> tuple[Any, float]:
    """Where a product's logarithm is furthest from ln p, and by how much."""
    product = log_product(tables, range(joint.logs.ndim), joint.logs.shape)
    gaps = np.abs(np.subtract(product, joint.logs, out=np.zeros(product.shape), where=product != joint.logs))
    return np.unravel_index(gaps.argmax(), gaps.shape), float(gaps.max())


def _conditional(joint: Joint, family: tuple[int, ...]) -> ScopedTable:
    marginal = np.moveaxis(joint.marginal(family), family, range(len(family)))
    with np.errstate(divide="ignore"):
        return family, np.log(conditional(marginal.reshape(marginal.shape[: len(family)]))[0])


def _canonical(joint: Joint, graph: Any) -> tuple[list[ScopedTable], float]:
    """A term for each clique, maximal or not, which is zero if any of its variables is in its first state."""
    tables: list[ScopedTable] = []
    for clique in (sorted(joint.axes(names)) for names in bounded(nx.enumerate_all_cliques(graph))):
        terms = interactions(joint.logs[tuple(slice(None) if axis in clique else 0 for axis in range(joint.logs.ndim))])
        tables.append((clique, np.pad(terms[(slice(1, None),) * len(clique)], (1, 0))))
    return tables, float(joint.logs.flat[0])


def _fit_on_support(joint: Joint, cliques: list[list[int]], occurs: list[Floats]) -> list[ScopedTable]:
    """The least-squares clique terms for ln p on the support, and zeros for the parts that never occur."""
    from scipy.sparse import csr_array

    places, shapes = (
        np.nonzero(joint.logs > -np.inf),
        [[joint.logs.shape[axis] for axis in clique] for clique in cliques],
    )
    starts = np.cumsum([0, *(int(each.sum()) for each in occurs)])
    if starts[-1] > MOST_UNKNOWNS or len(places[0]) * len(cliques) > MOST_EQUATION_TERMS:
        raise TooLargeError(
            f"For a table with zeros, the limits are {MOST_UNKNOWNS:,} non-zero clique entries and "
            f"{MOST_EQUATION_TERMS:,} configurations times cliques. This has {starts[-1]:,} and "
            f"{len(places[0]) * len(cliques):,}."
        )
    columns = np.stack(
        [
            (start + np.cumsum(each) - 1)[np.ravel_multi_index([places[axis] for axis in clique], shape)]
            for clique, shape, each, start in zip(cliques, shapes, occurs, starts, strict=False)
        ],
        axis=1,
    )
    rows = np.arange(0, columns.size + 1, len(cliques))
    design = csr_array((np.ones(columns.size), columns.ravel(), rows), (len(columns), starts[-1]))
    inverse, terms = np.linalg.pinv((design.T @ design).toarray(), 1e-11, hermitian=True), np.zeros(starts[-1])
    for _ in range(3):  # refinement wins back the digits that the normal equations lose
        terms += inverse @ (design.T @ (joint.logs[places] - design @ terms))
    tables: list[ScopedTable] = []
    for clique, shape, each, part in zip(cliques, shapes, occurs, np.split(terms, starts[1:-1]), strict=True):
        tables.append((clique, np.full(shape, -np.inf)))
        tables[-1][1][each.reshape(shape)] = part
    return tables
