"""Learning the graph itself (8.4.8)."""

from collections.abc import Iterable
from typing import Any, Literal

from ..errors import EvidenceError, ModelError, TooLargeError
from ..interop.learned import LearnedDAG, LearnedGaussianNetwork, StructurePosterior
from ..learning.columns.data import Data, Missing
from ..learning.columns.judging import NotStatesError
from ..learning.parameters.fitting import Request, fit_model
from ..learning.parameters.templates import gaussian_template
from ..learning.structure import posterior, sampler, search
from ..learning.structure.constraints import Constraints, sample_sizes
from ..learning.structure.evidence import SetTerms
from ..learning.structure.gaussian_evidence import GaussianTerms, gaussian_terms
from ..learning.structure.mixed_evidence import MixedTerms, mixed_terms
from ..learning.structure.structural_em import best_edges
from ..model.base import as_pgmpy
from ..model.checks import generator, whole_number
from ..tabular.columns import checked_table

Score = Literal["bdeu", "bge"] | None


def _rows_to_search(
    table: Any, score: Any, size: float, missing: str, weights: Any
) -> Data | GaussianTerms | MixedTerms:
    """By default, a table that has some states is mixed only if its other columns cannot be states too."""
    if score == "mixed":
        if not (mixed := mixed_terms(table, size, missing, weights)):
            raise EvidenceError("The mixed score needs a pandas DataFrame in which some column is a measurement.")
        return mixed
    if gaussian := gaussian_terms(table, score, size, missing, weights):
        return gaussian
    try:
        return Data(table, weights=weights) if missing == "em" else Data.complete(table, missing, None, weights)
    except NotStatesError:
        if score or not (mixed := mixed_terms(table, size, missing, weights)):
            raise
        return mixed


def learn_structure(
    table: Any, equivalent_sample_size: float | None = None, max_parents: int | None = None,
    forbidden: Iterable[Any] = (), required: Iterable[Any] = (), *, missing: Missing | Literal["em"] = "refuse",
    restarts: int | None = None, seed: Any = 0, weights: Any = None, score: Score | Literal["mixed"] = None,
    edge_prior: Any = None,
) -> LearnedDAG | LearnedGaussianNetwork:  # fmt: skip
    """A pgmpy DAG with a high posterior probability, by a search over orders of the variables. It may not be the best.

    The DAG has its evidence as `score`, and in `reversible_edges` those that fit as well the other way round. No arrow
    is a claim about causes.

    Parameters
    ----------
    table
        A row for each case.
    equivalent_sample_size
        That of the BDeu evidence. It is 1 by default, except that the default `edge_prior` chooses the graph with 4.
    max_parents
        The most that a variable may have.
    forbidden, required
        Edges, as lists of (parent, child).
    missing
        What to do with rows that have gaps: "refuse" them, "drop" them, or keep them by structural "em".
    restarts, seed
        How often the search disturbs one neighbourhood at random and climbs again, and the seed for that. By default it
        is a few times for each variable.
    weights
        A column's name or an array. A row of weight 3 counts as three.
    score
        By default it suits the columns. "bdeu" is for states. "bge" is for measurements, and gives a fitted
        linear-Gaussian network. "mixed" is for both: the DAG marks the measurements, and `fit` keeps them as numbers.
    edge_prior
        What each edge multiplies a DAG's prior by: a number, {(parent, child): weight} or a DataFrame. The default, 1 /
        (variables - 1), favours few edges. With 1 the search is for the evidence alone.

    Examples
    --------
    >>> import bishop8 as b8
    >>> dag = learn_structure(b8.sample(b8.book.driver_report(), 20_000, seed=0))
    >>> sorted(dag.edges), dag.reversible_edges
    ([('B', 'G'), ('F', 'G'), ('G', 'D')], [])
    """
    if missing not in ("refuse", "drop", "em"):
        raise ModelError(f"missing is 'refuse', 'drop' or 'em', not {missing!r}.")
    restarts, rng = None if restarts is None else whole_number(restarts, "restarts", 0), generator(seed)
    table, limits = checked_table(table), (max_parents, forbidden, required, edge_prior)
    size, search_size = sample_sizes(equivalent_sample_size, edge_prior)
    source = _rows_to_search(table, score, size, missing, weights)
    if isinstance(source, MixedTerms):
        edges = search.search(source, source.constraints(*limits), restarts, rng)
        return LearnedDAG.of(source, edges, search.evidence(source, edges))
    search.check_size(len(source.variables))
    constraints = Constraints(source.variables, *limits)
    if isinstance(source, Data):
        edges, terms = best_edges(source, constraints, search_size, restarts, rng)
        return LearnedDAG.of(source, edges, search.evidence(terms.with_sample_size(size), edges))
    edges = search.search(source.with_residual_scales() if edge_prior is None else source, constraints, restarts, rng)
    network = LearnedGaussianNetwork.of(source, edges, search.evidence(source, edges))
    fitted = fit_model(network, gaussian_template(network), table, Request(weights=weights), "drop", is_strict=False)
    network.cpds = as_pgmpy(fitted).cpds
    return network


def structure_posterior(
    table: Any, equivalent_sample_size: float = 1, max_parents: int | None = None, forbidden: Iterable[Any] = (),
    required: Iterable[Any] = (), *, missing: Missing = "refuse", edge_prior: Any = 1.0, weights: Any = None,
    score: Score = None, exact: bool | None = None, chains: int = 4, sweeps: int = 500, seed: Any = 0,
) -> StructurePosterior:  # fmt: skip
    """The posterior over DAGs, under the evidence of `learn_structure` and a uniform prior over DAGs.

    It is exact on up to 20 variables. Past the exact limit, or with `exact=False`, it is sampled by Markov chain Monte
    Carlo: `chains` chains each draw `sweeps` DAGs, and the result says how far they agree. `exact=True` never samples.

    With `edge_prior`, a DAG's prior is in proportion to the product of its edges' weights: one number for all,
    {(parent, child): weight}, or a DataFrame like `edge_probabilities`.

    >>> import bishop8 as b8
    >>> found = structure_posterior(b8.sample(b8.book.fuel_gauge(), 20_000, seed=0))
    >>> round(float(found.edge_probabilities.loc["B", "G"]), 1)
    0.9
    """
    chains, sweeps = whole_number(chains, "chains", 2), whole_number(sweeps, "sweeps", 1)
    gaussian = gaussian_terms(table := checked_table(table), score, equivalent_sample_size, missing, weights)
    data = gaussian or Data.complete(table, missing, None, weights)
    sampler.check_size(count := len(data.variables))
    constraints = Constraints(data.variables, max_parents, forbidden, required, edge_prior)
    try:
        posterior.check_size(count, constraints.max_parents, 1 if gaussian else data.row_count)
    except TooLargeError:
        if exact:
            raise
        exact = False
    terms = SetTerms(data, equivalent_sample_size) if isinstance(data, Data) else data
    found = (
        posterior.DagPosterior(terms, constraints, constraints.log_weights)
        if exact or exact is None
        else sampler.SampledPosterior(terms, constraints, constraints.log_weights, chains, sweeps, generator(seed))
    )
    return StructurePosterior(data, found, equivalent_sample_size)
