"""A learned network as a scikit-learn classifier."""

import math
from itertools import combinations
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length

from ..errors import EvidenceError, ModelError
from ..inference.exact.queries import Queries
from ..learning.columns.raw_tables import Choices, Prepared
from ..learning.columns.roles import INTERVALS, is_graded
from ..learning.mixed.predictor import Predictor
from ..learning.mixed.whole_rows import WholeRows
from ..learning.parameters.em import EmOptions
from ..learning.parameters.fitting import fit_tables
from ..learning.parameters.priors import Prior
from ..learning.structure import classifiers
from ..learning.structure.structural_em import dag_for
from ..model.checks import generator, positive
from ..model.slips import MOST_COMPARED, is_slip
from ..results.summary import Summary
from ..runtime.arrays import Floats
from ..tabular.numbered import Column
from ..tabular.spellings import check_spellings
from .estimators import TableEstimator, all_or_nothing, as_our_errors, checked_targets, paired_weights, row_scores
from .exporting import export
from .importing import imported

_TUNING_GAIN = 0.05  # the share of its held-out log loss that a network with numbers usually loses by tuning
_WAIVED = 0.05  # of the flattery in each row, where the intervals are all but perfect


def _check_class_names(classes: list[Any], counts: list[int]) -> None:
    """Classes are returned as they were given, so two spellings of one word cannot be read as one."""
    for one, other in combinations(classes, 2) if len(classes) <= MOST_COMPARED else ():
        if is_slip(one, other) and one.strip().casefold() == other.strip().casefold():
            raise EvidenceError(
                f"The classes {one!r} and {other!r} look like one word. Spell them alike, or make y a categorical."
            )
    check_spellings("y", dict(zip(classes, counts, strict=True)))


class Classifier(ClassifierMixin, TableEstimator):
    """A Bayesian network as a scikit-learn classifier, for arrays or mixed frames with gaps.

    A gap, or a category unseen in training, is summed out. Once fitted it has the `structure_` chosen, the `network_`,
    and in `target_` the name of the class's node. The network is pgmpy's, or with numbers a `FactorGraph`.

    Parameters
    ----------
    structure
        "naive" Bayes (figure 8.24), "tree"-augmented, or found by "search". "auto" takes the first of those that
        predicts about as well as any, or a network whose measurements stay "numbers" if that does.
    bins
        As for `learn`. False always keeps the numbers, and {} never does.
    discrete
        Columns in which every value is a state.
    ignore
        Columns to set aside. List any numeric identifier, since every numeric feature is kept.
    pseudo_count
        The count added to every cell of the tables.
    seed
        For the random choices in learning.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> Classifier().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    _plan: Queries | None  # none where the network has numbers

    def __init__(
        self, structure: Literal["auto", "naive", "tree", "search"] = "auto", *, bins: Any = None, discrete: Any = (),
        ignore: Any = (), pseudo_count: float = 0.5, seed: Any = 0,
    ) -> None:  # fmt: skip
        self.structure, self.bins, self.discrete, self.ignore = structure, bins, discrete, ignore
        self.pseudo_count, self.seed = pseudo_count, seed

    def __setstate__(self, state: dict[str, Any]) -> None:
        """joblib can load arrays as read-only maps, which the kernels do not take."""
        super().__setstate__(state)
        if state.get("_plan") is not None:
            self._plan = Queries(imported(self.network_).flat(), [self.target_])

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the cuts, the structure and the tables. A row of weight 3 counts as three."""
        if self.structure not in ("auto", *classifiers.STRUCTURES):
            raise ModelError(f"The structure is 'auto', 'naive', 'tree' or 'search', not {self.structure!r}.")
        table, rng, count = self._table(X, True), generator(self.seed), positive(self.pseudo_count, "pseudo_count")
        with as_our_errors():
            check_consistent_length(table, labels := checked_targets(y, "class"))
            check_classification_targets(labels)
            self.classes_, codes = np.unique(labels, return_inverse=True)
        if not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
            _check_class_names(self.classes_.tolist(), np.bincount(codes).tolist())
        self.target_ = target = self._name_for(y, "class")
        table.insert(0, target, pd.Categorical.from_codes(codes, self.classes_.tolist()))
        # A class may well have one row.
        weights, choices = paired_weights(X, y, sample_weight), Choices(target, self.bins, [target])
        prepared, loss, flattery = self._prepared(table, weights, choices, rng), math.inf, 0.0
        if prepared.data.reals and self.structure != "auto":
            raise ModelError(f"The structure {self.structure!r} is for intervals. With bins=False, leave it at 'auto'.")
        if not prepared.data.reals:
            self._keep_columns(table, prepared)
            loss, flattery = self._fit_states(prepared, count, rng)
            is_measured = any(
                each.treatment == INTERVALS or is_graded(Column.of(table[each.column])) for each in prepared.treated
            )
            if not (is_measured and self.structure == "auto" and self.bins is None):
                return self
            if not (prepared := self._prepared(table, weights, choices._replace(bins=False), rng)).data.reals:
                return self
        found = self._with_numbers(prepared, target)
        loss += max(min(flattery / found.cases, loss), flattery / found.cases - _WAIVED)
        if found.log_loss < loss * (1 + _TUNING_GAIN) or self.bins is False:
            self.structure_, self._plan = "numbers", None
            self._keep_numbers(table, prepared, found)
        return self

    def _fit_states(self, prepared: Prepared, count: float, rng: np.random.Generator) -> tuple[float, float]:
        """Returns the held-out log loss, and about what choosing cuts and links on the same rows took off its sum."""
        data, kinds = prepared.data, list(classifiers.STRUCTURES) if self.structure == "auto" else [self.structure]
        found = classifiers.candidates(data, list(kinds), rng)
        self.structure_, errors, loss = classifiers.choose(data, found, count)
        dag, prior = dag_for(data.variables, found[self.structure_]), Prior(data.variables, 1, None, count)
        posterior = fit_tables(dag, data, prior, EmOptions(tolerance=1e-5, restarts=0))
        scores = ", ".join(f"{kind} {error:.3f}" for kind, error in errors.items())
        summary = Summary(prepared.treated, (f"Structure: {self.structure_}. Held-out Brier scores: {scores}.",))
        self.network_ = export(posterior.fitted(summary))
        self._plan, factors = Queries(model := posterior.model(), [self.target_]), range(model.factor_count)
        scopes = [list(model.scope_of(at)) for at in factors]
        tables = [model.parameters(at).reshape(1, *data.variables.cardinalities[scopes[at]]) for at in factors]
        rows = WholeRows(np.ones(1), scopes, tables, 0)
        self._predictor = Predictor(rows, self._columns, self._known, self._declared, {}, [])
        cut = data.variables.positions([each.column for each in prepared.treated if each.treatment == INTERVALS])
        cuts = int(data.variables.cardinalities[cut].sum()) - len(cut)
        links = int(found[self.structure_][1:].sum())
        return loss, cuts * len(self.classes_) + links * math.log(len(data.variables))

    def predict_proba(self, X: Any) -> Floats:
        """Each row's posterior over `classes_`."""
        self._check_fitted()
        return self._answers(X, len(self.classes_), self._inferred)

    def _inferred(self, table: pd.DataFrame) -> Floats:
        scores = row_scores(self._model, table, [self.target_]) if self._plan is None else self._plan.score(table)
        return scores.probabilities().to_numpy()

    def predict(self, X: Any) -> Any:
        """Each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted rightly. They are paired with `y` and weights as in `fit`."""
        with as_our_errors():
            return float(super().score(X, checked_targets(y, "class"), paired_weights(X, y, sample_weight)))
