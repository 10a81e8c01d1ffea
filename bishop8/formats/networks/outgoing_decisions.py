"""A decision network on its way to a file. Its utilities are further nodes, after the variables, with no states."""

import math
from collections.abc import Hashable
from functools import cached_property
from itertools import count

import numpy as np

from ...errors import FormatError, ModelError
from ...model.flat.decisions import FlatDecisions
from ...runtime.arrays import Floats
from .outgoing import NO_FACTOR, Family, Outgoing


class OutgoingDecisions(Outgoing):
    model: FlatDecisions

    def __init__(self, model: FlatDecisions, extension: str) -> None:
        if extension not in (".xdsl", ".net", ".dne", ".dnet", ".xlsx"):
            raise FormatError("decisions and utilities can be written only to a .xdsl or .net file, .dne or .xlsx.")
        if names := [each.name for each in model.utilities if each.numbers]:
            raise FormatError(f"the utility {names[0]!r} depends on a number. Write a .b8 file, or discretise first.")
        super().__init__(model)
        self._utilities = dict(enumerate(model.utilities, len(self._variables)))
        self._forgets = extension == ".net"  # in Hugin, a decision knows only its parents
        self._has_total = extension == ".xdsl" and len(model.utilities) > 1  # GeNIe shows their sum in a node

    @cached_property
    def names(self) -> list[str]:
        names = self._as_text([*self._variables, *(each.name for each in self.model.utilities)], "nodes")
        total = next(name for at in count() if (name := f"Total{at or ''}") not in names)
        return names + [total] * self._has_total

    @cached_property
    def families(self) -> list[Family]:
        model = self.model
        factor_of = {child: factor for factor, child in enumerate(model.child.tolist())}
        parents = [self._given(variable) for variable in range(len(model.variables))] + self._parents_of_numbers
        for decision, situation in self._situations() if self._forgets else ():
            parents[decision] = list(dict.fromkeys([*parents[decision], *situation]))
        parents += [utility.scope for utility in model.utilities] + [list(self._utilities)] * self._has_total
        if lacking := [at for at in range(len(model.variables)) if at not in model.parents]:
            raise FormatError(f"there is no conditional for {self.names[lacking[0]]!r}.")
        return [Family(node, own, factor_of.get(node, NO_FACTOR)) for node, own in enumerate(parents)]

    def _given(self, variable: int) -> list[int]:
        return self.model.parents.get(variable, []) + [self._place[name] for name in self.model.reads.get(variable, ())]

    def remembered(self, family: Family) -> list[int]:
        return family.parents[len(self._given(family.child)) :] if family.child in self.model.knows else []

    def _situations(self) -> list[tuple[int, list[int]]]:
        """For each decision, what it knows or remembers that could bear on the choice."""
        from ...decisions.induction import plan_stages  # other files are written without the engine
        from ...decisions.problem import pose

        if self.model.reads and len(self.model.knows) > 1:
            raise FormatError("Hugin's decisions forget, and what ours remember is not known once one reads a number.")
        try:
            problem = pose(self.model, None, math.inf)
        except ModelError:  # no utility or no order, so nothing to remember
            return []
        stages, _ = plan_stages(problem, problem.beliefs.folded(problem.utilities))
        return [(stage.decision, stage.situation) for stage in stages]

    def own_name(self, node: int) -> Hashable:
        if self.kind(node) == "total":
            return None
        return self._utilities[node].name if node in self._utilities else super().own_name(node)

    def kind(self, node: int) -> str:
        if node < len(self._variables):
            return "decision" if node in self.model.knows else super().kind(node)
        return "utility" if node in self._utilities else "total"

    def conditional(self, family: Family) -> Floats:
        """For a utility, its table."""
        if family.child in self._utilities:
            return np.atleast_1d(self._utilities[family.child].table + 0.0)
        return super().conditional(family)
