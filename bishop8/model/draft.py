"""`Draft`: what a `FactorGraph` holds between snapshots. An edit takes time in proportion to what it touches."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import compress, islice, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import ModelError
from ..runtime.arrays import Floats, Integers, filled
from ..runtime.locking import lock
from ..runtime.wording import listing
from .acyclic import Arrows, parents_first
from .checks import check_hashable, distinct_names
from .documentation import Documentation
from .families.base import Family
from .families.forms import TABLE
from .families.linear_gaussian import GaussianNode
from .flat.arrays import NO_CHILD
from .flat.building import Factors, build
from .flat.model import FlatModel
from .flat.reals import Reals
from .names import is_hashable
from .variables import States, Variables, first_repeated, starts_of

if TYPE_CHECKING:
    from .families.formula import Formula

_NOTHING = Factors.listed([], [])
_NO_FACTORS = build(Variables([], []), _NOTHING)


class Single(NamedTuple):
    """One factor, with variables by position."""

    scope: list[int]
    values: Floats
    form: int = TABLE
    child: int = NO_CHILD


def _together(singles: Sequence[Single]) -> Factors:
    scopes, tables, forms, children = zip(*singles, strict=True)
    return Factors.listed(scopes, tables, forms, children)


class _Index:
    """Each variable's factors, and the arrows. It is made at the first edit, so that plain building pays nothing."""

    def __init__(self, factors: Factors, names: Sequence[Hashable], nodes: Mapping[Hashable, Any]) -> None:
        self._factors = np.arange(len(factors.child)).repeat(factors.arity)[np.argsort(factors.scope, kind="stable")]
        self._start = starts_of(np.bincount(factors.scope, minlength=len(names)))
        self.later: dict[int, list[int]] = defaultdict(list)
        parents: dict[Hashable, Any] = {name: node.parents for name, node in nodes.items()}
        is_own = (children := factors.child.repeat(factors.arity)) != NO_CHILD
        for parent, child in zip(factors.scope[is_own].tolist(), children[is_own].tolist(), strict=True):
            own = parents.setdefault(names[child], [])
            if parent != child:
                own.append(names[parent])
        self.arrows = Arrows(parents)

    def touching(self, variable: int) -> list[int]:
        start, end = self._start.take([variable, variable + 1], mode="clip")
        return self._factors[start:end].tolist() + self.later[variable]


class Draft:
    """Variables and factors by position. Those that an edit takes out leave holes, until the next snapshot."""

    def __init__(self) -> None:
        self.index: dict[Hashable, int] = {}
        self.names: list[Hashable] = []
        self.states: list[States] = []
        self.reals = Reals()
        self.mentions: dict[Hashable, int] = {}  # for real variables: how many discrete ones came before each
        self.undefined: set[Hashable] = set()  # real parents that await their own conditional
        self.factor_names: dict[int, Hashable] = {}
        self.taken: set[Hashable] = set()  # as factors' names
        self.structures: dict[int, Family] = {}
        self.conditional_of: dict[int, int] = {}
        self.formulas: dict[Hashable, Formula] = {}
        self.snapshot: FlatModel | None = None  # the latest, until something changes
        self._groups: list[Factors] = []
        self._firsts = [0]  # each group's first factor, and the end of the last
        self._singles: list[Single] = []  # the factors after those, which become a group when one is needed
        self._unshared: set[int] = set()  # the groups whose numbers no snapshot has
        self._starts: dict[int, tuple[Integers, Integers]] = {}  # of a group's scopes and tables
        self._dropped: set[int] = set()
        self._places: dict[int, int] = {}  # of factors that replaced others
        self._nodes: dict[Hashable, GaussianNode] | None = None  # the reals, once they are edited
        self._edits: _Index | None = None
        self._known: Variables | None = None
        self._lent: Reals | None = None

    def __getstate__(self) -> dict[str, Any]:
        with lock:  # another thread's snapshot may rearrange the draft while this state is pickled or copied
            return vars(self) | {"_groups": self._groups[:], "_firsts": self._firsts[:]}

    @classmethod
    def of(cls, flat: FlatModel) -> "Draft":
        draft, known = cls(), flat.variables
        draft.index, draft.names, draft.states = dict(known.index), list(known.names), list(known.states)
        draft.reals, draft._lent, draft.mentions = flat.reals, flat.reals, dict(flat.mentions)
        draft.factor_names, draft.taken = dict(flat.factor_names), set(flat.factor_names.values())
        draft.structures, draft.snapshot = dict(flat.structures), flat
        draft.formulas = dict(flat.formulas)
        conditionals = (flat.child != NO_CHILD).nonzero()[0]
        draft.conditional_of = dict(zip(flat.child[conditionals].tolist(), conditionals.tolist(), strict=True))
        draft._groups, draft._firsts = [Factors.of(flat)], [0, flat.factor_count]
        return draft

    @property
    def factor_count(self) -> int:
        return self._end - len(self._dropped)

    @property
    def _end(self) -> int:
        return self._firsts[-1] + len(self._singles)

    def _grouped(self) -> list[Factors]:
        if self._singles:
            self._groups.append(_together(self._singles))
            self._firsts.append(self._end)
            self._singles = []
        return self._groups or [_NOTHING]

    @property
    def nodes(self) -> Mapping[Hashable, GaussianNode]:
        return self.reals.nodes if self._nodes is None else self._nodes

    def flat(self, documentation: Documentation) -> FlatModel:
        """A checked snapshot. It closes the holes, and then shares its arrays with the draft."""
        self.require_defined(self.undefined)
        if not self.names and not self._end and self._nodes is None:  # only numbers, so nothing to check
            self._lent, known = self.reals, _NO_FACTORS.variables.documented(documentation)
            return _NO_FACTORS.having(variables=known, reals=self.reals, mentions=dict(self.mentions)).with_formulas(
                self.formulas
            )
        factors, mentions = Factors.joined(self._grouped()), self.mentions
        names, structures = dict(self.factor_names), dict(self.structures)
        if self._edits is not None:
            places = np.arange(self._firsts[-1])
            is_kept = filled(len(places), True, bool)
            is_kept[list(self._dropped)] = False
            kept = is_kept.nonzero()[0]
            places[list(self._places)] = list(self._places.values())
            factors = factors.selected(kept := kept[np.argsort(places[kept])])
            places[kept] = np.arange(len(kept))
            names = {int(places[at]): name for at, name in names.items()}
            structures = {int(places[at]): structure for at, structure in structures.items()}
            before = starts_of(np.bincount(np.fromiter(self.index.values(), np.int64), minlength=len(self.names)))
            child = np.where(factors.child == NO_CHILD, NO_CHILD, before[factors.child])
            factors = factors._replace(scope=before[factors.scope], child=child)
            mentions = {name: int(before[count]) for name, count in mentions.items()}
        states = list(self.states) if self._edits is None else [self.states[at] for at in self.index.values()]
        flat = build(
            Variables(list(self.index), states, documentation=documentation), factors, names=names,
            structures=structures, reals=self.reals if self._nodes is None else self.reals.having(self._nodes),
        ).with_formulas(self.formulas)  # fmt: skip
        flat.mentions = dict(mentions)
        if flat.open_formulas:
            parents_first(flat.parents_by_name())  # refuses a cycle
        if self._edits is not None or self._nodes is not None:
            vars(self).update(vars(Draft.of(flat)))
        self._groups, self._firsts, self.snapshot, self._lent = [factors], [0, len(factors.child)], None, flat.reals
        self._starts, self._unshared = {}, set()
        return flat

    def require_defined(self, names: Iterable[Hashable]) -> None:
        if lacking := self.undefined.intersection(names):
            raise ModelError(f"There is no conditional for {listing(lacking)}. Give each a LinearGaussian.")

    def exact_name(self, name: Any) -> Hashable:
        """A variable's own name, from any spelling of it."""
        if is_hashable(name) and (name in self.index or name in self.nodes):
            return name
        if (known := self._known) is None or (at := known.matcher.find(name)) is None or not self.has(known.names[at]):
            known = self._known = Variables(names := [*self.index, *self.nodes], [()] * len(names))
        return known.names[known.position(name)]

    def has(self, name: Hashable) -> bool:
        return name in self.index or name in self.nodes

    def known_states(self, names: Sequence[Hashable]) -> list[States | None]:
        try:
            return [None if at is None else self.states[at] for at in map(self.index.get, names)]
        except TypeError:
            check_hashable(list(names))
            raise

    def refuse_numbers(self, names: Sequence[Hashable]) -> None:
        if len(self.reals) and (numbers := [name for name in names if name in self.nodes]):
            raise ModelError(
                f"{numbers[0]!r} is a number, so it has no states. To make it a parent of a table, give cuts."
            )

    def add_variables(self, names: Sequence[Hashable], states: Sequence[States]) -> None:
        self.refuse_numbers(names)
        self.index.update(zip(names, range(len(self.names), len(self.names) + len(names)), strict=True))
        self.names += names
        self.states += states
        self.snapshot = None

    def declare(self, names: Any, count: int, shape: Sequence[int], states: Sequence[States] = ()) -> Integers:
        """Positions for `count` scopes of one shape. New variables take the `states` of their axis, or 0..K-1."""
        mentioned, local = distinct_names(names)
        local = local.reshape(count, len(shape))
        in_order = np.sort(local, axis=1)
        repeats = (in_order[:, 1:] == in_order[:, :-1]).any(axis=1)
        if repeats.any():
            start = int(repeats.argmax()) * len(shape)
            scope = [mentioned[at] for at in local.flat[start : start + len(shape)]]
            raise ModelError(f"The scope ({listing(scope)}) lists {first_repeated(scope)!r} twice.")

        positions = np.fromiter(map(self.index.get, mentioned, repeat(-1)), np.int64, len(mentioned))
        is_new = positions < 0
        axis_of = np.empty(len(mentioned), np.int64)
        axis_of[local] = np.arange(len(shape))
        cardinalities = np.array(shape, np.int64)[axis_of]
        cardinalities[~is_new] = [len(self.states[position]) for position in positions[~is_new].tolist()]
        misfits = cardinalities[local] != np.array(shape, np.int64)
        if misfits.any():
            row, axis = divmod(int(misfits.argmax()), len(shape))
            raise ModelError(
                f"The variable {mentioned[local[row, axis]]!r} has {cardinalities[local[row, axis]]} states, "
                f"but a table of shape {tuple(shape)} gives it {shape[axis]}."
            )

        states = states or [range(length) for length in shape]
        if len(set(states)) > 1 and count > 1:
            kind = np.array([states.index(each) for each in states])
            if (is_new[local] & (kind[axis_of[local]] != kind)).any():
                raise ModelError("The axes of this table list their labels differently. Declare the variables first.")

        positions[is_new] = np.arange(len(self.states), len(self.states) + is_new.sum())
        self.add_variables(list(compress(mentioned, is_new.tolist())), [states[at] for at in axis_of[is_new].tolist()])
        return positions[local]

    def declare_one(self, names: list[Hashable], shape: Sequence[int], states: Sequence[States]) -> list[int]:
        """One scope. If its variables all exist and fit, there is nothing to declare."""
        scope: list[Any] = list(map(self.index.get, names))
        if None not in scope:
            if [len(self.states[at]) for at in scope] == list(shape) and len(set(scope)) == len(scope):
                return scope
        elif len(set(names)) == len(names) and all(
            at is None or len(self.states[at]) == size for at, size in zip(scope, shape, strict=True)
        ):
            new = [axis for axis, at in enumerate(scope) if at is None]
            self.add_variables([names[axis] for axis in new], [states[axis] for axis in new])
            return [self.index[name] for name in names]
        return self.declare(names, 1, shape, states)[0].tolist()  # which names the fault

    def add(self, factor: Single, structure: Family | None = None) -> int:
        """Returns its position. A cycle among conditionals is found by the next snapshot."""
        at, self.snapshot = self._end, None
        self._singles.append(factor)
        self._note(at, factor.scope, factor.child)
        if structure is not None:
            self.structures[at] = structure
        return at

    def append(self, factors: Factors) -> None:
        """Add many at once."""
        self._grouped()
        first, self.snapshot = self._end, None
        self._groups.append(factors)
        self._firsts.append(first + len(factors.child))
        if self._edits is not None or (factors.child != NO_CHILD).any():
            scopes = iter(factors.scope.tolist())
            for at, (arity, child) in enumerate(zip(factors.arity.tolist(), factors.child.tolist(), strict=True)):
                self._note(first + at, list(islice(scopes, arity)), child)

    def _note(self, factor: int, scope: list[int], child: int) -> None:
        if child != NO_CHILD:
            self.conditional_of[child] = factor
            self.formulas.pop(self.names[child], None)
        if self._edits is not None:
            for variable in scope:
                self._edits.later[variable].append(factor)
            if child != NO_CHILD:
                self._link(self.names[child], [self.names[variable] for variable in scope if variable != child])

    def refill(self, factor: int, new: Single) -> bool:
        """Give a conditional other numbers, if nothing else about it changes. That spares closing a hole."""
        at, old = self._located(factor)
        group = self._groups[at]
        is_alike = (old.scope, old.form, len(old.values)) == (new.scope, new.form, new.values.size)
        if not is_alike or len(group.size) < len(group.table):  # some tables are shared
            return False
        if at not in self._unshared:
            self._groups[at] = group._replace(values=group.values.copy())
            self._unshared.add(at)
        self._located(factor)[1].values[:] = new.values.ravel()
        self.structures.pop(factor, None)
        self.formulas.pop(self.names[new.child], None)
        self.snapshot = None
        return True

    def _link(self, child: Hashable, parents: Sequence[Hashable]) -> None:
        if self._edits is not None:
            with suppress(ModelError):
                self._edits.arrows.set_parents(child, parents)

    def add_real(self, name: Hashable, node: GaussianNode) -> None:
        """A real variable's first conditional, or a new one. Its parents exist."""
        if self.reals.scales and not self.reals.scales.keys().isdisjoint([name, *node.weights]):
            self.reals.refuse_scales("A new conditional")
        if name not in self.nodes:
            self.mentions[name] = len(self.names)
        if self._nodes is None and name not in self.reals:
            self.reals = self.reals.copy() if self.reals is self._lent else self.reals
            self.reals.add(name, node)
        else:
            self._own_nodes()[name] = node
        self.undefined.discard(name)
        self.formulas.pop(name, None)
        self._link(name, node.parents)
        self.snapshot = None

    def add_formula(self, name: Hashable, formula: "Formula") -> None:
        """The variable exists, and has its factor or its node unless the formula is open."""
        self.formulas[name], self.snapshot = formula, None
        if formula.is_open:
            self._link(name, formula.parents)

    def _own_nodes(self) -> dict[Hashable, GaussianNode]:
        if self._nodes is None:
            self._nodes = dict(self.reals.nodes)
        return self._nodes

    def _editing(self) -> _Index:
        if self._edits is None:
            opened = {name: formula for name, formula in self.formulas.items() if formula.is_open}
            self._edits = _Index(Factors.joined(self._grouped()), self.names, {**self.nodes, **opened})
        return self._edits

    @property
    def arrows(self) -> Arrows:
        return self._editing().arrows

    def touching(self, variable: int) -> list[int]:
        return [factor for factor in self._editing().touching(variable) if factor not in self._dropped]

    def _located(self, factor: int) -> tuple[int, Single]:
        """Its group, and the factor with a view of its numbers."""
        groups = self._grouped()
        group = groups[at := bisect_right(self._firsts, factor) - 1]
        if at not in self._starts:
            self._starts[at] = starts_of(group.arity), starts_of(group.size)
        (scope_start, value_start), own = self._starts[at], factor - self._firsts[at]
        scope, table = group.scope[scope_start.item(own) : scope_start.item(own + 1)].tolist(), group.table.item(own)
        values = group.values[value_start.item(table) : value_start.item(table + 1)]
        return at, Single(scope, values, group.form.item(table), group.child.item(own))

    def some(self, factors: Sequence[int]) -> Factors:
        return _together([self._located(factor)[1] for factor in factors]) if factors else _NOTHING

    def drop(self, factor: int, successor: int | None = None) -> None:
        """A `successor` takes the factor's place and its name."""
        self._editing()
        self._dropped.add(factor)
        self.structures.pop(factor, None)
        if (child := self._located(factor)[1].child) != NO_CHILD and self.conditional_of[child] == factor:
            del self.conditional_of[child]
            self._link(self.names[child], ())
        if successor is not None:
            self._places[successor] = self._places.get(factor, factor)
        if factor in self.factor_names:
            name = self.factor_names.pop(factor)
            if successor is None:
                self.taken.remove(name)
            else:
                self.factor_names[successor] = name
        self.snapshot = None

    def forget(self, name: Hashable) -> None:
        """Take out a variable that no factor and no other conditional mentions."""
        self.arrows.set_parents(name, ())
        self.formulas.pop(name, None)
        if self.index.pop(name, None) is None:
            del self._own_nodes()[name]
            self.mentions.pop(name, None)
            self.undefined.discard(name)
        self.snapshot = None
