"""A model on its way to a file: names as text, tables as digits, and notes on what the format cannot keep."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from ...errors import FormatError
from ...model.acyclic import topological_order
from ...model.documentation import About
from ...model.evidence import Likelihood, OneOf, match_evidence
from ...model.families.linear_gaussian import GaussianNode
from ...model.flat.empty_rows import unfilled
from ...model.flat.model import FlatModel
from ...model.variables import first_repeated
from ...runtime.arrays import Floats
from . import cases, identifiers
from .annotations import EMPTY_ROWS_KEY, GRID_ORIGIN, GRID_STEP

NO_FACTOR = -1


class Family(NamedTuple):
    """A variable and its parents, by position, and the factor that is its conditional."""

    child: int
    parents: list[int]
    factor: int


class Outgoing:
    """What a writer reads. `all_notes` then says what the file has changed. Numbers follow the other variables."""

    bounds: Mapping[Hashable, tuple[str, str]] = {}  # outside which the samples of a number are rejected

    def __init__(self, model: FlatModel) -> None:
        self.model, self._variables = model, [*model.variables.names, *model.reals.nodes]
        if vectors := [name for name, node in model.reals.nodes.items() if node.is_vector]:
            raise FormatError(f"this format has no vectors, and {vectors[0]!r} is one.")
        self.notes: list[str] = []
        self.documentation = model.variables.documentation
        self._has_asked_about = False
        self._case_names: list[str] = []
        self._lacks_cases = any(self.documentation.cases.values())
        self._retyped: list[Hashable] = []
        self._scope, self._bounds = model.scope.tolist(), model.scope_start.tolist()
        self._lengths = model.variables.cardinalities[model.scope].tolist()
        self._offsets = (8 * model.table_start).tolist() if model.is_tabular and not model.has_logarithms else None
        self._values = model.values + 0.0  # turns -0.0, which some readers refuse, into 0.0

    @cached_property
    def names(self) -> list[str]:
        return self._as_text(self._variables, "variables")

    @cached_property
    def states(self) -> list[list[str]]:
        if self._are_states_text:
            texts: Any = self.model.variables.states
            return [*map(list, texts), *[[]] * (len(self.names) - len(texts))]
        pairs = zip_longest(self.names, self.model.variables.states, fillvalue=())
        return [self._as_text(states, f"states of {name!r}") for name, states in pairs]

    @cached_property
    def _are_states_text(self) -> bool:
        return {str}.issuperset(map(type, chain.from_iterable(self.model.variables.states)))

    def annotated(self) -> Collection[int]:
        """The nodes for which `about` or `carried` may have something. Most have none, and a writer need not ask."""
        self._has_asked_about, notes = True, self.documentation
        names = list(map(self.own_name, range(len(self.names))))
        if notes.cases or notes.empty_rows or not (self._are_states_text and {str}.issuperset(map(type, names))):
            return range(len(names))
        return {node for node, name in enumerate(names) if name in notes.nodes}

    def _as_text(self, names: Sequence[Hashable], what: str) -> list[str]:
        texts = list(map(str, names))
        if len(set(texts)) < len(texts):
            raise FormatError(f"two {what} are both spelled {first_repeated(texts)!r}. Rename one.")
        return texts

    @cached_property
    def families(self) -> list[Family]:
        return self._families()

    def _families(self) -> list[Family]:
        """One for each variable, in the model's order. Only a Bayesian network has them."""
        model = self.model
        if not self._variables:
            raise FormatError("this format cannot hold a model without variables.")
        if not model.is_directed:
            raise FormatError(
                "this format holds only Bayesian networks, with one conditional for each variable, and "
                f"{model.why_not_directed()}. Write a .uai file, or convert the model with to_directed."
            )
        families, scope, bounds = [], self._scope, self._bounds
        for child, factor in enumerate(model.child.argsort().tolist()):
            (parents := scope[bounds[factor] : bounds[factor + 1]]).remove(child)
            families.append(Family(child, parents, factor))
        numbers = enumerate(self._parents_of_numbers, len(families))
        return families + [Family(child, parents, NO_FACTOR) for child, parents in numbers]

    @cached_property
    def _place(self) -> dict[Hashable, int]:
        return {name: at for at, name in enumerate(self._variables)}

    @property
    def _parents_of_numbers(self) -> list[list[int]]:
        return [[self._place[parent] for parent in node.parents] for node in self.model.reals.nodes.values()]

    def gaussian(self, family: Family) -> GaussianNode:
        """A number's conditional. Its discrete parents come first in the family."""
        return self.model.reals.nodes[self.own_name(family.child)]

    def limits(self, node: int) -> str:
        """The attributes of an equation's definition."""
        return ' lower="{}" upper="{}"'.format(*own) if (own := self.bounds.get(self.own_name(node))) else ""

    def in_order(self) -> list[Family]:
        """The families with each number where the model has it."""
        places = [self._place[name] for name in self.model.names] if self.model.reals else []
        return [*map(self.families.__getitem__, places), *self.families[len(places) :]]

    def kind(self, node: int) -> str:
        """Or in a decision network "decision", "utility", or the "total" of the utilities."""
        return "chance" if node < len(self.model.variables.names) else "number"

    def remembered(self, family: Family) -> list[int]:
        """The parents that a decision has only because the format's decisions forget."""
        return []

    def parents_first(self) -> list[Family]:
        """The families in the model's order, except that no child comes before a parent."""
        met: set[int] = set()
        for family in (families := self.in_order()):
            if not met.issuperset(family.parents):
                break
            met.add(family.child)
        else:
            return families
        children_first = topological_order({family.child: family.parents for family in families[::-1]})
        return [self.families[child] for child in reversed(children_first)]

    def own_name(self, node: int) -> Hashable:
        return self._variables[node]

    def about(self, node: int, state_ids: Sequence[str] | None = None) -> About:
        """A node's documentation, with its states as the file calls them."""
        self._has_asked_about = True
        if not any(about := self.documentation.of(self.own_name(node))):
            return about
        ids = dict(zip(self.states[node], state_ids or self.states[node], strict=True))
        return about._replace(
            state_labels={ids[str(state)]: text for state, text in about.state_labels.items() if str(state) in ids},
            state_values={ids[str(state)]: value for state, value in about.state_values.items() if str(state) in ids},
        )

    @cached_property
    def _cases(self) -> dict[str, dict[Hashable, Any]]:
        """Those that fit the model, and that the format has not taken for a place of its own."""
        fitted = {str(name): cases.fitted_to(self.model, case) for name, case in self.documentation.cases.items()}
        found = {name: case for name, case in fitted.items() if case is not None}
        self._case_names, self._lacks_cases = list(found), len(found) < len(self.documentation.cases)
        return found

    def take_findings(self) -> dict[int, object]:
        """By node, for a format that holds one case: the unnamed one, or the only one."""
        name, known = next(iter(self._cases)) if len(self._cases) == 1 else "", self.model.variables
        case = self._cases.get(name, {})
        if not case or any(isinstance(finding, OneOf) for finding in case.values()):
            return {}
        del self._cases[name]
        if self._case_names == [""]:
            self._case_names = []
        hard = match_evidence(known, case).by_name()
        return {known.index[node]: own if isinstance(own, Likelihood) else hard[node] for node, own in case.items()}

    def take_plain_cases(self) -> dict[str, dict[int, int]]:
        """Positions of states by node, for a format that holds any named cases that have only states."""
        known, taken = self.model.variables, {}
        for name, case in list(self._cases.items()):
            are_states = all(cases.is_state(self.model, *pair) for pair in case.items())
            is_plain = name and name.isprintable() and name == name.strip()
            if is_plain and are_states and all(self.kind(self._place[node]) != "formula" for node in case):
                taken[name] = {self._place[k]: known.state_position(known.index[k], x) for k, x in case.items()}
                del self._cases[name]
        if not self._cases:
            self._case_names = []
        return taken

    @cached_property
    def _carried_findings(self) -> dict[Hashable, dict[str, Any]]:
        by_node: dict[Hashable, dict[str, Any]] = {}
        for name, case in self._cases.items():
            for node, finding in case.items():
                by_node.setdefault(node, {})[name] = cases.as_json(self.model, node, finding)
        return by_node

    def take_cases(self) -> dict[str, dict[Hashable, Any]]:
        """The saved cases that fit the model, in its own spelling, for a format that holds any number."""
        taken = {name: match_evidence(self.model.variables, case).by_name() for name, case in self._cases.items()}
        self._cases.clear()
        self._case_names = []
        return taken

    def positions(self) -> list[tuple[int, int]]:
        """Each node's centre. Those that the author did not place go below the rest, a row for each generation."""
        placed: list[Any] = [None] * len(self.families)
        for node in range(len(placed)) if self.documentation.nodes else ():
            placed[node] = self.documentation.of(self.own_name(node)).position
        (left, top), (across, down) = GRID_ORIGIN, GRID_STEP
        top = max((position[1] + down for position in placed if position), default=top)
        depth, filled = [0] * len(placed), [0] * len(placed)
        for child, parents, _ in self.parents_first():
            for parent in parents:
                if depth[parent] >= depth[child] and not placed[parent]:
                    depth[child] = depth[parent] + 1
        positions = []
        for row, position in zip(depth, placed, strict=True):
            positions.append(position or (left + across * filled[row], top + down * row))
            filled[row] += not position
        return positions

    def conditional(self, family: Family) -> Floats:
        """A family's table, child last."""
        child, _, factor = family
        if self._scope[self._bounds[factor + 1] - 1] == child:
            return self.table(factor)
        return self.model.family(factor)[1] + 0.0

    def table(self, factor: int) -> Floats:
        """Like `conditional`, it has no -0.0."""
        if self._offsets is None:
            return np.asarray(self.model.table(factor) + 0.0)
        shape = self._lengths[self._bounds[factor] : self._bounds[factor + 1]]
        return np.ndarray(shape, float, self._values, self._offsets[factor])

    @cached_property
    def empty_rows(self) -> dict[Hashable, list[int]]:
        """The numbers of the rows that hold only a filler, by the name of their node."""
        return {table.name: np.flatnonzero(table.is_empty).tolist() for table in unfilled(self.model)}

    def carried(self, node: int) -> dict[str, str]:
        """The kinds of a node's names, its findings, and its empty rows, for which other tools get the filler."""
        name, known = self.own_name(node), self.model.variables
        if node < len(self._variables):
            found, lost = identifiers.kinds(name, known.states[node] if node < len(known.names) else ())
        else:
            found, lost = {}, [name] * (self.kind(node) == "utility")
        self._retyped += [each for each in lost if not isinstance(each, str)][:1]
        if findings := self._carried_findings.get(name):
            found[cases.FINDINGS_KEY] = cases.packed(findings)
        if node == 0 and self._case_names:
            found[cases.NAMES_KEY] = cases.packed(self._case_names)
        rows = self.empty_rows.get(name)
        return found | {EMPTY_ROWS_KEY: " ".join(map(str, rows))} if rows else found

    def all_notes(self) -> list[str]:
        notes = list(self.notes)
        if self._retyped:
            name = self._retyped[0]
            notes.append(f"Names in this format are text, so {name!r} will be read back as {str(name)!r}.")
        lost = ["saved findings"] if self._lacks_cases else []
        if not self._has_asked_about and (self.documentation.nodes or any(self.documentation.network)):
            everything = [self.documentation.network, *self.documentation.nodes.values()]
            used = (field for at, field in enumerate(About._fields) if any(about[at] for about in everything))
            lost = [f"{field.replace('_', ' ').removesuffix('s')}s" for field in used] + lost
        if lost:
            notes.append(f"Left behind, since this format is written without them: {', '.join(lost)}.")
        return notes


def linear_text(bias: float, weights: Floats, parents: Sequence[str]) -> str:
    """Such as 1.5 - 2.0 * x."""
    pairs = zip(weights.tolist(), parents, strict=True)
    return repr(bias + 0.0) + "".join(f" {'-' if each < 0 else '+'} {abs(each)!r} * {name}" for each, name in pairs)
