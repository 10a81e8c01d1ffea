"""Naive Bayes (figure 8.24), with discrete and Gaussian features."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ...errors import EvidenceError, ModelError
from ...inference.mixed.blocks import Gaps
from ...inference.mixed.kernels import Cases
from ...inference.mixed.queries import MixedQueries
from ...model.checks import positive
from ...model.families.linear_gaussian import GaussianNode
from ...model.flat.model import FlatModel
from ...model.flat.reals import Reals
from ...model.names import UNKNOWN
from ...model.table_algebra import log_sum
from ...model.variables import Variables, as_names
from ...runtime import notebook
from ...runtime.arrays import Floats
from ...runtime.wording import listing, suggestion
from ...tabular.cells import numbers_at
from ...tabular.columns import local_table, match_columns
from ...tabular.frames import frame_of, own_index, series_of, state_column, state_index
from ...tabular.numbered import Columns, labels_in
from ...tabular.weights import weighted
from ..columns.data import Data, columns_of, every_state
from ..columns.new_cells import new_codes
from ..columns.roles import INTERVALS, SET_ASIDE, STATES, gaussian_role
from .expectation import counted
from .number_priors import column_moments, variances_of
from .numbers import Parameters, Statistics
from .templates import network_template

# The least variance of a class, as a share of the feature's own, so that a constant class still has a density.
_VARIANCE_FLOOR = 1e-9


class NaiveBayes:
    """A class as the only parent of discrete and Gaussian features, fitted to a labelled table.

    `gaussian` names the continuous columns, and the others are then discrete. By default columns are judged as in
    `learn`, and `set_aside` has the reason for each that is not used. Discrete features get `pseudo_count` in every
    cell. A missing feature is summed out, in fitting and in predicting. `weights` is as in `fit`.

    >>> table = pd.DataFrame({"kind": list("aaabbb"), "size": [1.1, 0.9, 1, 2.1, 1.9, 2], "red": list("yynnny")})
    >>> NaiveBayes(table, "kind").predict(pd.DataFrame({"size": [1.2, 1.8]})).tolist()
    ['a', 'b']
    """

    set_aside: Mapping[Hashable, str] = {}
    _declared: Collection[Hashable] = ()  # the categoricals

    def __init__(
        self,
        table: pd.DataFrame,
        label: Hashable,
        gaussian: Any = None,
        pseudo_count: float = 1.0,
        *,
        weights: Any = None,
    ) -> None:
        table, weights = weighted(local_table(table), weights, [label])
        pseudo_count = positive(pseudo_count, "pseudo_count")
        columns = columns_of(table)
        roles = {
            name: gaussian_role(columns, name, weights)[:2] for name in table if name != label and gaussian is None
        }
        self.set_aside = {name: reason for name, (how, reason) in roles.items() if how == SET_ASIDE}
        if gaussian is None:
            gaussian = [name for name, (how, _) in roles.items() if how == INTERVALS]
        self.label, self.gaussian = label, as_names(gaussian, list(table))
        for name in [label, *self.gaussian]:
            if name not in table.columns:
                raise ModelError(f"The table has no column {name!r}.{suggestion(name, table.columns)}")
        if label in self.gaussian:
            raise ModelError(f"The label {label!r} cannot be a Gaussian feature.")
        others = {label, *self.gaussian, *self.set_aside}
        self.discrete = [name for name in table if name not in others]
        if self.set_aside and not (self.discrete or self.gaussian):
            reasons = (f"{name!r} ({reason})" for name, reason in self.set_aside.items())
            raise EvidenceError(f"Every feature is set aside: {listing(reasons, quote=False)}.")
        self._declared = {name for name in self.discrete if isinstance(columns[name].cells, pd.Categorical)}
        judged = {name: every_state(columns, weights, name, False)[0] for name in roles if roles[name][0] == STATES}
        advice = "If it is a measurement, name it in gaussian=."
        used = table.drop(columns=list(self.set_aside)) if self.set_aside else columns
        data = Data(used, [label, *self.discrete], judged, advice=advice, weights=weights, reals=self.gaussian)
        if data.gaps[0] or not data.row_count:
            raise EvidenceError(
                f"Every row needs a label, but {data.gaps[0]:,} of {data.row_count:,} have no {label!r}."
            )
        self.classes, states = state_index(data.variables.states[0], label), data.variables.states
        self._queries = MixedQueries(model := self._fitted(data, pseudo_count))
        # A row for each class. A feature has a column for each state, and a last one for a gap.
        self._logs = [np.hstack([model.log_table(at), np.zeros((len(states[0]), 1))]) for at in range(1, len(states))]
        self.prior = series_of(model.table(0).copy(), self.classes.view())
        self.tables = {
            name: frame_of([model.table(at).T.copy()], state_index(states[at], name), self.classes)
            for at, name in enumerate(self.discrete, 1)
        }
        nodes = model.reals.nodes.values()
        self.means, self.variances = (
            frame_of([np.hstack([np.zeros((len(states[0]), 0)), *each]).T], state_index(self.gaussian), self.classes)
            for each in ([node.bias for node in nodes], [node.variance for node in nodes])
        )

    def _fitted(self, data: Data, pseudo_count: float) -> FlatModel:
        """One M step. A gap in a feature tells nothing of the others, so there is no E step to take."""
        star, ones, nodes = nx.DiGraph({self.label: self.discrete}), np.ones((len(self.classes), 1)), {}
        if self.gaussian:
            columns = column_moments(data)
            for name, mean, variance in zip(self.gaussian, columns.mean, variances_of(columns).flat, strict=True):
                node = GaussianNode({}, mean * ones, ones[..., None], switches=(self.label,))
                nodes[name] = replace(node, least_variance=_VARIANCE_FLOOR * variance or 1.0)
        model = network_template(data.variables, star.pred).having(reals=Reals(nodes))
        found = counted(data, model)
        for name, moments in found.moments.items():
            if (is_unseen := (moments.count == 0) & (found.counts[: len(ones)] > 0)).any():
                raise EvidenceError(f"The class {self.classes[is_unseen.argmax()]!r} has no value of {name!r}.")
        prior = Statistics(pseudo_count * (np.arange(len(model.values)) >= len(ones)))
        return Parameters(model).maximised(model, found, prior)[0]

    def _log_joint(self, table: pd.DataFrame) -> tuple[Floats, Floats]:
        """ln p(features, class) by class and row, less a part that all classes share; and that part."""
        model, places = self._queries.model, self._queries.equations.places
        known, values = model.variables, np.full((len(places), len(table)), np.nan)
        logs = np.tile(model.log_table(0)[:, None], len(table))
        names, columns = [*known.names, *places], Columns(table, False)
        present = [column for column in labels_in(table.columns) if column not in self.set_aside]
        for at, column in match_columns(Variables(names, [()] * len(names)), present).items():
            if (name := names[at]) in self.tables:
                codes = new_codes(columns[column], known, at, name in self._declared, UNKNOWN)
                logs += self._logs[at - 1].take(codes, axis=1)
            elif name != self.label:
                values[places[name]] = numbers_at(table, column)
        if not places:
            return logs, np.zeros(len(table))
        is_there = np.ones(len(places), bool)
        program = self._queries.program(Gaps(is_there, is_there, np.zeros(len(known), bool)))
        cases, shared = Cases(np.full((1, len(table)), -1, np.int32), values), np.zeros(len(table))
        for own in np.split(program.weigh(self._queries.equations.coefficients, cases)[0], program.starts[1:])[:-1]:
            if len(rows := np.flatnonzero(own.min(axis=0) == -np.inf)):
                name = self.gaussian[np.nanargmax(np.abs(values[:, rows[0]]))]
                raise EvidenceError(f"Row {table.index[rows[0]]}, column {name!r}: the value is too extreme.")
            logs, shared = logs + (own - own.max(axis=0)), shared + own.max(axis=0)
        return logs, shared

    def predict_proba(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each row's posterior over the classes. A label column, if there is one, is not used."""
        logs, _ = self._log_joint(table := local_table(table))
        return frame_of([np.exp(logs - log_sum(logs, 0))], own_index(self.classes), table.index)

    def log_likelihood(self, table: pd.DataFrame) -> pd.Series:
        """ln p(features) of each row with the class summed out: a mixture, which does not factorise (8.2.2).

        >>> model = NaiveBayes(pd.DataFrame({"kind": list("aabb"), "red": list("yynn")}), "kind")
        >>> np.exp(model.log_likelihood(pd.DataFrame({"red": ["y", None]}))).round(3).tolist()
        [0.5, 1.0]
        """
        logs, shared = self._log_joint(table := local_table(table))
        return pd.Series(log_sum(logs, 0)[0] + shared, table.index, name="log_likelihood")

    def predict(self, table: pd.DataFrame) -> pd.Series:
        """Each row's most probable class."""
        best = self._log_joint(table := local_table(table))[0].argmax(axis=0)
        return pd.Series(state_column(self._queries.model.variables.states[0], best), table.index, name=self.label)

    def _repr_html_(self) -> str:
        features = f"{len(self.discrete):,} discrete and {len(self.gaussian):,} Gaussian features"
        rows = ([notebook.Bar(*prior), *self.means.iloc[at]] for at, prior in enumerate(self.prior.items()))
        headings = ["Class and prior", *(f"Mean of {name}" for name in self.gaussian)]
        return notebook.table(f"Naive Bayes for {self.label}, with {features}", headings, rows, len(self.classes))
