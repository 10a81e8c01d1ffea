"""For `validate`: which rows are held out together, and a model that has not seen them."""

from collections.abc import Callable, Collection, Hashable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..errors import EvidenceError, ModelError
from ..interop.learned import LearnedDAG, LearnedGaussianNetwork
from ..learning.columns.raw_tables import Choices
from ..learning.parameters.em import EmOptions
from ..learning.parameters.fitting import Request, fit_model
from ..learning.parameters.templates import ties_in
from ..learning.structure.whole_networks import Search
from ..model.base import snapshot
from ..model.checks import whole_number
from ..model.flat.dynamic import DynamicNetwork, Role
from ..model.flat.model import FlatModel, Snapshot
from ..model.intervals import interval_of
from ..results.summary import Recipe
from ..runtime import memory, progress
from ..runtime.arrays import Flags, Floats, Integers
from ..sequences.rows import columns_of, grouped
from ..tabular.weights import PGMPY_COLUMN
from .cases import Cases
from .learning import learnt

_HOW = "Pass refit=, a function that learns a model from some rows."
# From the rows that are held out, and the weights of the others, to the predictions for those rows.
Predictor = Callable[[Flags, Floats | None], dict[Hashable, Floats]]


def _fold_of_rows(
    folds: Any, table: pd.DataFrame, sequences: Integers | None, classes: Integers, rng: np.random.Generator
) -> tuple[Integers, pd.Index]:
    """Each row's fold, and their names. A count deals out whole `sequences`, or else each of the `classes` evenly."""
    if isinstance(folds, Integral):
        count, units = whole_number(folds, "folds", 2), len(table) if sequences is None else int(sequences.max()) + 1
        if count > units:
            what = "rows" if sequences is None else "whole sequences, told apart with by"
            raise EvidenceError(f"{count:,} folds need as many {what}, and the table has {units:,}.")
        order, dealt = rng.permutation(units), np.empty(units, np.int64)
        order = order[np.argsort(classes[order], kind="stable")] if sequences is None else order
        dealt[order] = np.arange(units) % count
        return dealt if sequences is None else dealt[sequences], pd.RangeIndex(count)
    if not isinstance(folds, Hashable) or isinstance(folds, float):
        raise ModelError(f"folds is a count, or the name of a column that gives each row's, not {folds!r:.60}.")
    own, names = grouped(table, folds)
    if len(names) < 2:
        raise EvidenceError(f"The column {folds!r} has only one value, so no rows would be left to fit to.")
    if sequences is not None and pd.Series(own).groupby(sequences).nunique().max() > 1:
        raise EvidenceError(f"The column {folds!r} changes within a sequence, and each must be held out whole.")
    return own, names


def dealt_cases(folds: Any, weights: Floats, rng: np.random.Generator) -> tuple[Integers, Integers, Floats]:
    """Whole weights, shared out a case at a time. For each share: its row, its fold and its count of cases.

    Held out whole, a row of a table of counts would take every case of its kind out of the fit.
    """
    if (count := whole_number(folds, "folds", 2)) > weights.sum():
        raise EvidenceError(f"{count:,} folds need as many cases, and the table has {weights.sum():,.0f}.")
    memory.require(9.0 * count * len(weights), "The folds")
    shares = rng.multinomial(weights.astype(np.int64), np.full(count, 1 / count))
    is_listed = shares > 0
    is_listed[weights == 0, is_listed.any(axis=0).argmax()] = True
    rows, own = is_listed.nonzero()
    if np.ptp(own) == 0:
        raise EvidenceError("The cases are so few that all fell in one fold. Give each its own row.")
    return rows, own, shares[rows, own].astype(float)


def _fitted_afresh(model: Snapshot, rows: pd.DataFrame, weights: Floats | None, by: Hashable, fixed: Any) -> Snapshot:
    """With the model's states, arrows, families and ties, and none of its numbers but the `fixed`."""
    if isinstance(model, DynamicNetwork):
        return _in_time(model, rows, weights, by, fixed)
    if (flat := model.flat()).reals.scales:
        raise ModelError(f"This model's scales were learnt with its numbers, so fit cannot renew them. {_HOW}")
    if flat.open_formulas:
        raise ModelError(
            f"The formula of {next(iter(flat.open_formulas))!r} is no ordinary conditional, so this model cannot be "
            f"fitted to folds. {_HOW} Or validate the network that discretise gives."
        )
    # pgmpy cannot hold ties, but the posterior of its fit does.
    is_as_fitted = flat.posterior is not None and flat.conditional_count == flat.factor_count
    is_as_fitted = is_as_fitted and flat.posterior.describes(flat)
    if is_as_fitted and ties_in(tied := flat.posterior.model()):
        flat = tied.documented(flat.variables.documentation).with_formulas(flat.formulas)
    request = Request(method="mean" if flat.variables else "ml", fixed=fixed, weights=weights, is_afresh=True)
    request = request._replace(options=EmOptions(tolerance=1e-5))
    return fit_model(None, flat, rows, request)


def check_unsearched(model: Any) -> None:
    if isinstance(model, LearnedDAG | LearnedGaussianNetwork):
        raise ModelError(
            "A search found this graph, and folds that kept its arrows would flatter it. "
            f"{_HOW} If the search was on other rows, give its edges as a list."
        )


def _recipe_of(model: FlatModel, fixed: Any) -> Recipe:
    """For a network with a summary. Its arrows and cuts have seen the rows too, so no fold may keep them."""
    arrows = set(model.edges())
    if (recipe := model.summary.recipe) is None or arrows != model.summary.edges.keys() or fixed:
        why = "an estimator chose them" if recipe is None else "fixed needs them" if fixed else "they have been edited"
        raise ModelError(
            f"This network's arrows were learnt, so folds that kept them would flatter it. They cannot be learnt "
            f"again, since {why}. {_HOW}"
        )
    return recipe


def _learnt_afresh(
    model: FlatModel, recipe: Recipe, rows: pd.DataFrame, weights: Floats | None, targets: Collection[Hashable]
) -> FlatModel:
    """As `learn` made the model. Each column keeps its role, and a target its cuts."""
    known, names = model.variables, set(rows.columns)
    discrete = [name for name, column in rows.items() if column.dtype == "category"]
    measured = [name for name, column in rows.items() if column.dtype != "category" and column.notna().any()]
    bins: Any = False if model.reals else {name: (recipe.bins or {}).get(name) for name in measured}
    for name in (each for each in measured if each in targets and each in known):
        bins[name] = [each.high for each in map(interval_of, known.states[known.index[name]]) if each]
    forbidden, required = (list(filter(names.issuperset, each)) for each in (recipe.forbidden, recipe.required))
    if isinstance(prior := recipe.edge_prior, dict):
        prior = {edge: weight for edge, weight in prior.items() if names.issuperset(edge)}
    search = Search(recipe.sample_size, recipe.max_parents, forbidden, required, recipe.missing, recipe.exact, prior)
    choices = Choices(recipe.target if recipe.target in names else None, bins, discrete, measured=measured)
    return learnt(rows, weights, choices, search, recipe.seed)


def _in_time(
    network: DynamicNetwork, rows: pd.DataFrame, weights: Floats | None, by: Hashable, fixed: Any
) -> DynamicNetwork:
    from ..sequences.fitting import Training
    from ..sequences.links import fitted_links

    known, numbers = network.variables, list(network.reals.nodes)
    seen = network.columns.named(columns_of(network, rows.columns, by))
    if fixed or network.counts or network.inputs or set(network.roles) - {Role.PLATE} or set(numbers) - set(seen):
        raise ModelError(
            "Folds renew a dynamic network only if all of it repeats, and it has no counts, inputs, vectors or hidden "
            f"numbers, and nothing fixed. {_HOW}"
        )
    parents: dict[Hashable, list[tuple[Hashable, int]]] = {name: [] for name in network.everyone.names}
    for (parent, child), lags in network.links_at(network.settled).items():
        parents[child] += [(parent, lag) for lag in lags]
    training = Training.checked(rows, by, weights, 1000, 1e-5, 0.1, 9)
    return fitted_links(training, parents, dict(zip(known.names, known.states, strict=True)), 0, real=numbers)


def fold_predictor(cases: Cases, fixed: Any, refit: Callable[[pd.DataFrame], Any] | None, is_learnt: bool) -> Predictor:

    model: Any = cases.model
    recipe, table = (
        (_recipe_of(model, fixed), cases.as_learnt(model.summary)) if is_learnt else (None, cases.declared())
    )

    def predicted(is_held: Flags, weights: Floats | None) -> dict[Hashable, Floats]:
        rows = table[~is_held]
        if refit is not None:
            fitted = snapshot(refit(rows if weights is None else rows.assign(**{PGMPY_COLUMN: weights})))
        elif recipe is not None:
            fitted = _learnt_afresh(model, recipe, rows, weights, cases.targets)
        else:
            rows = rows if isinstance(model, DynamicNetwork) else rows[list(cases.columns.values())]
            fitted = _fitted_afresh(model, rows, weights, cases.by, fixed)
        return cases.predicted(fitted, table[is_held])

    return predicted


def folds_of(cases: Cases, folds: Any, rng: np.random.Generator) -> pd.Categorical:

    sequences = grouped(cases.table, cases.by)[0] if isinstance(cases.model, DynamicNetwork) else None
    first = next(iter(cases.actual.values()))
    classes = first if first.dtype.kind == "i" else np.isnan(first)
    return pd.Categorical.from_codes(*_fold_of_rows(folds, cases.table, sequences, classes, rng))


def held_out(folds: pd.Categorical, weights: Floats | None, predictor: Predictor) -> dict[Hashable, Floats]:
    """The predictions for every row."""
    found = dict[Hashable, Floats]()
    for fold, name in enumerate(folds.categories.tolist()):
        progress.report("Fitting the folds", fold / len(folds.categories))
        is_held = folds.codes == fold
        try:
            with progress.listening(lambda *_: None):
                predicted = predictor(is_held, None if weights is None else weights[~is_held])
        except EvidenceError as error:
            raise type(error)(f"With fold {name!r} held out: {error}") from None
        for target, part in predicted.items():
            if target not in found:
                memory.require(8.0 * len(folds) * part.shape[1], "The predictions")
                found[target] = np.empty((len(folds), part.shape[1]))
            found[target][is_held] = part
    return found
