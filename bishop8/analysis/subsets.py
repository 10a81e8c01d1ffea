"""The target's belief under many subsets of the findings.

Each finding gets a switch: a binary variable, and a factor that is the finding's likelihood while the switch is on and
1 while it is off. A subset is then a setting of the switches, and one run can answer for all settings.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..errors import TooLargeError
from ..inference.exact.plan.planning import calibrate, join_tree, lay_out, question_given
from ..inference.exact.rows.batch import MOST_ROWS, Batch, Pattern
from ..model.evidence import UNOBSERVED, Findings
from ..model.flat.building import Factors, build
from ..model.variables import Variables
from ..results.claim import Claim
from ..runtime import arithmetic, memory, progress
from ..runtime.arrays import Flags, Floats, Integers, filled

# Past this, blocks of subsets that stay near the cache are the better way.
_MOST_BYTES_AT_ONCE = 1 << 26


@dataclass(frozen=True)
class _Switch:
    variable: int

    def __repr__(self) -> str:
        return "(a finding)"


def _switched(findings: Findings, variable: int) -> Floats:
    table = np.zeros((2, len(findings.variables.states[variable])))
    table[0] = 1
    if (weights := findings.likelihoods.get(variable)) is None:
        table[1, findings.states[variable]] = 1
    else:
        table[1] = weights
    return table


class Subsets:
    """Answers come as ln Z for each subset, up to a constant, and the target's belief as (states, subsets)."""

    def __init__(self, claim: Claim, variables: list[int], memory_limit: float | None) -> None:
        model, findings, self._target, *_ = claim
        known = model.variables
        self._switches, self._limit = list(range(len(known), len(known) + len(variables))), memory_limit
        tables = [_switched(findings, variable) for variable in variables]
        wider = Variables([*known.names, *map(_Switch, variables)], [*known.states, *[range(2)] * len(variables)])
        switched = Factors.listed(list(zip(self._switches, variables, strict=True)), tables)
        self._model = build(wider, Factors.of(model), switched, reals=model.of_scores().reals)
        states = filled(len(wider), UNOBSERVED)
        for variable in set(model.inputs).difference(variables):
            states[variable] = findings.states[variable]
        self._fixed = Findings(wider, states, {})

    def every(self) -> tuple[Floats, Floats]:
        """All subsets. Bit i of a subset's number says whether it has finding i."""
        count, kept = len(self._switches), [self._target, *self._switches[::-1]]
        tree = join_tree(self._model, question_given(self._fixed, joint=tuple(kept)), self._limit)
        cost = tree.cost
        if cost.is_lower_bound or cost.memory > _MOST_BYTES_AT_ONCE or memory.is_past(4 * cost.memory, self._limit):
            return self.some(all_subsets(count))
        root = calibrate(self._model, self._fixed, lay_out(self._model, tree, self._limit)).root.over(kept)
        # Only differences of ln Z are used, so the root's common scale is left out.
        numbers = root.numbers.reshape(-1, 1 << count)
        return np.logaddexp.reduce(arithmetic.logarithms(numbers)), arithmetic.proportions(numbers, 0)

    def some(self, chosen: Flags) -> tuple[Floats, Floats]:
        """The subsets in the columns of `chosen`, which has a row for each finding."""
        fixed, count = np.flatnonzero(self._fixed.states != UNOBSERVED), chosen.shape[1]
        columns = (*fixed.tolist(), *self._switches)
        pattern = Pattern(columns, (False,) * len(columns))
        batch = Batch(self._model, pattern, [self._target], min(count, MOST_ROWS), self._limit)
        log_z, beliefs = np.empty(count), np.empty((self._model.variables.cardinalities[self._target], count))

        def fill(blocks: Iterator[slice]) -> None:
            for block in blocks:
                progress.report("Weighing the findings", block.start / count)
                always = self._fixed.states[fixed, None].repeat(block.stop - block.start, axis=1)
                found = batch.run(np.vstack([always, chosen[:, block]]).astype(np.int32))
                log_z[block], beliefs[:, block] = found.log_z, found.marginal(self._target)

        batch.each_block(fill, count)
        return log_z, beliefs


class MeasuredSubsets(Subsets):
    """For a model with numbers. A subset is a row of a table, with a gap for each reading that it lacks.

    The belief in a target that is a number is its mean.
    """

    def __init__(self, claim: Claim, variables: list[int], memory_limit: float | None) -> None:
        super().__init__(claim, [each for each in variables if each not in claim.readings], memory_limit)
        self._claim, self._count = claim, len(variables)
        self._require_room()

    def _require_room(self) -> None:
        """Try the subset that is likely to be the hardest, so that a refusal does not wait for all the others."""
        from ..inference.mixed.measured import Case
        from ..inference.mixed.queries import MixedQueries

        claim, queries = self._claim, MixedQueries(self._model, self._limit)
        children = Counter(parent for node in claim.model.reals.nodes.values() for parent in node.weights)
        readings = {claim.name(at): value for at, value in claim.readings.items()}
        hub = max(readings, key=children.__getitem__, default=None)
        if children[hub]:
            del readings[hub]
        try:
            queries.program(Case(queries.equations, self._fixed.by_name() | readings).gaps)
        except TooLargeError as error:
            without = f" without {hub!r}" * bool(children[hub])
            raise TooLargeError(
                f"An explanation needs the answer for any subset of the findings, such as the readings alone{without}. "
                f"{error}"
            ) from None

    def every(self) -> tuple[Floats, Floats]:
        return self.some(all_subsets(self._count))

    def some(self, chosen: Flags) -> tuple[Floats, Floats]:
        from ..inference.mixed.equations import Equations
        from ..inference.mixed.kernels import Cases
        from ..inference.mixed.rows import Answers, RowProgram, groups_of, pattern_of

        claim, equations, count = self._claim, Equations(self._model), chosen.shape[1]
        states, numbers = ([], [equations.labels.index(claim.target_name)]) if claim.belief else ([self._target], [])
        log_z, beliefs = np.empty(count), np.empty((len(numbers) or len(claim.states), count))
        readings = [
            (equations.places[claim.name(at)], claim.model.reals.score(claim.name(at), value)[:, None])
            for at, value in sorted(claim.readings.items())
        ]

        def cases_of(subsets: Flags) -> Cases:
            codes = self._fixed.states.astype(np.int32)[:, None].repeat(subsets.shape[1], axis=1)
            codes[self._switches] = subsets[: len(self._switches)]
            values = np.full((len(equations), subsets.shape[1]), np.nan)
            for (place, value), has_it in zip(readings, subsets[len(self._switches) :], strict=True):
                values[place, has_it] = value
            return Cases(codes, values)

        def fill(program: RowProgram, rows: Integers, cases: Cases, parts: Iterator[slice]) -> None:
            for part in parts:
                found = Answers(program, equations.coefficients, Cases(*(each[:, part] for each in cases)))
                log_z[rows[part]] = found.log_z
                if not numbers:
                    beliefs[:, rows[part]] = found.marginal(self._target)
                    continue
                shares, (own, entries) = found.shares(), program.numbers.answers[numbers[0]]
                means, spreads = (
                    each[own] for each in program.numbers.describe(equations.coefficients, found.cases, shares)
                )
                if (scale := claim.model.reals.scales.get(claim.target_name)) is not None:
                    is_felt = shares[entries] > 0
                    means[is_felt] = scale.moments(means[is_felt], spreads[is_felt])[0]
                beliefs[0, rows[part]] = (shares[entries] * means).sum(axis=0) / shares[entries].sum(axis=0)

        step = max(_MOST_BYTES_AT_ONCE // (16 * (len(self._fixed.states) + len(equations))), 1)
        for start in range(0, count, step):
            for rows, cases, blocks in groups_of(equations, cases_of(chosen[:, start : start + step]), numbers):
                progress.report("Weighing the findings", start / count)
                wanted, pattern = blocks.describing(numbers), pattern_of(cases.codes)
                program = RowProgram(blocks, wanted, self._model, pattern, states, len(rows), self._limit)
                program.each_part(partial(fill, program, start + rows, cases), len(rows))
        return log_z, beliefs


def all_subsets(count: int) -> Flags:
    return (np.arange(1 << count) >> np.arange(count)[:, None] & 1).astype(bool)
