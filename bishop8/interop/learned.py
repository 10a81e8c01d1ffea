"""Learned structures as pgmpy's DAGs, and the posterior over them."""

import math
from collections import Counter
from copy import deepcopy
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from pgmpy.base import DAG
from pgmpy.models import LinearGaussianBayesianNetwork

from ..errors import EvidenceError, ModelError
from ..graphs.directed import Edge, reversible_among, reversible_edges
from ..graphs.display import graph_html, links_text
from ..graphs.given import check_node_names
from ..inference.exact.queries import Queries
from ..learning.columns.data import Data
from ..learning.parameters.fitting import fit_tables
from ..learning.parameters.priors import Prior
from ..learning.parameters.templates import MEASUREMENT, STATES
from ..learning.structure.gaussian_evidence import GaussianTerms
from ..learning.structure.mixed_evidence import MixedTerms
from ..learning.structure.posterior import DagPosterior
from ..learning.structure.sampler import SampledPosterior
from ..learning.structure.structural_em import dag_for, links_in
from ..model.checks import generator, whole_number
from ..runtime import notebook
from ..runtime.arrays import Flags
from ..tabular.columns import checked_table, is_dask
from ..tabular.frames import state_index

_LARGEST_ERROR = 0.05


class _Learned(nx.DiGraph):
    """A graph chosen on `row_count` rows of a table. `score` is the ln p(table | DAG) that it had there.

    After structural EM the score is that of the table with its gaps filled, and `score_is_exact` is False.
    """

    score: float
    row_count: int
    score_is_exact = True

    @classmethod
    def of(cls, source: Data | GaussianTerms | MixedTerms, edges: Flags, score: float) -> Self:
        """From flags indexed [parent, child]."""
        dag, known = cls(), source.variables
        check_node_names(known.names)
        dag.score, dag.row_count = score, source.row_count
        dag.score_is_exact = not (isinstance(source, Data) and source.has_gaps)
        nx.DiGraph.add_nodes_from(dag, ((name, {}) for name in known.names))
        reversible = set(reversible_among(dag_for(known, edges), links := links_in(known, edges)))
        nx.DiGraph.add_edges_from(dag, ((*link, {"weight": None, "reversible": link in reversible}) for link in links))
        if isinstance(source, MixedTerms):
            nx.set_node_attributes(
                dag, {a: own for a, own in zip(known.names, known.states, strict=True) if own}, STATES
            )
            spreads = zip(source.means.tolist(), source.deviations.tolist(), strict=True)
            nx.set_node_attributes(dag, dict(zip(source.reals, spreads, strict=True)), MEASUREMENT)
        return dag

    @property
    def reversible_edges(self) -> list[Edge]:
        """The edges that point the other way in some DAG with the same independences, which fits any table as well.

        The others point one way in all such DAGs. That does not show that the parent causes the child.
        """
        return reversible_edges(self)

    def copy(self) -> Self:
        """pgmpy's own copy would be a plain graph, without the edges' attributes."""
        return deepcopy(self)

    def _repr_html_(self) -> str:
        return graph_html(self, links_text("Could point either way", self.reversible_edges, "→"))


class LearnedDAG(_Learned, DAG):
    """The pgmpy DAG that a search returns."""


class LearnedGaussianNetwork(_Learned, LinearGaussianBayesianNetwork):
    """The pgmpy network that a search on measurements returns."""


class StructurePosterior:
    """The posterior over DAGs (8.103).

    If it is `exact`, so is `edge_probabilities.loc[parent, child]`, to within `rounding_error`. `best` is a most
    probable DAG, with `best_probability`. `log_evidence` is ln p(table), averaged over the prior on the allowed DAGs.

    Otherwise these are shares of the draws of several chains, `best` is the best DAG drawn, and `log_evidence` and
    `rounding_error` are None. `standard_errors` come from the spread between the chains. `disagreement` is the most by
    which two chains differ on any edge, and `converged` says that no standard error is above 0.05.
    """

    exact: bool
    edge_probabilities: pd.DataFrame
    standard_errors: pd.DataFrame
    disagreement: float = 0.0
    converged: bool
    rounding_error: float | None = None
    best: LearnedDAG
    best_probability: float
    log_evidence: float | None = None

    def __init__(self, data: Data | GaussianTerms, found: DagPosterior | SampledPosterior, sample_size: float) -> None:
        self._data, self._found, self._prior = data, found, Prior(data.variables, sample_size)
        axes = state_index(data.variables.names, "parent"), state_index(data.variables.names, "child")
        self.exact, errors = isinstance(found, DagPosterior), 0 * found.edge_probabilities
        if isinstance(found, DagPosterior):
            self.log_evidence, self.rounding_error = found.log_total - found.log_prior_total, found.rounding_error
        else:
            errors = found.by_chain.std(axis=0, ddof=1) / math.sqrt(len(found.by_chain))
            self.disagreement = float(np.ptp(found.by_chain, axis=0).max())
        self.edge_probabilities = pd.DataFrame(found.edge_probabilities, *axes)
        self.standard_errors, self.converged = pd.DataFrame(errors, *axes), bool(errors.max() <= _LARGEST_ERROR)
        edges, self.best_probability = found.best()
        self.best = self._dag(edges)

    def _dag(self, edges: Flags) -> LearnedDAG:
        return LearnedDAG.of(self._data, edges, self._found.score(edges))

    def __repr__(self) -> str:
        quality = f"p(best DAG) = {self.best_probability:.3g}"
        if not self.exact:
            verdict = "converged" if self.converged else "not converged, so raise sweeps"
            quality = f"sampled, {verdict}: the chains differ by up to {self.disagreement:.2f} on an edge"
        return f"<StructurePosterior of {self._found.count} variables; {quality}>"

    def _repr_html_(self) -> str:
        names, shares = list(map(str, self.edge_probabilities.index)), self.edge_probabilities.to_numpy()
        edges = sorted(zip(*shares.nonzero(), strict=True), key=lambda edge: -shares[edge])
        rows = ([names[parent], names[child], notebook.Bar("", shares[parent, child])] for parent, child in edges)
        return notebook.table(self, ["Parent", "Child", "Probability"], rows, len(edges))

    def sample(self, n: int, seed: Any = None) -> list[LearnedDAG]:
        """Draws of a DAG from the posterior. They are independent if it is `exact`."""
        return [self._dag(edges) for edges in self._found.draws(whole_number(n, "n", 0), generator(seed))]

    def predict_proba(self, table: pd.DataFrame, targets: Any, draws: int = 200, seed: Any = None) -> pd.DataFrame:
        """An estimate of each row's posterior, averaged over drawn DAGs; `attrs["exact"]` is False.

        Each DAG also counts by how well it explains the row's own evidence, as Bayes' theorem requires. The
        targets' own columns are not evidence.
        """
        if is_dask(table := checked_table(table)):
            raise EvidenceError("Averaging over DAGs needs a pandas DataFrame. Use compute().")
        if not isinstance(self._data, Data):
            raise ModelError("Averaged predictions are for discrete tables. Use fit_gaussian on DAGs from sample().")
        known = self._data.variables
        drawn = Counter(
            edges.tobytes() for edges in self._found.draws(whole_number(draws, "draws", 1), generator(seed))
        )
        log_total, average = np.full((len(table), 1), -np.inf), None
        for edges, count in drawn.items():
            dag = self._dag(np.frombuffer(edges, bool).reshape(len(known), -1))
            scores = Queries(fit_tables(dag.pred, self._data, self._prior).model(), targets).score(table)
            log_weight = scores.log_z[:, None] + math.log(count)
            log_total = np.logaddexp(log_total, log_weight)
            probabilities = scores.probabilities()
            average = (
                probabilities
                if average is None
                else average + (probabilities - average) * np.exp(log_weight - log_total)
            )
        assert average is not None
        average.attrs.update(exact=False, draws=draws)
        return average
