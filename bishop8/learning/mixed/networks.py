"""From a prepared table to a network whose measurements stay numbers."""

from collections.abc import Hashable, Iterable
from functools import reduce
from operator import mul
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...errors import EvidenceError, ModelError
from ...graphs.given import check_node_names
from ...model.families.linear_gaussian import GaussianNode
from ...model.flat.building import Factors, build
from ...model.flat.model import FlatModel
from ...model.flat.reals import NO_REALS
from ...model.names import Matcher
from ...model.scales import CLUSTER, Scale
from ...model.variables import Variables
from ...results.summary import Summary
from ...runtime.arrays import Flags, Floats, Integers
from ...runtime.wording import listing
from ..columns.data import Rows
from ..columns.raw_tables import Prepared
from ..structure.constraints import Constraints, sample_sizes
from ..structure.mixed_evidence import MixedTerms
from ..structure.search import check_size
from ..structure.whole_networks import Search, complete_rows
from .classes import Choice, best_classes, climbed, redrawn
from .parents import mixed_edges
from .regressions import Layout, Numbers, Posterior, Regressions, parts_of
from .scaling import Curve, best_curves, continued, finished, heaps_of
from .tuning import rows_to_tune_on, tuned
from .whole_rows import WholeMixedRows, WholeRows

_ROWS_TO_CHOOSE_ON, _FEWEST_KEPT = 5000, 50
_RARE = 0.6  # copies of a row that independent columns would give
_LEAST_VARIANCE = 1e-8  # of a score, whose own is 1


class Learned(NamedTuple):
    """`log_loss` is the target's in held-out rows, before any tuning. The table proves as much as so many `cases`.

    The rest is for a `Predictor`.
    """

    model: FlatModel
    log_loss: float
    cases: float
    rows: WholeRows | None
    scales: dict[Hashable, Scale]
    heaped: list[Hashable]


def _rows_per_case(ranks: list[Integers], weights: Floats) -> float:
    """The weight that proves as much as one independent row, for distinct rows with these ranks in each column.

    Where chance would hardly repeat a row, a heavy one is still a single case, and Kish's effective size holds.
    """
    expected = len(weights) * reduce(mul, (np.bincount(own)[own] / len(own) for own in ranks))
    if (is_rare := expected < _RARE).mean() < 0.5:
        return min(float(weights.mean()), 1)
    return float(np.average(weights[is_rare], weights=weights[is_rare] / weights.max()))


def _distinct(rows: Rows, rng: np.random.Generator) -> Rows:
    """Equal rows as one, so that none is held out from its twin. The order is random, and not that of the table."""
    assert rows.numbers is not None
    keys = np.full(rows.codes.shape[1], rng.integers(1 << 63), np.uint64)
    # Ranks, so that a last digit, which differs from one parser to the next, does not change the order.
    columns = (*rows.codes, *np.nan_to_num(rows.numbers + 0.0, nan=np.inf))
    ranks = [pd.factorize(column, sort=True)[0].astype(np.uint32) for column in columns]
    for own in ranks:
        keys = pd.util.hash_array(keys ^ own)
    _, first, places = np.unique(keys, True, True)
    weights = np.bincount(places, rows.weights).astype(np.float64)
    if weights.min() != 1 or weights.max() != 1:
        weights /= _rows_per_case([own[first] for own in ranks], weights)
    return Rows(rows.codes[:, first], weights, rows.numbers[:, first])


def _leading(rows: Rows, target: int | None) -> Rows:
    """Enough of the rows to choose on, with both ends and some cells of every number, and some of each class."""
    assert rows.numbers is not None
    if (is_kept := np.arange(rows.codes.shape[1]) < _ROWS_TO_CHOOSE_ON).all():
        return rows
    for column in rows.numbers:
        if len(seen := np.flatnonzero(~np.isnan(column))):
            is_kept[[*seen[:_FEWEST_KEPT], np.nanargmin(column), np.nanargmax(column)]] = True
    for state in () if target is None else range(rows.codes[target].max() + 1):
        is_kept[np.flatnonzero(rows.codes[target] == state)[:_FEWEST_KEPT]] = True
    return rows.where(is_kept)


def _guessed(rows: Rows, rng: np.random.Generator) -> Rows:
    """With the state of some other row in each gap."""
    codes = rows.codes.copy()
    for own in codes:
        if (is_gap := own < 0).any():
            own[is_gap] = 0 if is_gap.all() else rng.choice(own[~is_gap], is_gap.sum())
    return rows._replace(codes=codes)


def _unused(name: str, taken: Iterable[Hashable]) -> str:
    matcher = Matcher(taken)
    while matcher.find(name) is not None:
        name += "_"
    return name


class _Table:
    """The rows as scores. After the columns with states, `known` has a variable for each heap."""

    root: int | None = None  # a variable that is to be a parent of all others

    def __init__(self, prepared: Prepared, target: Hashable, rng: np.random.Generator) -> None:
        data, self.columns = prepared.data, [each.column for each in prepared.treated]
        rows, own, self.reals = _distinct(data.rows, rng), data.variables, list(data.reals)
        assert rows.numbers is not None
        some = _leading(rows, None if target is None else own.matcher.find(target))
        assert some.numbers is not None
        assert some.weights is not None
        if empty := [name for name, column in zip(self.reals, some.numbers, strict=True) if np.isnan(column).all()]:
            raise EvidenceError(f"There are no numbers in {listing(empty)}.")
        self.heaps = heaps_of(some.numbers, some.weights)
        names = [_unused(f"{self.reals[at]} is {heap + 0:g}", self.columns) for at, heap in self.heaps.items()]
        states = [*own.states, *[(False, True)] * len(names)]
        self.known = Variables([*own.names, *names], states, documentation=own.documentation)
        dummies = [
            np.arange(1, min(len(each), 12))[:, None] == at for each, at in zip(own.states, some.codes, strict=True)
        ]
        curves = best_curves(some.numbers, np.vstack([some.numbers[:0], *dummies]), some.weights, self.heaps)
        self.curves: list[Curve] = [
            finished(each, rows.numbers[at], self.heaps.get(at)) for at, each in enumerate(curves)
        ]
        if target is not None:
            aim = Matcher(self.reals).find(target)
            self.curves = [own if at == aim else continued(own) for at, own in enumerate(self.curves)]
        self.rows, self.some = self._scored(rows), self._scored(some)
        self.least_variances = np.array(list(map(self._least_variance, self.some.numbers)))  # type: ignore[arg-type]

    def _scored(self, rows: Rows) -> Rows:
        numbers = rows.numbers
        assert numbers is not None
        at_heaps = [np.where(np.isnan(numbers[at]), -1, numbers[at] == heap) for at, heap in self.heaps.items()]
        scores = [curve.scale.score(own) for curve, own in zip(self.curves, numbers, strict=True)]
        return Rows(np.vstack([rows.codes, *at_heaps]).astype(rows.codes.dtype), rows.weights, np.array(scores))

    @staticmethod
    def _least_variance(scores: Floats) -> float:
        """Rounding spreads a value over one step, so no class may be narrower than that."""
        values, counts = np.unique(scores[~np.isnan(scores)], return_counts=True)
        if len(values) < 2 or counts.mean() < 2:
            return _LEAST_VARIANCE
        steps = np.quantile(np.diff(values), 0.5, weights=np.minimum(counts[1:], counts[:-1]), method="inverted_cdf")
        return max(float(steps) ** 2 / 12, _LEAST_VARIANCE)

    def layout(self, edges: Flags) -> Layout:
        first, scales = len(self.known) - len(self.heaps), [curve.scale for curve in self.curves]
        heaps = {
            at: (switch, float(scales[at].score(np.array(heap))))
            for switch, (at, heap) in enumerate(self.heaps.items(), first)
        }
        return Layout(self.known.cardinalities.tolist(), edges, heaps, self.least_variances)

    def edges(self, rows: Rows, given: Search, target: int | None, rng: np.random.Generator) -> Flags:
        """For complete rows. A heap's variable follows its column's forbidden edges."""
        split = len(self.known)
        codes, weights, scores = rows.where([0, 0]) if rows.codes.shape[1] == 1 else rows
        assert scores is not None
        # The search refuses a constant, so the scores are shaken a little.
        rows = Rows(np.ascontiguousarray(codes), weights, scores + 1e-4 * rng.standard_normal(scores.shape))
        size = sample_sizes(given.sample_size, given.edge_prior)[1]
        terms = MixedTerms(self.known, self.reals, rows, size)
        constraints = terms.constraints(given.max_parents, given.forbidden, given.required, given.edge_prior)
        wishes = Constraints(terms.variables, None, given.forbidden, ()).allowed
        for switch, at in enumerate(self.heaps, split - len(self.heaps)):
            constraints.allowed[switch] &= wishes[split + at]
            constraints.allowed[:, switch] &= wishes[:, split + at]
        if self.root is not None:
            constraints.required[self.root], constraints.allowed[:, self.root] = constraints.allowed[self.root], False
        return mixed_edges(self.known, self.reals, rows, constraints, size, [] if target is None else [target], rng)


def _completed(layout: Layout, numbers: Numbers, rows: Rows, rng: np.random.Generator) -> Rows:
    """With a draw in each gap among the numbers."""
    designs = []
    for part in parts_of(layout, rows):
        found, design, gaps = Posterior(numbers, part), part.design.copy(), part.gaps
        counts, squares = np.diff(gaps.starts), np.zeros(len(part.weights), np.int64)
        squares[gaps.rows] = gaps.squares[:-1].repeat(np.diff(gaps.bounds))
        for count in sorted(set(counts.tolist()) - {0}):
            own = np.flatnonzero(counts == count)
            groups = (found.shares[:-1, own].cumsum(axis=0) < rng.random(len(own))).sum(axis=0)[:, None]
            covariances = found.covariances[groups, squares[own, None] + np.arange(count**2)]
            roots = np.linalg.cholesky(covariances.reshape(-1, count, count) + 1e-9 * np.eye(count))
            draws = np.einsum("rij,rj->ri", roots, rng.standard_normal((len(own), count)))
            cells = gaps.starts[own, None] + np.arange(count)
            design.put(part.places[cells], found.means[groups, cells] + draws)
        designs.append(design[layout.first :])
    return rows._replace(numbers=np.hstack(designs))


def _first_fit(
    table: _Table, given: Search, target: int | None, rng: np.random.Generator
) -> tuple[Layout, Numbers, Rows]:
    """The graph, its fit with one class, and the rows with their states filled in. With gaps, the search runs twice."""
    some, rows = table.some, _guessed(table.some, rng)
    is_dropping = given.missing == "drop" and some.has_gaps.any()
    whole = complete_rows(some) if is_dropping else rows._replace(numbers=np.nan_to_num(rows.numbers))  # type: ignore[arg-type]
    for is_last in (False, True) if some.has_gaps.any() and not is_dropping else (True,):
        layout = table.layout(table.edges(whole, given, target, rng))
        numbers = Regressions(layout).start()
        for _ in range(3 if some.has_gaps.any() else 1):
            numbers = climbed(layout, numbers, list(parts_of(layout, rows)), 3 if some.has_gaps.any() else 1)
            rows = redrawn(layout, numbers, rows, some, rng)
        whole = whole if is_last else _completed(layout, numbers, rows, rng)
    return layout, numbers, rows


def _node(table: _Table, layout: Layout, numbers: Numbers, at: int, hidden: list[Hashable]) -> GaussianNode:
    """The effects of the discrete parents are added up into tables."""
    split, slopes, heap = len(table.known), -numbers.residuals[..., at], layout.heaps.get(at)
    parents = np.flatnonzero(layout.edges[:, split + at]).tolist()
    switches = [parent for parent in parents if parent < split]
    bias = slopes[:, 0]
    for switch in switches:
        bias = bias[..., None] + np.expand_dims(slopes[:, layout.owners == switch], tuple(range(1, bias.ndim)))

    def laid_out(values: Floats, at_heap: float = 0.0) -> Floats:
        values = (values.T + np.zeros(bias.T.shape)).T
        values = values if heap is None else np.stack([values, np.full(bias.shape, at_heap)], axis=-1)
        return (values if hidden else values[0])[..., None]

    weights = {
        table.reals[parent - split]: laid_out(slopes[:, layout.first + parent - split])[..., None]
        for parent in parents[len(switches) :]
    }
    return GaussianNode(
        weights, laid_out(bias, 0.0 if heap is None else heap[1]), laid_out(numbers.deviations[:, at])[..., None],
        switches=(*hidden, *table.known.named([*switches, *(heap or ())[:1]])), scale=table.curves[at].scale,
    )  # fmt: skip


def _network(table: _Table, layout: Layout, numbers: Numbers) -> FlatModel:
    known, size, split = table.known, len(numbers.shares), len(table.known)
    hidden: list[Hashable] = [_unused(CLUSTER, table.columns)] if size > 1 or not split else []
    variables = Variables(
        [*known.names, *hidden], [*known.states, *[tuple(range(size))] * len(hidden)], documentation=known.documentation
    )
    scopes = [[split] * len(hidden) + scope for scope in layout.scopes] + [[split]] * len(hidden)
    tables = [own if hidden else own[0] for own in numbers.tables] + [numbers.shares] * len(hidden)
    nodes = {name: _node(table, layout, numbers, at, hidden) for at, name in enumerate(table.reals)}
    model = build(variables, Factors.listed(scopes, tables, child=np.arange(len(scopes))), reals=NO_REALS.having(nodes))
    before = np.cumsum([name in known.index for name in table.columns]).tolist()
    return model.having(mentions={name: at for name, at in zip(table.columns, before, strict=True) if name in nodes})


def _summary(prepared: Prepared, table: _Table, model: FlatModel, choice: Choice, target: Hashable) -> Summary:
    words = {name: curve.words for name, curve in zip(table.reals, table.curves, strict=True)}
    count, rows = len(model.names), prepared.data.row_count
    notes = [f"A network of states and numbers, on {count:,} variables and {rows:,} row{'s' * (rows != 1)}."]
    if len(model.variables) > len(table.known):
        name, size = model.variables.names[-1], len(model.variables.states[-1])
        notes.append(f"The hidden variable {name!r} has {size} state{'s' * (size > 1)}, and is a parent of all others.")
    if choice.scores:
        first, what = next(iter(choice.scores.values())), "a row" if target is None else f"{target!r}"
        gains = ", ".join(f"{size}: {score - first:+.2f}" for size, score in choice.scores.items())
        notes.append(f"Held-out gain in ln p of {what}, by number of clusters: {gains}.")
    treated = (each._replace(detail=words.get(each.column, each.detail)) for each in prepared.treated)
    return Summary(tuple(treated), tuple(notes), {edge: {} for edge in model.edges()})


def mixed_network(
    prepared: Prepared, given: Search, target: Hashable, rng: np.random.Generator, is_classifier: bool = False
) -> Learned:
    """A classifier's target is a parent of every column, and the network is then tuned to predict it."""
    if given.exact:
        raise ModelError("The exact search is for states. Leave out exact, or let the measurements be cut.")
    check_node_names(names := [*prepared.data.variables.names, *prepared.data.reals])
    check_size(len(names))
    given = given.checked(prepared.treated)
    table = _Table(prepared, target, rng)
    place = None if target is None else Matcher([*table.known.names, *table.reals]).find(target)
    table.root = place if is_classifier else None
    layout, numbers, rows = _first_fit(table, given, place, rng)
    choice = best_classes(layout, numbers, rows, table.some, place, rng)
    numbers, is_sampled = choice.numbers, rows.codes.shape != table.rows.codes.shape
    rows = _guessed(table.rows, rng) if is_sampled else rows
    for _ in range(2):
        rows = redrawn(layout, numbers, rows, table.rows, rng)
        numbers = climbed(layout, numbers, list(parts_of(layout, rows)), 2)
    if is_classifier and place is not None and layout.lengths[place] > 1:
        some = _completed(layout, numbers, rows.where(rows_to_tune_on(layout, numbers, place)), rng)
        numbers = tuned(layout, numbers, some, place)
    model = _network(table, layout, numbers)
    scales = {name: curve.scale for name, curve in zip(table.reals, table.curves, strict=True)}
    return Learned(
        model.having(summary=_summary(prepared, table, model, choice, target)), -choice.score, table.rows.total,
        None if place is None else WholeMixedRows(layout, numbers, place, list(scales.values())), scales,
        [table.reals[at] for at in table.heaps],
    )  # fmt: skip
