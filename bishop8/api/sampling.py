"""Random rows from a model, and random tables for a graph."""

from typing import Any, Literal

import pandas as pd

from ..errors import ModelError
from ..graphs.views import has_tables, look_at
from ..independence.random_tables import with_random_tables
from ..inference.gaussian.joint import Gaussian
from ..model.base import as_given, snapshot
from ..model.checks import generator, whole_number
from ..model.evidence import Evidence
from ..model.factor_graph import FactorGraph
from ..model.flat.reals import pairs_of
from ..runtime import memory
from ..tabular.frames import name_index
from .engines import Settings, engine_for
from .engines.base import Gibbs


def sample(
    model: Any, n: int, evidence: Evidence | None = None, seed: Any = None, *,
    method: Literal["exact", "gibbs"] = "exact", burn_in: int = 1000, thin: int = 1, do: Evidence | None = None,
) -> pd.DataFrame:  # fmt: skip
    """A DataFrame of rows drawn from a model, given the evidence.

    Parameters
    ----------
    model, evidence, do
        As for `infer`.
    n
        The number of rows. Those of a dynamic network are the steps of one sequence.
    seed
        An integer or a NumPy generator, to repeat the rows.
    method
        "exact" gives independent rows: ancestral (8.1.2) where possible, and otherwise through the junction tree.
        "gibbs" needs no tree, but its rows are correlated and only approach the distribution. Then `attrs["exact"]` is
        false, and `attrs["reliable"]` says whether the chains agree.
    burn_in, thin
        Each Gibbs chain drops `burn_in` sweeps, then keeps one in `thin`.

    Examples
    --------
    >>> import bishop8 as b8
    >>> rows = b8.sample(b8.book.fuel_gauge(), 10_000, {"G": 0}, seed=0)
    >>> round(float((rows["F"] == 0).mean()), 1)
    0.3
    """
    n, rng = whole_number(n, "n", 0), generator(seed)
    if method not in ("exact", "gibbs"):
        raise ModelError(f"The method is 'exact' or 'gibbs', not {method!r}.")
    gibbs = Gibbs(whole_number(burn_in, "burn_in", 0), whole_number(thin, "thin", 1))
    if not isinstance(model, Gaussian):
        engine = engine_for(snapshot(model), Settings(), do, evidence)
        frame = engine.sample(n, evidence, rng, gibbs if method == "gibbs" else None)
    elif method == "gibbs" or list(pairs_of(do)):
        raise ModelError("A joint Gaussian is sampled exactly, and has no arrows for do= to cut. Use its network.")
    else:
        memory.require(24.0 * n * len(model.labels), "The samples")
        frame = pd.DataFrame(model.draw(n, rng, evidence), columns=name_index(model.labels))
    frame.attrs.setdefault("exact", method == "exact")
    return frame


def random_model(graph: Any, states: Any = None, seed: Any = None) -> FactorGraph:
    """A random distribution that factorises over a graph. Almost surely it has no independence but the graph's.

    A DAG gets conditionals (8.5), each row uniform on the simplex. An undirected graph gets a positive potential on
    each maximal clique (8.39), and a factor graph one for each factor (8.59). `states` is a count, a list of states,
    or {node: either}; by default a model keeps its own, and other nodes are binary. Parameter nodes are left out.

    >>> import bishop8 as b8, networkx as nx
    >>> dag = nx.DiGraph([("a", "c"), ("b", "c"), ("c", "d")])
    >>> b8.check_map(random_model(dag, states=3, seed=0), dag)
    A perfect map.
    """
    found, factors = look_at(graph)
    return with_random_tables(found, factors, as_given(graph) if has_tables(graph) else None, states, generator(seed))
