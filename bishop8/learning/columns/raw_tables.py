"""From a raw table to discrete data and a network, with an account of what was done to each column."""

import math
from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...errors import Bishop8Error, EvidenceError, ModelError
from ...model.checks import whole_number
from ...model.documentation import Documentation
from ...model.names import Matcher, StateMatcher
from ...model.variables import States, as_names
from ...results.summary import WEIGHTS, Treated
from ...runtime import progress
from ...runtime.arrays import Floats, Integers
from ...runtime.wording import listing, suggestion
from ...tabular.cells import positions_in
from ...tabular.columns import checked_table, is_dask
from ...tabular.numbered import Column, labels_in
from ...tabular.weights import all_weights, weight_columns
from .coarsening import Groups
from .data import Data, columns_of, every_state
from .judging import is_gap
from .roles import INTERVALS, MOST_CONFIGURATIONS, NUMBER, SET_ASIDE, STATES, is_graded, role_of
from .sampled_rows import USUAL_ROWS, Sample, sample_of


class Prepared(NamedTuple):
    """The columns that can be variables, what was done to every column, and those cut too finely to show links."""

    data: Data
    treated: tuple[Treated, ...]
    groups: Groups
    bins: Mapping[Hashable, Any] | None = None  # what was asked for each column that was cut


class Choices(NamedTuple):
    """What the user has settled about the columns."""

    target: Hashable = None
    bins: Any = None
    discrete: Any = ()
    ignore: Any = ()
    may_identify: bool = True  # whether a column of numbers can be an identifier
    measured: Any = ()  # the columns that are measurements, however few their values


def _checked_bins(given: Any, name: Hashable) -> int | list[float] | None:
    if given is None or isinstance(given, str) or not isinstance(given, Iterable):
        return None if given is None else whole_number(given, f"The number of bins for {name!r}", 2)
    try:
        cuts = np.array(list(given), float)
        if cuts.ndim == 1 and (cuts[1:] > cuts[:-1]).all() and not np.isnan(cuts).any():
            return cuts[np.isfinite(cuts)].tolist()
    except (TypeError, ValueError):
        pass
    raise ModelError(f"The cuts for {name!r} must be rising numbers, not {given!r}.")


class _Survey:
    """Finds each column's states. What goes wrong is kept in `problems`, so that all can be told at once."""

    def __init__(
        self, table: pd.DataFrame, weights: Floats | None, choices: Choices, rng: np.random.Generator, binning: Any
    ) -> None:
        self._binning = binning
        self.table, self._choices, self._matcher = table, choices, Matcher(labels_in(table.columns))
        self.columns, self.names = columns_of(table), self._matcher.names
        self._all_weights, self._is_unweighted = weights, weights is None and len(table) <= USUAL_ROWS
        self.problems: list[str] = []
        self.states: dict[Hashable, States] = {}
        self.treated: dict[Hashable, Treated] = {}
        self.reals: list[Hashable] = []  # the measurements, if they are not cut
        self.groups: dict[Hashable, Integers] = {}
        self.asked: dict[Hashable, Any] = {}  # the bins of each column that is cut
        self._sample = sample_of(len(table), weights, None, rng)
        self._ignored, self._discrete = (self._named(each) for each in (choices.ignore, choices.discrete))
        by_column = choices.bins if isinstance(choices.bins, Mapping) else {}
        self._bins = {name: given for key, given in by_column.items() for name in self._named([key])}
        self._count = None if by_column is choices.bins else choices.bins
        if not isinstance(self._count, Integral | None):
            raise ModelError(f"bins is False, a count, or {{column: count or cuts}}, not {self._count!r}.")
        self.target = None if choices.target is None else next(iter(self._named([choices.target])), None)
        for done, name in enumerate(sorted(self.names, key=lambda name: name != self.target)):
            progress.report("Looking at the columns", done / len(self.names))
            try:
                self.treated[name] = Treated(name, *self._treat(name))
                if name == self.target and name not in self.reals:
                    self._sample = sample_of(len(table), weights, self._as_target(name), rng)
            except Bishop8Error as error:
                self.problems.append(str(error))
        if self._count is False and self.target is not None and self.reals:
            self._make_room()

    def _make_room(self) -> None:
        """Numbers have room for few discrete parents. So that none is lost to a target, codes become numbers."""
        size = math.prod(map(len, self.states.values()))
        for name in sorted(self.states, key=lambda name: -len(self.states[name])):
            is_free = (
                self.columns[name].cells.dtype.kind in "iuf" and name != self.target and name not in self._discrete
            )
            if size > MOST_CONFIGURATIONS and is_free and len(self.states[name]) > 1:
                size //= len(self.states.pop(name))
                self.reals.append(name)
                self.treated[name] = Treated(name, NUMBER, "")

    def _named(self, given: Any) -> list[Hashable]:
        found = []
        for name in as_names(() if given is None else given, self.names):
            if (at := self._matcher.find(name)) is None:
                self.problems.append(f"The table has no column {name!r}.{suggestion(name, self.table.columns)}")
            else:
                found.append(self._matcher.names[at])
        return found

    def _as_target(self, name: Hashable) -> Integers:
        if name not in self.states:
            raise ModelError(f"The target {name!r} would be set aside: {self.treated[name].detail}.")
        classes = positions_in(self.table[name], StateMatcher(self.states[name]))
        return np.append(self.groups[name], [-1, -1])[classes] if name in self.groups else classes

    def _sampled(self, name: Hashable) -> tuple[Column, Sample]:
        whole, sample = self.columns[name], self._sample
        if len(whole.cells) == len(sample.weights):
            return whole, sample
        if not pd.isna((column := whole.taken(sample.rows)).cells).all():
            return column, sample
        is_counted = ~pd.isna(whole.cells) & (self._all_weights is None or self._all_weights > 0)
        rows = np.flatnonzero(is_counted)[:USUAL_ROWS]  # its few cells were all missed
        return whole.taken(rows), Sample(slice(None), np.ones(len(rows)), np.ones(len(rows)))

    def _treat(self, name: Hashable) -> tuple[str, str]:
        if (name in self._ignored) + (name in self._discrete) + (name in self._bins) > 1:
            raise ModelError(f"The column {name!r} is in more than one of ignore, discrete and bins.")
        if name in self._ignored:
            return SET_ASIDE, "as asked"
        if name not in self._discrete:
            column, sample = self._sampled(name)
            gaps, may_identify = partial(is_gap, table=self.table), self._choices.may_identify and name != self.target
            is_uncut, is_measured = self._count is False, name in self._bins or name in self._choices.measured
            role = role_of(column, None if self._is_unweighted else sample.weights, gaps, is_measured, may_identify)
            if role.treatment == SET_ASIDE:
                return SET_ASIDE, role.reason
            if is_uncut and (role.numbers is not None or is_graded(column)):
                self.reals.append(name)
                return NUMBER, ""
            if role.numbers is not None:
                return INTERVALS, self._cut(name, role.numbers, sample)
        self.states[name], respelt = every_state(self.columns, self._all_weights, name, name in self._discrete)
        changes = listing((f"{rare[:30]} as {usual[:30]}" for rare, usual in respelt.items()), 4, quote=False)
        states = listing((str(state)[:30] for state in self.states[name]), 6, quote=False)
        return STATES, f"{states}; read {changes}" if respelt else states

    def _cut(self, name: Hashable, numbers: Floats, sample: Sample) -> str:
        self.asked[name] = given = _checked_bins(self._bins.get(name, self._count), name)
        most, is_telling = self._binning.most_bins(numbers, sample), False
        if isinstance(given, list):
            cuts, why, most = (
                given,
                "as asked",
                max(most, self._binning.USUAL_BINS),
            )  # each of a few chosen cuts may matter
        else:
            cuts, is_telling = self._binning.find_cuts(numbers, sample, given)
            why = f"to predict {self.target}" if is_telling else "into even shares"
        if given is not None and not is_telling and len(cuts) >= most:
            self.groups[name] = self._binning.grouped_bins(numbers, sample, cuts, most)
        self.states[name] = self._binning.binned_states(numbers, sample.shares, cuts)
        return f"cut at {listing((f'{cut:.12g}' for cut in cuts), 10, quote=False)}, {why}" if cuts else "not cut"


def discretised(table: Any, weights: Any, choices: Choices, rng: np.random.Generator, binning: Any) -> Prepared:
    unused = weight_columns(table := checked_table(table), weights)
    if is_dask(table):
        raise EvidenceError(
            "Learning from a raw table needs a pandas DataFrame. Use compute(), on a sample if need be."
        )
    kept, values = all_weights(table, weights)
    if kept.empty:
        raise EvidenceError("The table has no rows to learn from." if kept.shape[1] else "The table has no columns.")
    survey = _Survey(kept, values, choices, rng, binning)
    if problems := survey.problems:
        heading = [f"There are {len(problems)} problems."] * (len(problems) > 1)
        raise EvidenceError("\n- ".join([*heading, *problems]))
    if not (names := [name for name in survey.names if name in survey.states]) and not survey.reals:
        reasons = (f"{each.column!r} ({each.detail})" for each in survey.treated.values())
        raise EvidenceError(f"Every column is set aside: {listing(reasons, quote=False)}. Use bins or discrete.")
    reals = [name for name in survey.names if name in survey.reals]
    used, labels = {*names, *reals}, labels_in(table.columns)
    aside = Documentation(set_aside=tuple(name for name in labels if name not in used))
    source = survey.columns if len(used) == len(survey.names) else kept[names + reals]
    data = Data(source, names, survey.states, weights=values, documentation=aside, reals=reals)
    treated = survey.treated | {name: Treated(name, SET_ASIDE, "other weights were given") for name in unused}
    if unused and (weights is None or Matcher(unused).find(weights) is not None):
        treated[unused[0]] = Treated(unused[0], WEIGHTS, f"{data.total:,.12g} in all")
    for name, gaps in zip(names + reals, data.gaps.tolist() + data.number_gaps.tolist(), strict=True):
        treated[name] = treated[name]._replace(gaps=gaps, dtype=str(survey.columns[name].cells.dtype) if reals else "")
    groups = {at: survey.groups[name] for at, name in enumerate(names) if name in survey.groups}
    return Prepared(data, tuple(treated[name] for name in labels), groups, survey.asked or None)
