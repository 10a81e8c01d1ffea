"""`FactorGraph`: the model that users build. Every input is checked here, on its way in."""

from collections.abc import Collection, Hashable, Iterable
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ModelError
from ..runtime import notebook
from ..runtime.locking import lock
from ..runtime.wording import listing
from .base import Model
from .checks import as_table, check_hashable, flatten_scopes, normalised_rows
from .documentation import CASES, cases_in
from .draft import Draft, Single
from .factor_view import Factor
from .families.base import Family
from .families.forms import LOG_TABLE, TABLE
from .families.linear_gaussian import GaussianNode, LinearGaussian
from .flat.arrays import NO_CHILD
from .flat.building import Factors
from .flat.model import FlatModel, in_order_of_mention
from .flat.reals import Reals
from .key_columns import indexed
from .labels import has_labels, read_labelled, row_name
from .summing_out import sum_out
from .variables import States, as_names, checked_states, first_repeated

# Stands for a number that was named as a parent before it got its own conditional.
_UNDEFINED = GaussianNode({}, np.zeros(1), np.ones((1, 1)))


class FactorGraph(Model):
    """A distribution written as a product of factors (8.59), which need not be normalised.

    >>> g = FactorGraph()
    >>> g.add_variable("x1", states=[-1, 1])
    >>> g.add_factor(["x1", "x2"], [[3, 1], [1, 2]], name="fa")
    >>> g.states("x2")
    (0, 1)

    A call that raises leaves the graph as it was.
    """

    def __init__(self) -> None:
        self._draft = Draft()
        self._posterior: Any = None
        self._summary: Any = None

    @classmethod
    def from_flat(cls, flat: FlatModel) -> Self:
        """A model that starts as `flat` and can be edited."""
        graph = cls()
        graph._start_as(flat)
        return graph

    def _start_as(self, flat: FlatModel) -> None:
        self._draft, self._documentation = Draft.of(flat), flat.variables.documentation
        self._posterior = flat.posterior and flat.posterior.returning(edited=self._documented)
        self._summary = flat.summary

    def _copy(self) -> Self:
        return self.from_flat(self.flat())

    def __repr__(self) -> str:
        draft = self._draft
        variables, factors = len(draft.index) + len(draft.nodes), draft.factor_count + len(draft.nodes)
        factors += sum(each.is_open and name in draft.index for name, each in draft.formulas.items())
        return f"<{type(self).__name__}: {variables:,} variables, {factors:,} factors>"

    def _repr_html_(self) -> str:
        flat = self.flat()
        numbers = (
            Reals({name: node for name, node in flat.reals.nodes.items() if name not in flat.formulas})
            if flat.formulas
            else flat.reals
        )
        if not (flat.variables or flat.formulas) and numbers:
            return numbers.html(self)
        formulas = ((str(name), each.text) for name, each in flat.formulas.items())
        known = flat.variables
        variables = ((str(name), listing(known.states[at], quote=False)) for at, name in enumerate(known.names))
        factors = (Factor(flat, at)._cells() for at in range(flat.factor_count))
        return (
            notebook.table(self, ["Variable", "States"], variables, len(known))
            + notebook.table("", ["Factor", "Variables", "Kind"], factors, flat.factor_count)
            + (numbers.html("") if numbers else "")
            + (notebook.table("", ["Variable", "Formula"], formulas, len(flat.formulas)) if flat.formulas else "")
        )

    @property
    def variables(self) -> list[Hashable]:
        """The variables, discrete and real, in order of first mention."""
        draft = self._draft
        if not draft.nodes:
            return list(draft.index)
        return in_order_of_mention(zip(draft.index.values(), draft.index, strict=True), draft.nodes, draft.mentions)

    @property
    def edges(self) -> list[tuple[Hashable, Hashable]]:
        """The arrows of the conditionals and formulas, as (parent, child). A potential has none."""
        return self.flat().edges()

    def _node_names(self) -> Collection[Hashable]:
        return self.variables

    def _has_node(self, name: Hashable) -> bool:
        return self._draft.has(name)

    def states(self, variable: Hashable) -> tuple[Hashable, ...]:
        """The states of a discrete variable, in the order of its axis in tables."""
        if (name := self._draft.exact_name(variable)) not in self._draft.index:
            raise ModelError(f"{name!r} is a number, so it has no states.")
        return tuple(self._draft.states[self._draft.index[name]])

    def node(self, name: Hashable) -> GaussianNode:
        """The conditional of a real variable: its `weights`, `bias` and `variance`, as read-only arrays."""
        if (name := self._draft.exact_name(name)) not in self._draft.nodes:
            raise ModelError(f"{name!r} is discrete, so its table is among the factors.")
        self._draft.require_defined([name])
        return self._draft.nodes[name]

    @property
    def posterior(self) -> Any:
        """The Dirichlet posterior of the fit that gave this model, or None."""
        return self._posterior

    @property
    def summary(self) -> Any:
        """What `learn` did to each column, or None."""
        return self._summary

    @property
    def factors(self) -> list[Factor]:
        """The factors on discrete variables, in the order in which they were added."""
        flat = self.flat()
        return [Factor(flat, index) for index in range(flat.factor_count)]

    def add_variable(self, name: Hashable, states: int | Iterable[Hashable] = 2) -> None:
        """Declare a variable by its states, or by their count K for the states 0..K-1."""
        check_hashable([name])
        states = checked_states(name, states)
        if name not in self._draft.index:
            self._draft.add_variables([name], [states])
        elif (known := self.states(name)) != tuple(states):
            raise ModelError(
                f"The variable {name!r} already has the states {listing(known)}. "
                "Declare a variable once, before the factors that use it."
            )

    def add_factor(self, scope: Any, table: ArrayLike | Family, name: Hashable = None, *, log: bool = False) -> None:
        """Add a potential with one axis for each variable of `scope`, which may be empty.

        With `log`, the table holds logarithms (minus the energy of 8.41), of any size. In place of a
        table, give a structure such as `Parity()`; a conditional one, such as `NoisyOr`, has its child last.
        """
        names = as_names(scope, self.nodes)
        if isinstance(table, Family) and table.is_conditional and names and not log:
            self.add_conditional(names[-1], names[:-1], table, name)
            return
        self._check_name(name, names)
        what = f"the factor on ({listing(names)})" if name is None else f"the factor {name!r}"
        self._append(self._encoded(names, table, what, log), table, [], name)

    def add_conditional(
        self, child: Hashable, parents: Any, table: ArrayLike | Family, name: Hashable = None, *, cuts: Any = None
    ) -> None:
        """Add p(child | parents), a factor of (8.5).

        Parameters
        ----------
        child
            The variable. If it is new, the table gives its states.
        parents
            The variables that it depends on.
        table
            An array with the child on the last axis, or a dict or a DataFrame by state. Each row sums to 1. It may also
            be a family such as `NoisyOr`. With a `LinearGaussian`, the child is a number.
        name
            A name for the factor, in figures and traces.
        cuts
            For parents that are numbers, {parent: rising numbers}. The table has a row for each interval.
        """
        draft, parents = self._draft, as_names(parents, self.nodes)
        self._check_name(name, [*parents, child])
        if self._is_defined(child):
            raise ModelError(f"The variable {child!r} already has a conditional. Replace it with set_conditional.")
        if cuts is not None:
            from .formulas.adding import table_with_cuts

            states, text = table_with_cuts(draft, child, parents, table, cuts)
            self._put_formula(child, text, states)
        elif not isinstance(table, LinearGaussian):
            self._append(self._conditional(child, parents, table), table, [child], name)
        elif child in draft.index:
            raise ModelError(f"The variable {child!r} has states, so it cannot have a LinearGaussian.")
        elif name is not None:
            raise ModelError(f"The conditional of a number goes by the number's name, {child!r}, and takes no other.")
        else:
            draft.add_real(child, self._gaussian(child, parents, table))

    def add_formula(self, name: Hashable, formula: str, *, replace: bool = False) -> None:
        """Add a variable by a formula, which is parsed and never executed.

        With few outcomes the variable has states, which for a test are False and True. Otherwise it is a number.

        Parameters
        ----------
        name
            The variable.
        formula
            An expression in Python's syntax, which may hold distributions such as `Normal(mean, std)`. The names in it
            are the parents, and must exist.
        replace
            Whether it takes the place of the variable's conditional.

        Examples
        --------
        >>> import bishop8 as b8
        >>> g = b8.FactorGraph()
        >>> for pump in "abc":
        ...     g.add_formula(pump, "Bernoulli(0.1)")
        >>> g.add_formula("down", "at_least(2, a, b, c)")
        >>> b8.infer(g)["down"].round(3).to_dict()
        {False: 0.972, True: 0.028}
        """
        check_hashable([name])
        if self._is_defined(name) and not replace:
            raise ModelError(f"The variable {name!r} already has a conditional. To change it, pass replace=True.")
        self._draft.reals.refuse_scales("add_formula")
        self._put_formula(name, formula)

    @property
    def formulas(self) -> dict[Hashable, str]:
        """{variable: the text of its formula}."""
        return {name: formula.text for name, formula in self._draft.formulas.items()}

    def _is_defined(self, name: Hashable) -> bool:
        draft = self._draft
        is_number = name in draft.nodes and name not in draft.undefined
        return is_number or draft.index.get(name) in draft.conditional_of or name in draft.formulas

    def _put_formula(self, name: Hashable, text: str, states: States | None = None) -> None:
        from .formulas.adding import put_formula

        put_formula(self._draft, self._documented(), name, text, states)
        self._documentation = self._documentation.with_new_table(name)

    def set_conditional(self, child: Hashable, parents: Any, table: ArrayLike | Family) -> None:
        """Give a variable a new conditional, on the same parents or others. The table is as for `add_conditional`.

        It takes the place and the name of the old one, if there is one. The variables must all exist.
        """
        draft = self._draft  # a misspelt name must not make a new variable
        *parents, child = map(draft.exact_name, [*as_names(parents, self.nodes), child])
        if isinstance(table, LinearGaussian) != (child in draft.nodes):
            needs = "a number, so it needs" if child in draft.nodes else "discrete, so it cannot have"
            raise ModelError(f"{child!r} is {needs} a LinearGaussian.")
        if isinstance(table, LinearGaussian):
            node = self._gaussian(child, parents, table)
            draft.arrows.set_parents(child, parents)  # refuses a cycle
            draft.add_real(child, node)
            return
        new, old = self._conditional(child, parents, table), draft.conditional_of.get(draft.index[child])
        if old is not None and not isinstance(table, Family) and draft.refill(old, new):
            self._documentation = self._documentation.with_new_table(child)
            return
        draft.arrows.set_parents(child, parents)
        place = self._append(new, table, [child])
        if old is not None:
            draft.drop(old, place)

    def remove_variable(self, name: Hashable) -> None:
        """Take a variable out by summing over it, so that the others keep their joint distribution.

        A leaf simply goes. Children inherit its parents, and later children depend on earlier ones. In an undirected
        model, its factors become one factor on its neighbours.
        """
        name = self._draft.exact_name(name)
        marks = sum_out(self._draft, name, self._documentation.empty_rows)
        self._documentation = self._documentation._replace(empty_rows=marks)
        self._forget(name)

    def _forget(self, name: Hashable) -> None:
        """A case with a finding on a node that has gone would no longer be that case."""
        graph, nodes = self._editable()
        nodes.pop(name, None)
        for case, findings in cases_in(graph).items():
            if name in findings:
                del graph[CASES][case]

    def add_factors(self, scopes: Any, tables: ArrayLike | Family, *, log: bool = False) -> None:
        """Add m factors at once: `scopes` has shape (m, arity), with m tables or one table that all share."""
        count, arity, names = flatten_scopes(scopes)
        if count == 0:
            return
        if isinstance(tables, Family):
            if tables.is_conditional:
                raise ModelError(f"Add each {type(tables).__name__} on its own, with add_factor.")
            self._draft.append(self._structured(as_names(names, ()), count, tables, log))
            return
        states: list[States] = []
        if has_labels(tables):
            tables, states = self._aligned_tables(as_names(names, ()), count, tables, log)
        values = as_table(tables, log, "the tables")
        shared = values.ndim == arity
        if not shared and (values.ndim != arity + 1 or len(values) != count):
            raise ModelError(
                f"{count:,} scopes of {arity} variables need one table with {arity} axes, or {count:,} such "
                f"tables. The tables have shape {values.shape}."
            )
        shape = values.shape if shared else values.shape[1:]
        scopes = self._draft.declare(names, count, shape, states)
        self._draft.append(Factors.alike(scopes, values[None] if shared else values, LOG_TABLE if log else TABLE))

    def flat(self) -> FlatModel:
        """A snapshot of the model as flat arrays. Later additions do not change it."""
        draft, documentation = self._draft, self._documented()
        with lock:  # the first snapshot after an edit rearranges the draft, and several threads may ask at once
            if draft.snapshot is None:
                learnt = {"posterior": self._posterior and self._posterior.returning(), "summary": self._summary}
                draft.snapshot = self._completed(draft.flat(documentation).having(**learnt))
            elif draft.snapshot.variables.documentation is not documentation:
                draft.snapshot = draft.snapshot.documented(documentation)
            return draft.snapshot

    snapshot = flat

    def _with_undefined(self) -> tuple[FlatModel, set[Hashable]]:
        """A snapshot in which the numbers that still lack a conditional are standard normals; and their names."""
        if not (undefined := self._draft.undefined):
            return self.flat(), set()
        draft = deepcopy(self._draft)
        draft.undefined = set()
        return self._completed(draft.flat(self._documented())), set(undefined)

    def _completed(self, flat: FlatModel) -> FlatModel:
        """With whatever this kind of model adds to its factors."""
        return flat

    def _aligned_tables(self, names: list[Hashable], count: int, tables: Any, log: bool) -> tuple[Any, list[States]]:
        """Labelled tables in the order of the states on each axis: one for all scopes, or a list or rows of them."""
        arity, known = len(names) // count, self._draft.known_states(names)
        kinds = [{tuple(states) for states in known[axis::arity] if states} for axis in range(arity)]
        if any(len(kind) > 1 for kind in kinds):
            raise ModelError("The variables on one axis of a labelled table need the same states in the same order.")
        states: list[Any] = [next(iter(kind), None) for kind in kinds]
        read = partial(read_labelled, log=log, what="the tables", axes=arity)
        if isinstance(tables, list | tuple) and read(tables[0]).values.ndim == arity:
            states = read(tables[0]).aligned(names[:arity], states)[1]
            return [read(table).aligned(names[:arity], states)[0] for table in tables], states
        if (given := read(tables)).values.ndim != arity + 1:
            return given.aligned(names[:arity], states)
        scopes = names if arity == 1 else [tuple(names[at : at + arity]) for at in range(0, len(names), arity)]
        is_numbered = given.labels[0] == list(range(count))  # then the rows go by position
        values, states = given.aligned(["the scopes", *names[:arity]], [None if is_numbered else scopes, *states])
        return values, states[1:]

    def _check_name(self, name: Hashable, scope: list[Hashable]) -> None:
        check_hashable([name, *scope])
        if name in self._draft.taken:
            raise ModelError(f"There is already a factor named {name!r}.")

    def _append(self, factor: Single, table: Any, children: list[Hashable], name: Hashable = None) -> int:
        at = self._draft.add(factor, table if isinstance(table, Family) and children else None)
        if name is not None:
            self._draft.factor_names[at] = name
            self._draft.taken.add(name)
        for child in children:
            self._documentation = self._documentation.with_new_table(child)
        return at

    def _conditional(self, child: Hashable, parents: list[Hashable], table: ArrayLike | Family) -> Single:
        if isinstance(table, Family) and not table.is_conditional:
            raise ModelError(f"{table!r} is not a conditional; use add_factor.")
        self._draft.refuse_numbers(parents)
        return self._encoded([*parents, child], table, f"the conditional of {child!r}", is_conditional=True)

    def _gaussian(self, child: Hashable, parents: list[Hashable], family: LinearGaussian) -> GaussianNode:
        """The conditional of a number. Its parents are declared, once nothing more can go wrong."""
        draft, scope = self._draft, [*parents, child]
        if len(set(scope)) < len(scope):
            raise ModelError(f"The scope ({listing(scope)}) lists {first_repeated(scope)!r} twice.")
        if strays := [each for each in family.weights if each not in parents or each in draft.index]:
            cause = "is discrete: make the bias a table over it" if strays[0] in draft.index else "is not a parent"
            raise ModelError(f"{child!r} has a weight for {strays[0]!r}, which {cause}.")
        discrete = [each for each in parents if each not in family.weights]
        if lacking := [each for each in discrete if each in draft.nodes]:
            raise ModelError(
                f"{child!r} has no weight for {listing(lacking)}. Every parent that is a number needs one."
            )
        switches = dict(zip(discrete, draft.known_states(discrete), strict=True))
        node = family.node(child, {each: draft.nodes.get(each, _UNDEFINED) for each in family.weights}, switches)
        if draft.nodes.get(child, node).size != node.size and draft.arrows.children[child]:
            raise ModelError(f"The children of {child!r} take it to have {draft.nodes[child].size} components.")
        for parent in (each for each in parents if not draft.has(each)):
            if states := switches.get(parent):
                draft.add_variables([parent], [states])
            else:
                draft.add_real(parent, _UNDEFINED)
                draft.undefined.add(parent)
        return node

    def _encoded(
        self, names: list[Hashable], table: ArrayLike | Family, what: str, log: bool = False,
        is_conditional: bool = False,
    ) -> Single:  # fmt: skip
        """One factor. Its new variables are declared, once nothing more can go wrong."""
        if isinstance(table, Family):
            factor = self._structured(names, 1, table, log)
            scope, values, form = factor.scope.tolist(), factor.values, factor.form.item(0)
        else:
            known = self._draft.known_states(names)
            given = read_labelled(indexed(table, names, self._draft.known_states, what), log, what, len(names))
            values, states = given.aligned(names, known, fill=is_conditional)
            if is_conditional:
                values = normalised_rows(values, what, partial(_row_name, names, known, states))
            scope, form = self._draft.declare_one(names, values.shape, states), LOG_TABLE if log else TABLE
        return Single(scope, values, form, scope[-1] if is_conditional else NO_CHILD)

    def _structured(self, names: list[Hashable], count: int, structure: Family, log: bool) -> Factors:
        if log:
            raise ModelError(f"log=True is for tables, not for {structure!r}.")
        if not names and structure.is_conditional:
            raise ModelError(f"A {type(structure).__name__} needs its child in its scope.")
        arity, known = len(names) // count, self._draft.known_states(names)
        # Scopes whose variables have the same states are encoded once.
        kinds: dict[tuple[States | None, ...], int] = {}
        kind_of = np.array(
            [kinds.setdefault(tuple(known[row * arity : (row + 1) * arity]), len(kinds)) for row in range(count)]
        )
        first_rows = np.unique(kind_of, return_index=True)[1].tolist()
        encoded = [
            structure.encode(names[row * arity : (row + 1) * arity], states)
            for states, row in zip(kinds, first_rows, strict=True)
        ]
        if len({each.shape for each in encoded}) > 1:
            raise ModelError("The variables of one call to add_factors must have the same numbers of states.")
        tables, table = structure.for_batch(np.array([each.parameters for each in encoded]), kind_of, names)
        scopes = self._draft.declare(names, count, encoded[0].shape)
        return Factors.alike(scopes, tables, encoded[0].form, table)


def _row_name(names: list[Hashable], known: list[States | None], found: list[States], row: Any) -> str:
    """Nothing, if the table does not fit the variables' own states."""
    states = [own or each for own, each in zip(known, found, strict=True)]
    return row_name(names, states, row) if list(map(len, states)) == list(map(len, found)) else ""
