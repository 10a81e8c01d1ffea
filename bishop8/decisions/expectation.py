"""The expectation of one utility, for every state of what is known, as one run of the exact engine."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..inference.exact.plan.planning import calibrate, plan_program, question_given
from ..model.acyclic import topological_order
from ..model.evidence import match_evidence
from ..model.families.forms import LOG_TABLE, TABLE
from ..model.flat.building import Factors, build
from ..model.flat.lowering import RunningValue
from ..model.table_algebra import ScopedTable, aligned
from ..model.variables import Variables
from ..runtime.arithmetic import EXPONENT_UNIT
from ..runtime.arrays import Flags, Floats
from .amounts import find_means, net, take_apart

BEFORE_ALL = -1  # the time of the evidence
_ROW_ERROR = 1e-14  # a row that is this near to a sum of 1 needs no normalising


class Needs(NamedTuple):
    """All that p(some variables | everything known) depends on."""

    conditionals: list[int]  # by child
    given: list[int]


class Beliefs:
    """Conditionals by child, and the time from which each variable is known. The evidence is already in the tables.

    The children in `in_logs` have tables of logarithms, since a reading's likelihoods can lie too far apart for floats.
    """

    def __init__(
        self, variables: Variables, conditionals: Mapping[int, ScopedTable], known_from: Mapping[int, int],
        memory_limit: float | None, in_logs: Container[int] = (),
    ) -> None:  # fmt: skip
        self.variables, self.conditionals, self.known_from = variables, conditionals, known_from
        self.memory_limit, self.in_logs = memory_limit, in_logs
        self.children: dict[int, list[int]] = defaultdict(list, {child: [] for child in conditionals})
        for child, (scope, _) in conditionals.items():
            for parent in set(scope) - {child}:
                self.children[parent].append(child)
        self.parents_first = topological_order(self.children)
        self._telling_from: dict[int, float] = {}  # when a variable or one of its descendants is first known
        for variable in reversed(self.parents_first):
            below = (self._telling_from[child] for child in self.children[variable])
            self._telling_from[variable] = min([known_from.get(variable, math.inf), *below])

    def knowing(self, known_from: Mapping[int, int], policies: Iterable[ScopedTable] = ()) -> "Beliefs":
        """With the evidence and just these variables known, and with a conditional for some more decisions."""
        seen = {variable: since for variable, since in self.known_from.items() if since == BEFORE_ALL}
        conditionals = {**self.conditionals, **{scope[-1]: (scope, table) for scope, table in policies}}
        return Beliefs(self.variables, conditionals, {**seen, **known_from}, self.memory_limit, self.in_logs)

    def needs(self, targets: Iterable[int], time: int) -> Needs:
        """The ends of the paths from the targets that are not blocked (8.2.2), and the conditionals on those paths."""
        conditionals: set[int] = set()
        given, reached = [], set(targets)
        pending = list(reached)
        while pending:
            if self.known_from.get(variable := pending.pop(), math.inf) <= time:
                given.append(variable)
                continue
            telling = (child for child in self.children[variable] if self._telling_from[child] <= time)
            for child in {variable, *telling} - conditionals:
                conditionals.add(child)
                pending += (new := set(self.conditionals[child][0]) - reached)
                reached |= new
        return Needs(sorted(conditionals), sorted(given))

    def folded(self, utilities: Iterable[ScopedTable]) -> list[ScopedTable]:
        """Utilities with the same expected sum, whatever is known. Those along a hidden chain become one.

        If neither x nor a descendant is ever known, all the u over x and its parents give way to the sum over x of
        p(x | parents) u. Children go first, as in (8.52), so the chain is walked once and not once for each utility.
        """
        hidden = (variable for variable in self.parents_first if self._telling_from[variable] == math.inf)
        rank = {variable: at for at, variable in enumerate(hidden)}
        waiting: dict[int | None, list[ScopedTable]] = defaultdict(list)

        def put(scope: Sequence[int], table: Floats) -> None:
            last = max(rank.keys() & scope, key=rank.__getitem__, default=None)
            fits = last is not None and set(scope) <= set(self.conditionals[last][0])  # so no table or clique grows
            waiting[last if fits else None].append((list(scope), table))

        for utility in utilities:
            put(*utility)
        for variable in reversed(rank):
            if not (terms := waiting.pop(variable, None)):
                continue
            family, rows = self.conditionals[variable]
            if np.abs(rows.sum(axis := family.index(variable)) - 1).max() > _ROW_ERROR:
                waiting[None] += terms  # rounded rows also weigh their parents, as they do in `infer`
                continue
            total = sum(aligned(table, scope, family) for scope, table in terms)
            gains, losses = ((rows * np.maximum(sign * total, 0)).sum(axis) for sign in (1, -1))
            put([other for other in family if other != variable], net(gains, losses))
        return waiting[None]

    def expectation(self, utility: ScopedTable, needs: Needs) -> tuple[Floats, Flags]:
        """E[u | given] = sum of p u / sum of p, with an axis for each given variable; and where the sum of p is not 0.

        The engine multiplies numbers that are not negative. So one more variable, never summed out, selects the
        factor 1, the gains in u or its losses, and the root holds all three sums.
        """
        scope, table = utility
        if not needs.conditionals:
            return aligned(table, scope, sorted(scope)), np.ones([1] * len(scope), bool)
        take_apart(table.ravel(), parts := np.empty((table.size, 3)))
        sums = self._sums(needs, scope, parts.reshape(*table.shape, 3))
        means, is_possible = np.empty((2, sums.size // 3)), np.empty(sums.size // 3, bool)
        find_means(sums.ravel().reshape(-1, 3), means, is_possible)
        return net(*means).reshape(sums.shape[:-1]), is_possible.reshape(sums.shape[:-1])

    def conditional(self, variable: int, needs: Needs) -> Floats:
        """p(variable | given), with the variable last. A row that cannot arise is all 0."""
        ones = np.ones([self.variables.cardinalities[variable], 1])
        sums = self._sums(Needs(needs.conditionals, [*needs.given, variable]), [variable], ones)[..., 0]
        is_positive = sums.real > 0
        largest = sums.imag.max(axis=-1, keepdims=True, where=is_positive, initial=-np.inf)
        exponents = np.subtract(sums.imag, largest, out=np.zeros(sums.shape), where=is_positive)
        rows = np.ldexp(sums.real, np.rint(exponents * EXPONENT_UNIT).astype(np.int64))
        return np.divide(rows, rows.sum(axis=-1, keepdims=True), out=rows, where=is_positive)

    def can_arise(self, scope: Sequence[int], time: int) -> Flags:
        """Whether each state of these variables has a probability above 0."""
        needs = Needs(self.needs(scope, time).conditionals, list(scope))
        return self._sums(needs, scope, np.ones([*self.variables.cardinalities[list(scope)], 1])).real[..., 0] > 0

    def _sums(self, needs: Needs, scope: Sequence[int], parts: Floats) -> Floats:
        """The conditionals times each of the parts, summed down to the given variables.

        The sums are narrow or wide numbers, and lack a common scale.
        """
        selector = len(self.variables)
        factors = [*(self.conditionals[child] for child in needs.conditionals), ([*scope, selector], parts)]
        scopes, tables = zip(*factors, strict=True)
        used = sorted({variable for each in scopes for variable in each})
        index = {variable: at for at, variable in enumerate(used)}
        names = [*self.variables.named(used[:-1]), RunningValue(-1, 0)]  # errors leave out a hidden variable
        variables = Variables(names, [*(self.variables.states[at] for at in used[:-1]), range(parts.shape[-1])])
        forms = [LOG_TABLE if child in self.in_logs else TABLE for child in (*needs.conditionals, selector)]
        model = build(variables, Factors.listed(scopes, tables, forms, index=index))
        nothing, joint = match_evidence(variables, None), [index[variable] for variable in (*needs.given, selector)]
        program = plan_program(model, question_given(nothing, joint=tuple(joint)), self.memory_limit)
        return calibrate(model, nothing, program, strict=False).root.over(joint).numbers
