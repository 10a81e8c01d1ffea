"""`DecisionNetwork`: a Bayesian network with decisions and utilities, also called an influence diagram."""

from collections.abc import Collection, Hashable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ModelError
from ..runtime import notebook
from ..runtime.arrays import Floats
from ..runtime.wording import listing
from .base import as_written
from .checks import check_hashable
from .draft import Single
from .factor_graph import FactorGraph
from .families.base import Family
from .flat.decisions import FlatDecisions, Utility
from .flat.model import FlatModel
from .key_columns import indexed
from .labels import read_labelled
from .variables import States, as_names, first_repeated

_ONLY_CONDITIONALS = "A decision network holds no potentials. Use add_conditional, or add_utility."


class DecisionNetwork(FactorGraph):
    """A Bayesian network with decisions and utilities, also called an influence diagram. `decide` solves it.

    It starts empty, or as a copy of a Bayesian `network`. Chance variables are added as on a `FactorGraph`.

    >>> import bishop8 as b8
    >>> n = b8.DecisionNetwork(b8.example("asia"))
    >>> n.add_decision("treat", ["yes", "no"], knows="xray")
    >>> n.add_utility("health", ["tub", "treat"], [[-10, -100], [-1, 0]])
    >>> n
    <DecisionNetwork: 8 chance, 1 decision and 1 utility nodes>
    """

    def __init__(self, network: Any = None) -> None:
        super().__init__()
        self._knows: dict[Hashable, list[Hashable]] = {}
        self._utilities: dict[Hashable, tuple[list[Hashable], Floats]] = {}
        if network is not None:
            self._start_as(as_written(network))

    def _start_as(self, flat: FlatModel) -> None:
        super()._start_as(flat)
        if isinstance(flat, FlatDecisions):
            named = flat.variables.named
            self._knows = {
                flat.variables.names[at]: named(known) + flat.reads.get(at, []) for at, known in flat.knows.items()
            }
            self._utilities = {name: ([*named(scope), *own], table) for name, scope, table, own in flat.utilities}
        self._draft.snapshot = self._completed(flat)

    def _node_names(self) -> Collection[Hashable]:
        return [*self.variables, *self._utilities]

    def _has_node(self, name: Hashable) -> bool:
        return name in self._utilities or self._draft.has(name)

    def __repr__(self) -> str:
        decisions = len(self._knows)
        chance, utilities = len(self.variables) - decisions, len(self._utilities)
        return f"<DecisionNetwork: {chance:,} chance, {decisions:,} decision and {utilities:,} utility nodes>"

    def _repr_html_(self) -> str:
        rows = [(str(name), "decision", listing(known, quote=False)) for name, known in self._knows.items()]
        rows += [(str(name), "utility", listing(each[0], quote=False)) for name, each in self._utilities.items()]
        return super()._repr_html_() + notebook.table("", ["Node", "Kind", "Knows, or depends on"], rows, len(rows))

    @property
    def decisions(self) -> dict[Hashable, list[Hashable]]:
        """{decision: what it was said to know}."""
        return {name: list(known) for name, known in self._knows.items()}

    @property
    def utilities(self) -> dict[Hashable, tuple[list[Hashable], Floats]]:
        """{utility: (parents, read-only table)}."""
        return {name: (list(parents), table) for name, (parents, table) in self._utilities.items()}

    def add_decision(
        self, name: Hashable, options: int | Iterable[Hashable], knows: Any = (), *, replace: bool = False
    ) -> None:
        """Add a choice among `options`, made when the variables and decisions in `knows` are known.

        It also remembers each earlier decision, and all that was known then. With `replace`, a variable of the
        network becomes a decision, and loses its conditional.
        """
        known = as_names(knows, self.nodes)
        check_hashable([name, *known])
        if len({name, *known}) <= len(known):
            raise ModelError(f"The decision {name!r} and what it knows list {first_repeated([name, *known])!r} twice.")
        conditional = self._draft.conditional_of.get(self._draft.index.get(name, -1))
        if name in self._utilities or ((self._is_defined(name) or name in self._knows) and not replace):
            hint = "" if name in self._utilities else " To make it this decision, pass replace=True."
            raise ModelError(f"The network already has a node {name!r}.{hint}")
        self.add_variable(name, options)
        if conditional is not None:
            self._draft.drop(conditional)
        self._draft.formulas.pop(name, None)
        self._knows[name], self._draft.snapshot = known, None

    def add_utility(self, name: Hashable, parents: Any, table: ArrayLike) -> None:
        """Add a term to the total utility, with an axis for each parent. A cost is negative.

        One parent may be a number. It has no axis, and the table is then the utility of each unit of it.
        """
        names, what = as_names(parents, self.nodes), f"the utility {name!r}"
        check_hashable([name, *names])
        if self._has_node(name) or name in names:
            raise ModelError(f"The network already has a node {name!r}.")
        numbers = [each for each in names if each in self._draft.nodes]
        if len(numbers) > 1 or any(self._draft.nodes[each].is_vector for each in numbers):
            raise ModelError(f"The utility {name!r} can depend on one number only. Join them in a formula.")
        names = [each for each in names if each not in numbers]
        if not numbers:
            table = self._per_unit(names, table)
        table = indexed(table, names, self._draft.known_states, what)
        given = read_labelled(table, True, what, len(names))  # as logarithms, which may be negative too
        values, states = given.aligned(names, self._draft.known_states(names))
        if not np.isfinite(values).all():
            raise ModelError(f"There is an infinite entry in {what}. To rule something out, give it a large cost.")
        self._draft.declare_one(names, values.shape, states)
        values.flags.writeable = False
        self._utilities[name], self._draft.snapshot = (names + numbers, values), None

    def _per_unit(self, names: list[Hashable], table: Any) -> Any:
        """A formula with few values, such as '100 if burst else 0', has states. Like a number, it needs no axis."""
        made = {
            axis: states for axis, states in enumerate(self._draft.known_states(names))
            if names[axis] in self._draft.formulas and states and all(type(each) in (int, float) for each in states)
        }  # fmt: skip
        if len(made) == 1 and not hasattr(table, "items"):
            with suppress(TypeError, ValueError):  # whatever else it is, the reader of tables says so
                if (rates := np.asarray(table, float)).ndim == len(names) - 1:
                    axis, states = made.popitem()
                    return np.moveaxis(np.multiply.outer(rates, np.array(states)), -1, axis)
        return table

    def remove_variable(self, name: Hashable) -> None:
        """Take out a utility, or as on a `FactorGraph` a variable that no decision knows and no utility depends on."""
        check_hashable([name])
        if self._utilities.pop(name, None):
            self._documentation, self._draft.snapshot = self._documentation.with_new_table(name), None
            self._forget(name)
            return
        name = self._draft.exact_name(name)
        users = [decision for decision, known in self._knows.items() if name in known]
        if users := users + [utility for utility, (parents, _) in self._utilities.items() if name in parents]:
            raise ModelError(f"{name!r} cannot be removed while it has a link to {listing(users)}.")
        super().remove_variable(name)
        self._knows.pop(name, None)

    def add_factors(self, scopes: Any, tables: ArrayLike | Family, *, log: bool = False) -> None:
        """Refused, as is `add_factor` with a potential: the chance variables form a Bayesian network."""
        raise ModelError(_ONLY_CONDITIONALS)

    def _put_formula(self, name: Hashable, text: str, states: States | None = None) -> None:
        if name in self._knows or name in self._utilities:
            raise ModelError(f"{name!r} is a decision or a utility, so it cannot have a formula.")
        super()._put_formula(name, text, states)

    def _completed(self, flat: FlatModel) -> FlatDecisions:
        if both := [name for name in self._utilities if self._draft.has(name)]:
            raise ModelError(f"A utility cannot also be a variable or a parent, as {listing(both)} is.")
        place = flat.variables.positions
        seen = {flat.variables.position(name): known for name, known in self._knows.items()}
        knows = {at: place([each for each in known if each not in flat.reals]) for at, known in seen.items()}
        reads = {at: [each for each in known if each in flat.reals] for at, known in seen.items()}
        utilities = [
            Utility(name, place(parents[: table.ndim]), table, tuple(parents[table.ndim :]))
            for name, (parents, table) in self._utilities.items()
        ]
        return FlatDecisions(flat, knows, utilities, reads)

    def _encoded(
        self, names: list[Hashable], table: ArrayLike | Family, what: str, log: bool = False,
        is_conditional: bool = False,
    ) -> Single:  # fmt: skip
        if not is_conditional:
            raise ModelError(_ONLY_CONDITIONALS)
        if names[-1] in self._knows:
            raise ModelError(f"{names[-1]!r} is a decision, so it cannot have a conditional.")
        return super()._encoded(names, table, what, log, is_conditional)
