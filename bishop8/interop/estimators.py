"""What the scikit-learn estimators share: they take raw tables, and ask a learned network about new rows."""

from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from sklearn import exceptions
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from ..errors import Bishop8Error, EvidenceError, ModelError
from ..inference.mixed.queries import MixedQueries
from ..inference.mixed.scaled_rows import ScaledScores
from ..learning.columns.new_cells import new_codes
from ..learning.columns.raw_tables import Choices, Prepared, discretised
from ..learning.mixed.networks import Learned, mixed_network
from ..learning.mixed.predictor import Predictor
from ..learning.structure.whole_networks import Search
from ..model.arrow import as_pandas
from ..model.checks import generator
from ..model.factor_graph import FactorGraph
from ..model.flat.keeping import kept
from ..model.flat.model import FlatModel
from ..model.names import Matcher
from ..model.variables import as_names
from ..runtime.arrays import Floats
from ..runtime.wording import listing
from ..tabular.columns import checked_table
from ..tabular.frames import state_column
from ..tabular.numbered import Columns
from ..tabular.weights import as_column, weight_columns
from . import binning

Fit = TypeVar("Fit", bound=Callable[..., Any])

SEARCH = Search(None, None, (), (), "em", False)


class NotFittedError(ModelError, exceptions.NotFittedError):
    """An estimator was used before `fit`."""


@contextmanager
def as_our_errors() -> Iterator[None]:
    try:
        yield
    except Bishop8Error:
        raise
    except (ValueError, TypeError) as error:
        raise EvidenceError(str(error)) from None


def all_or_nothing(fit: Fit) -> Fit:
    """A fit that fails leaves the estimator as it was, and not with an old network under new columns or classes."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, guarded)


def _array_names(count: int) -> list[Any]:
    return [f"x{at}" for at in range(count)]


def _array_as_table(given: Any) -> pd.DataFrame:
    """A masked cell is a gap, whatever lies under it."""
    table = pd.DataFrame(check_array(given, dtype=None, ensure_all_finite=False))
    rows = given if isinstance(given, list | tuple) else [given]
    if any(map(np.ma.is_masked, rows)):
        table = table.mask(np.vstack(list(map(np.ma.getmaskarray, rows))))
    return table.infer_objects()


def paired_weights(X: Any, y: Any, weights: Any) -> Any:
    """Weights by position. A Series of them goes by the labels of the rows, if those have any."""
    labelled = [each for each in (X, y) if isinstance(each, pd.DataFrame | pd.Series)]
    if (
        len(labelled) == 2
        and not X.index.equals(y.index)
        and X.index.isin(y.index).all()
        and y.index.isin(X.index).all()
    ):
        raise EvidenceError(
            "X and y have the same index in different orders. To pair them by label, use y.loc[X.index]; "
            "by position, y.to_numpy()."
        )
    if isinstance(weights, pd.Series) and labelled and not any(weights.index.equals(own.index) for own in labelled):
        weights = as_column(labelled[0], weights)
    if np.ma.is_masked(weights):
        raise EvidenceError("Every row needs a weight, but some are masked.")
    return None if weights is None else np.asarray(weights)


def checked_targets(y: Any, what: str, dtype: Any = None) -> Any:
    if y is None:
        raise EvidenceError("This estimator requires y to be passed, but the target y is None.")
    if gaps := (pd.isna(labels := column_or_1d(y, warn=True)) | np.ravel(np.ma.getmask(y))).sum():
        raise EvidenceError(f"Every row needs a {what}, but {gaps:,} have NaN or None, or are masked.")
    if dtype is not None and pd.api.types.infer_dtype(labels).startswith(("date", "time", "period")):
        raise EvidenceError(
            "y holds dates or durations, and predictions are plain numbers. Give it in a unit of your choice, "
            "such as (y - start) / pd.Timedelta(days=1)."
        )
    return check_array(labels, ensure_2d=False, dtype=dtype)


def _queries_on_scores(model: FlatModel) -> MixedQueries:
    return MixedQueries(model.of_scores())


def row_scores(model: FlatModel, table: pd.DataFrame, targets: list[Hashable]) -> ScaledScores:
    """For a network that was learnt with numbers. Where a row has a target, that is its answer."""
    queries = kept(model, _queries_on_scores)
    return ScaledScores(model.reals, queries, table, queries.asked(targets), queries.asked(()))


class TableEstimator(BaseEstimator):
    """Once fitted, `_known` has the variables with states that are columns, and `_reals` the columns of numbers."""

    discrete: Any
    ignore: Any
    seed: Any
    _declared: Collection[int | None] = ()  # the variables whose states are categories, even if numbers
    _reals: Collection[Hashable] = ()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _table(self, given: Any, reset: bool) -> pd.DataFrame:
        with as_our_errors():
            is_named = isinstance(given := as_pandas(given), pd.DataFrame)
            table = checked_table(given) if is_named else _array_as_table(given)
            validate_data(self, given, reset=reset, skip_check_array=True)
        if reset:
            self._columns = list(table.columns) if is_named else _array_names(table.shape[1])
        elif is_named:
            self._check_labels(list(table.columns))
        table = table.set_axis(pd.Index(self._columns, tupleize_cols=False), axis=1)
        for name in [name for name, dtype in table.dtypes.items() if dtype.kind == "m"]:
            table[name] = table[name].dt.total_seconds()
        return table

    def _check_labels(self, given: list[Any]) -> None:
        """scikit-learn compares only names that are text. Columns numbered from 0, like an array's, go by position."""
        numbered = list(range(len(given)))
        fitted = numbered if self._columns == _array_names(len(given)) else self._columns
        is_positional = numbered in (given, fitted) and set(given) != set(fitted)
        if given != fitted and not is_positional:
            raise EvidenceError(f"The columns are {listing(given)}, but in fit they were {listing(fitted)}.")

    def _name_for(self, y: Any, usual: str) -> str:
        """That of the target's node, which no column has."""
        target = name if isinstance(name := getattr(y, "name", None), str) else usual
        while Matcher(self._columns).find(target) is not None or weight_columns(pd.DataFrame(columns=[target]), None):
            target += "_"
        return target

    def _prepared(self, table: pd.DataFrame, weights: Any, choices: Choices, rng: np.random.Generator) -> Prepared:
        """With the estimator's own choices added."""
        discrete = [*choices.discrete, *as_names(() if self.discrete is None else self.discrete, list(table))]
        choices = choices._replace(discrete=discrete, ignore=self.ignore, may_identify=False)
        return discretised(table, weights, choices, rng, binning)

    def _keep_columns(self, table: pd.DataFrame, prepared: Prepared) -> None:
        self._known, self._reals = prepared.data.variables, list(prepared.data.reals)
        declared = [name for name, dtype in table.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
        declared += as_names(() if self.discrete is None else self.discrete, list(table))
        self._declared = set(map(self._known.matcher.find, declared))

    def _with_numbers(self, prepared: Prepared, target: Hashable = None) -> Learned:
        return mixed_network(prepared, SEARCH, target, generator(self.seed), is_classifier(self))

    def _keep_numbers(self, table: pd.DataFrame, prepared: Prepared, found: Learned) -> None:
        self._keep_columns(table, prepared)
        self._model, self.network_ = found.model, FactorGraph.from_flat(found.model)
        if found.rows is not None:
            self._predictor = Predictor(
                found.rows, self._columns, self._known, self._declared, found.scales, found.heaped
            )

    def _is_as_fitted(self, X: Any) -> bool:
        """Whether `_table` would plainly have nothing to refuse or convert."""
        if not hasattr(self, "feature_names_in_"):
            return (
                type(X) is np.ndarray and X.shape[1:] == (len(self._columns),) and X.dtype.kind in "iuf" and X.size > 0
            )
        is_alike = type(X) is pd.DataFrame and len(X) > 0 and X.columns.tolist() == self._columns
        return is_alike and all(dtype.kind != "m" for dtype in X.dtypes.tolist())

    def _answers(self, X: Any, width: int, by_inference: Callable[[pd.DataFrame], Floats]) -> Floats:
        """As [row, `width`]. Only rows with a gap or a far cell need inference."""
        self._check_fitted()
        given = X if self._is_as_fitted(X) else self._table(X, False)
        found, is_odd = self._predictor(given, width)
        if is_odd.any():
            table = self._table(X, False) if type(given) is np.ndarray else given
            found[is_odd] = by_inference(self._evidence(table if is_odd.all() else table[is_odd]))
        return found

    def _check_fitted(self) -> None:
        if not hasattr(self, "network_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _evidence(self, table: pd.DataFrame) -> pd.DataFrame:
        """The columns that the network has. A new category is a gap, and a new code goes with the nearest."""
        known = self._known
        is_used = [name in known.index or name in self._reals for name in table.columns.tolist()]
        found = (table if all(is_used) else table.loc[:, is_used]).copy(deep=False)
        for name in (name for name in found.columns if name in known.index):
            at = known.index[name]
            codes = new_codes(Columns(table, False)[name], known, at, at in self._declared)
            found[name] = state_column(known.states[at], codes)
        return found
