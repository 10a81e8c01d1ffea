"""The chapter's Markov random fields and factor graphs."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...errors import ModelError
from ...model.checks import whole_number
from ...model.factor_graph import FactorGraph
from .building import links_in, numbered, own_model, pgmpy_model, seeded_field


@pgmpy_model
def figure_8_27() -> FactorGraph:
    """An undirected graph in which the nodes c separate the nodes a from the nodes b.

    >>> import bishop8 as b8
    >>> b8.separation(figure_8_27(), "a1", ["b1", "b2"], given=["c1", "c2"])
    a1 and {b1, b2} are separated given {c1, c2}.
    """
    return seeded_field(links_in("a1-a2 a1-a3 a2-a3 a2-c1 a3-c2 c1-c2 c1-b1 c2-b1 c2-b2 b1-b2"))


@pgmpy_model
def figure_8_29() -> FactorGraph:
    """Four nodes with two maximal cliques.

    >>> import bishop8 as b8
    >>> b8.maximal_cliques(figure_8_29())
    [('x1', 'x2', 'x3'), ('x2', 'x3', 'x4')]
    """
    return seeded_field(links_in("x1-x2-x3 x2-x3-x4"))


@own_model
def figure_8_31(rows: int = 3, columns: int = 3, beta: float = 1.0, eta: float = 2.1, h: float = 0.0) -> FactorGraph:
    """The `FactorGraph` of (8.43): clean pixels (row, column) and noisy ones ("y", (row, column)), each -1 or +1.

    Observing the noisy ones leaves `image_model`. Summed out, they show the noise that `eta` stands for:

    >>> import bishop8 as b8
    >>> round(float(b8.infer(figure_8_31(), {(1, 1): 1})["y", (1, 1)][-1]), 4)
    0.0148
    """
    from ...api.denoising import image_model

    shape = whole_number(rows, "rows", 1), whole_number(columns, "columns", 1)
    graph = image_model(np.ones(shape), beta, 0.0, h)
    for pixel in graph.variables:
        graph.add_variable(("y", pixel), [-1, 1])
        graph.add_factor([pixel, ("y", pixel)], [[eta, -eta], [-eta, eta]], log=True)
    return graph


@pgmpy_model
def figure_8_36() -> FactorGraph:
    """The undirected cycle A - C - B - D, which has no directed perfect map.

    >>> import bishop8 as b8
    >>> b8.perfect_map(figure_8_36(), directed=True) is None
    True
    """
    return seeded_field(links_in("A-C C-B B-D D-A"))


@pgmpy_model
def undirected_chain(length: int = 5, states: int = 2) -> FactorGraph:
    """The chain x1 - x2 - ... (8.49).

    >>> import bishop8 as b8
    >>> b8.formula(undirected_chain(4))
    '(1/Z) f(x1,x2) f(x2,x3) f(x3,x4)'
    """
    return seeded_field(pairwise(numbered("x", length, least=2)), states)


@own_model
def figure_8_40() -> FactorGraph:
    """The `FactorGraph` of (8.60). It is ours, since pgmpy's factors have no names.

    >>> import bishop8 as b8
    >>> b8.formula(figure_8_40())
    '(1/Z) fa(x1,x2) fb(x1,x2) fc(x2,x3) fd(x3)'
    """
    graph = FactorGraph()
    factors = seeded_field(links_in("x1-x2 x1-x2 x2-x3 x3")).factors
    for name, factor in zip(["fa", "fb", "fc", "fd"], factors, strict=True):
        graph.add_factor(list(factor.scope), factor.table, name)
    return graph


@own_model
def figure_8_51() -> FactorGraph:
    """The `FactorGraph` of (8.73), with small whole numbers for fa, fb and fc.

    >>> import bishop8 as b8
    >>> b8.sum_product(figure_8_51(), root="x3", trace=True).trace.message("fb", "x3")
    <Message 6: fb -> x3 (8.66) (36, 48)>
    """
    graph = FactorGraph()
    graph.add_factor(["x1", "x2"], [[3, 1], [1, 2]], name="fa")
    graph.add_factor(["x2", "x3"], [[2, 1], [1, 3]], name="fb")
    graph.add_factor(["x2", "x4"], [[1, 2], [3, 1]], name="fc")
    return graph


@pgmpy_model
def four_cycle(coupling: float = 0.5, fields: Sequence[float] = (0.3, -0.2, 0.1, 0.0)) -> FactorGraph:
    """Spins x1 to x4 round a loop, with p proportional to exp(coupling * sum x_i x_j + sum fields_i x_i).

    >>> import bishop8 as b8
    >>> round(float(b8.infer(four_cycle())["x1"][1]), 3), round(float(b8.loopy_bp(four_cycle())["x1"][1]), 3)
    (0.615, 0.625)
    """
    if len(fields) != 4:
        raise ModelError(f"The cycle needs a field for each of its four spins, not {len(fields)}.")
    graph, spins, names = FactorGraph(), np.array([-1, 1]), numbered("x", 4)
    for name, field in zip(names, fields, strict=True):
        graph.add_variable(name, [-1, 1])
        graph.add_factor([name], field * spins, log=True)
    graph.add_factors(list(pairwise([*names, names[0]])), coupling * np.outer(spins, spins), log=True)
    return graph
