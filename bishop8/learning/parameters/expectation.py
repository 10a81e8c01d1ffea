"""The E step on a table of independent cases: plain counts for the complete rows, and expected ones for the rest."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from ...errors import EvidenceError, ImpossibleEvidenceError
from ...inference.exact.rows.batch import Batch, Pattern, patterns_of
from ...inference.mixed.equations import Coefficients
from ...model.families import table
from ...model.families.forms import IS_FOLD
from ...model.flat.model import FlatModel
from ...model.labels import row_name
from ...model.moments import Moments
from ...runtime.arrays import Floats
from ..columns.data import Data, Rows, cell_keys
from .counts import table_counts
from .expected_numbers import ExpectedNumbers, Group
from .numbers import Parameters, Statistics, key_of
from .plain_tables import own_counts, plain_tables, plain_values


def counted_rows(rows: Rows, model: FlatModel) -> Statistics:
    """Each factor's statistics, over the rows in which its own variables are all seen. A fold has none there."""
    counts = table_counts(rows.codes, rows.weights, model)
    return Statistics(counts, _counted_numbers(rows, model) if model.reals else {}, 0.0, rows.total)


def _counted_numbers(rows: Rows, model: FlatModel) -> dict[Hashable, Moments]:
    """Families with the same switches, and the same columns with gaps, have the same rows. So they share the work."""
    assert rows.numbers is not None
    is_gap, nodes, places = np.isnan(rows.numbers), model.reals.nodes, model.reals.places()
    has_gaps, alike = np.asarray(is_gap.any(axis=1)).tolist(), defaultdict[Any, dict[Hashable, list[int]]](dict)
    for name, node in nodes.items():
        family = [at for each in (*node.weights, name) for at in range(places[each].start, places[each].stop)]
        alike[node.switches, node.shape, tuple(at for at in family if has_gaps[at])][name] = family
    moments = defaultdict[Hashable, list[Moments]](list)
    for (named, shape, gappy), families in alike.items():
        switches, used = [model.variables.index[each] for each in named], sorted({*chain(*families.values())})
        is_kept = (rows.codes[switches] >= 0).all(axis=0) & ~is_gap[list(gappy)].any(axis=0)
        own = Rows(rows.codes[switches], rows.weights, rows.numbers if len(used) == len(is_gap) else rows.numbers[used])
        own, place = own if is_kept.all() else own.where(is_kept), {number: at for at, number in enumerate(used)}
        assert own.numbers is not None
        found = Moments.grouped(
            own.numbers, own.weights, cell_keys(own.codes, range(len(shape)), shape), math.prod(shape),
            [[place[at] for at in family] for family in families.values()],
        )  # fmt: skip
        for name, each in zip(families, found, strict=True):
            moments[key_of(name, nodes[name])].append(each)
    return {key: Moments.added(each) for key, each in moments.items()}


def counted(data: Data, model: FlatModel) -> Statistics:
    return Statistics.added(data.each(partial(counted_rows, model=model)))


def _split(rows: Rows, is_whole: bool, trusts_whole: bool) -> Rows:
    """The rows that can simply be counted, or the others."""
    is_kept = (rows.has_gaps | (not trusts_whole)) != is_whole
    return rows if is_kept.all() else rows.where(is_kept)


class Expectation:
    """A function from a model to the statistics that it expects of the table."""

    def __init__(self, data: Data, parameters: Parameters) -> None:
        self._data, self._parameters, model = data, parameters, parameters.model
        # A reading that hits a point mass has no density to be scored by.
        has_masses = bool(model.reals) and data.has_gaps and Coefficients.of(model.reals).has_zero_variance
        self._trusts_whole = not (has_masses or (not model.is_tabular and IS_FOLD[model.form].any()))
        self._needs_engine = data.has_gaps or not self._trusts_whole
        self.is_exact = not (data.has_gaps or parameters.has_hidden_parts)  # and so the same for every model
        if lacking := [variable for variable in model.inputs if data.gaps[variable]]:
            raise EvidenceError(
                f"{model.variables.names[lacking[0]]!r} is a decision, or has no conditional, so every row needs a "
                f"value for it. {data.gaps[lacking[0]]:,} have none."
            )

    @cached_property
    def _columns(self) -> list[int]:
        return np.flatnonzero(self._data.gaps < self._data.row_count).tolist()

    @cached_property
    def seen(self) -> Statistics:
        """What can be counted, family by family."""
        return counted(self._data, self._parameters.model)

    @cached_property
    def _whole(self) -> Statistics:
        if not self._needs_engine:
            return self.seen
        model, trusts_whole = self._parameters.model, self._trusts_whole
        whole = Statistics.added(self._data.each(lambda rows: counted_rows(_split(rows, True, trusts_whole), model)))
        return whole._replace(moments={key: own for key, own in whole.moments.items() if own.count.any()})

    @cached_property
    def _batches(self) -> dict[Pattern, Batch]:
        plain = plain_tables(self._parameters.model)
        groups = partial(_groups, columns=self._columns, model=plain, trusts_whole=self._trusts_whole)
        sizes = self._data.each(lambda rows: [(pattern, own.codes.shape[1]) for pattern, own in groups(rows)])
        return {pattern: Batch(plain, pattern, [], size, with_counts=True) for pattern, size in sorted(chain(*sizes))}

    def __call__(self, model: FlatModel) -> Statistics:
        values, whole = plain_values(model), self._whole
        has_whole, is_free = whole.rows > 0, self._parameters.is_free
        may_rule_out = has_whole and not self._parameters.are_all_free
        if may_rule_out and (is_ruled_out := (whole.counts > 0) & (values == 0) & ~is_free).any():
            raise _ruled_out(model, int(is_ruled_out.argmax()))
        if not self._needs_engine:
            return whole
        found = Statistics.added([whole, self._expected(model)] if has_whole else [self._expected(model)])
        if found.log_likelihood == -np.inf:
            raise ImpossibleEvidenceError(
                "Some rows have probability zero, whatever is learnt. They contradict a conditional in fixed=, a zero "
                "of a potential or a variance, or the form of a noisy-OR. Find them with "
                "prepare(model).log_likelihood(table)."
            )
        if self.is_exact or not (has_whole or self._parameters.has_potentials):
            return found
        nodes = {key_of(name, node): node for name, node in model.reals.nodes.items()}
        score = table.score(whole.counts, values) + sum(nodes[key].score(each) for key, each in whole.moments.items())
        if self._parameters.has_potentials:
            score -= found.rows * self._parameters.potentials.expected(model)[0]
        return found._replace(log_likelihood=found.log_likelihood + score)

    def _expected(self, model: FlatModel) -> Statistics:
        plain = plain_tables(model)
        if model.reals:
            parts = self._of_numbers(Coefficients.of(model.reals), plain.values)
        else:
            groups = partial(_groups, columns=self._columns, model=plain, trusts_whole=self._trusts_whole)
            parts = self._data.each(partial(_of_partition, groups=groups, batches=self._batches, values=plain.values))
        found = Statistics.added(parts)
        return found._replace(counts=own_counts(model, plain, found.counts))

    @cached_property
    def _of_numbers(self) -> Callable[[Coefficients, Floats], list[Statistics]]:
        """A table on this machine is put in groups once."""
        data, expected, trusts_whole = self._data, ExpectedNumbers(self._parameters), self._trusts_whole

        def groups(rows: Rows) -> list[Group]:
            return expected.groups(_split(rows, False, trusts_whole))

        if data.is_spread:
            return lambda given, values: data.each(lambda rows: expected(groups(rows), given, values))
        kept = groups(data.rows)
        return lambda given, values: [expected(kept, given, values)]


def _groups(rows: Rows, columns: list[int], model: FlatModel, trusts_whole: bool) -> Iterator[tuple[Pattern, Rows]]:
    rows = _split(rows, False, trusts_whole)
    rows = rows._replace(codes=rows.codes[columns].astype(np.int32))
    for pattern, members in patterns_of(columns, rows.codes, model.variables.cardinalities) if rows.total else ():
        yield pattern, rows.where(members)


def _of_blocks(batch: Batch, rows: Rows, values: Floats, blocks: Iterator[slice]) -> Statistics:
    counts, total, cases = np.zeros(len(values)), 0.0, 0.0
    for block in map(rows.where, blocks):
        result = batch.run(block.codes, values)
        result.add_counts(counts, block.weights)
        total += float(result.log_z.sum() if block.weights is None else result.log_z @ block.weights)
        cases += block.total
    return Statistics(counts, {}, total, cases)


def _of_partition(
    rows: Rows, groups: Callable[[Rows], Iterator[tuple[Pattern, Rows]]], batches: dict[Pattern, Batch], values: Floats
) -> Statistics:
    parts = [Statistics(np.zeros(len(values)))]
    for pattern, own in groups(rows):
        parts += batches[pattern].each_block(partial(_of_blocks, batches[pattern], own, values), own.codes.shape[1])
    return Statistics.added(parts)


def _ruled_out(model: FlatModel, entry: int) -> ImpossibleEvidenceError:
    factor = int((model.tables.of_factor == np.searchsorted(model.tables.bounds, entry, "right") - 1).argmax())
    scope, known = model.scope_of(factor), model.variables
    place = np.unravel_index(entry - model.table_start[factor], model.shape_of(factor))
    case = row_name(known.named(scope), [known.states[variable] for variable in scope], place)
    return ImpossibleEvidenceError(f"The table has a case with {case}, and {model.describe(factor)} rules that out.")
