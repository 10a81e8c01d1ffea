"""A Bayesian network put together from a file's declarations, with every fault traced to its place."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, compress
from operator import floordiv
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ...errors import FormatError, ModelError, TooLargeError
from ...model.checks import first_bad_entry
from ...model.decision_network import DecisionNetwork
from ...model.documentation import Documentation, EmptyRows
from ...model.factor_graph import FactorGraph
from ...model.families.base import Family
from ...model.families.forms import TABLE
from ...model.families.linear_gaussian import GaussianNode
from ...model.flat.building import Factors, build
from ...model.flat.empty_rows import Unfilled, holds_filler
from ...model.flat.model import FlatModel
from ...model.flat.reals import NO_REALS
from ...model.gaussian_network import GaussianNetwork
from ...model.variables import States, Variables, checked_states, first_repeated
from ...runtime.arrays import Floats, filled
from ...runtime.wording import amount, listing, suggestion
from ..files import MOST_AXES, MOST_ENTRIES, NOT_DECODED, UNDECODED
from . import identifiers, printing, rounding
from .annotations import EMPTY_ROWS_KEY, Annotations, has_ours

if TYPE_CHECKING:
    from ...model.formulas.terms import Term

Place: TypeAlias = object  # a position in a file's text, or an element of its XML
# The shape that a table's numbers have as they are written, and the transposition that puts its axes in our order.
Turn: TypeAlias = tuple[Sequence[int], Sequence[int]]
Pieces: TypeAlias = Iterable[
    tuple[Place, list[str], int]
]  # of a table: where each is, its words, and how many it needs

_WORDS_AT_A_TIME = 1 << 16


class NetworkBuilder:
    """Takes all the variables, then their tables. `place` turns a reader's position into words.

    Variables and states go by what the file calls them, which may be stand-ins (see `identifiers`).
    """

    def __init__(self, place: Callable[[Any], str]) -> None:
        self._place = place
        self.states: dict[str, Sequence[str]] = {}
        self._lacking_table: dict[str, Place] = {}
        self._positions: dict[Hashable, int] = {}
        self._own_names: dict[str, Hashable] = {}
        self._taken: set[Hashable] = set()
        self._own_states: dict[Hashable, States] = {}
        self._scopes: list[tuple[str, ...]] = []
        self._values: list[Floats] = []  # runs of one table or several
        self._sizes: list[int] = []
        self._waiting: list[tuple[Place, str, Sequence[str], int, int, Turn | None, bool, Pieces]] = []
        self._words: list[str] = []  # of the tables that are waiting
        self._forms: list[int] = []
        self._structures: dict[int, Family] = {}
        self.reals: dict[str, int] = {}  # for each number, how many discrete variables were declared before it
        self._gaussians: dict[Hashable, GaussianNode] = {}
        self._formulas: list[tuple[Place, Callable[[FactorGraph], None]]] = []
        self._entries = 0
        self.annotations = Annotations()
        self._empty: dict[Hashable, tuple[Place, str, Sequence[str], np.ndarray]] = {}  # by a node's own name
        self._utility_called: dict[str, str] = {}
        self._additions: list[tuple[Place, Callable[[DecisionNetwork], None]]] = []

    def error(self, at: Place, message: str) -> FormatError:
        is_undecoded = UNDECODED in message or ascii(UNDECODED)[1:-1] in message
        return FormatError(f"{self._place(at)}: {NOT_DECODED if is_undecoded else message}")

    @contextmanager
    def _blaming(self, at: Place) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            raise self.error(at, str(error)) from None

    def unsupported(self, at: Place, name: str, kind: str) -> FormatError:
        return self.error(
            at, f"the {kind[:40]} node {name!r} is not supported: bishop8 reads discrete chance nodes, "
            "in XDSL, NET, DNE and PGMX files decisions and utilities, and in XDSL, NET and DNE equations.",
        )  # fmt: skip

    def add_variable(
        self, at: Place, name: str, states: Sequence[str], carried: Mapping[str, str] | None = None
    ) -> None:
        """`carried` has the node's user-defined attributes."""
        own_name, own_states = self._declared(at, name, states, carried)
        if not 0 < len(set(own_states)) == len(own_states):
            with self._blaming(at):
                checked_states(own_name, own_states)
        self._own_states[own_name] = tuple(own_states)
        self.states[name], self._positions[name] = states, len(self._positions)

    def add_number(self, at: Place, name: str, carried: Mapping[str, str]) -> None:
        self._declared(at, name, (), carried)
        self.reals[name] = len(self._positions)

    def _declared(
        self, at: Place, name: str, states: Sequence[str], carried: Mapping[str, str] | None
    ) -> tuple[Hashable, Sequence[Hashable]]:
        """A new variable's own name and states."""
        if UNDECODED in name or UNDECODED in "".join(states):
            raise self.error(at, NOT_DECODED)
        own_name: Hashable = name
        own_states: Sequence[Hashable] = states
        if carried and has_ours(carried):
            own_name, own_states = identifiers.retyped(*identifiers.restored(name, states, carried), carried)
            self.annotations.take_carried(name, carried)
        if name in self.states or name in self.reals or own_name in self._taken:
            raise self.error(at, f"the variable {own_name!r} is declared twice.")
        self._taken.add(own_name)
        self._own_names[name], self._lacking_table[name] = own_name, at
        return own_name, own_states

    def own_name(self, utility: str, carried: Mapping[str, str]) -> str:
        """The name for `add_utility` of what the file calls a utility, whose documentation then follows it."""
        own = str(self._own_names.setdefault(utility, identifiers.restored(utility, (), carried)[0]))
        self._utility_called[own] = utility
        self.annotations.take_empty_rows(utility, carried)
        return own

    def check_family(self, at: Place, child: str, parents: Sequence[str]) -> None:
        for name in (family := (child, *parents)):
            if name not in self.states and name not in self.reals:
                raise self.error(at, f"the variable {name!r} is not declared.{suggestion(name, self.states)}")
        if child not in self._lacking_table:
            raise self.error(at, f"the variable {child!r} has two tables.")
        if len(set(family)) < len(family):
            raise self.error(at, f"the family of {child!r} lists {first_repeated(family)!r} twice.")

    def cardinalities(self, at: Place, child: str, parents: Sequence[str]) -> tuple[int, ...]:
        """The numbers of states in a family that still needs its conditional, child last."""
        self.check_family(at, child, parents)
        shape = []
        for name in (*parents, child):
            if name not in self.states:
                raise self.error(at, f"{child!r} has a table, so it cannot have the continuous parent {name!r}.")
            shape.append(len(self.states[name]))
        return tuple(shape)

    def parents_of_number(self, at: Place, child: str, parents: Sequence[str]) -> tuple[list[str], list[str]]:
        """Those that are discrete, and those that are numbers."""
        self.check_family(at, child, parents)
        if len(switches := [name for name in parents if name in self.states]) > MOST_AXES - 4:
            raise TooLargeError(
                f"{self._place(at)}: {child!r} has {len(switches):,} discrete parents; the limit is {MOST_AXES - 4}."
            )
        return switches, [name for name in parents if name in self.reals]

    def reserve(self, at: Place, child: str, entries: int) -> None:
        """Call it before allocating a number's conditional: it enforces the limit."""
        self._entries += entries
        if self._entries > MOST_ENTRIES:
            raise TooLargeError(
                f"{self._place(at)}: {child!r} has {amount(entries)} numbers; the limit for a file is {MOST_ENTRIES:,}."
            )

    def add_gaussian(self, child: str, node: GaussianNode) -> None:
        """Its parents go by what the file calls them."""
        own = self._own_names
        weights = {own[str(parent)]: each for parent, each in node.weights.items()}
        switches = tuple(own[str(each)] for each in node.switches)
        self._gaussians[own[child]] = replace(node, weights=weights, switches=switches)
        del self._lacking_table[child]

    def own(self, name: str) -> tuple[Hashable, States]:
        """The own name and states of what the file calls a variable."""
        return self._own_names[name], self._own_states.get(self._own_names[name], ())

    def add_later(
        self, at: Place, child: str | None, parents: Sequence[str], add: Callable[[FactorGraph], None]
    ) -> None:
        """`add` gives the child its conditional once the graph is made. A number has a stand-in until then."""
        if child is not None:
            self.check_family(at, child, parents)
            del self._lacking_table[child]
        if child in self.reals:
            self._gaussians[self._own_names[child]] = GaussianNode({}, np.zeros(1), np.ones((1, 1)))
        self._formulas.append((at, add))

    def add_formula(self, at: Place, child: str, parents: Sequence[str], term: "Term") -> None:
        """The term is as parsed, and has the file's names for variables and states."""
        from ...model.formulas.parsing import spelt, text_of

        def renamed(part: "Term") -> "Term":
            tested = next((each.value for each in part.args if each.op == "name" and each.value in self.states), None)
            pairs = zip(self.states[tested], map(str, self.own(tested)[1]), strict=True) if tested else ()
            own = dict(pairs) if len(part.args) == 2 else {}
            return part.having(
                *(replace(x, value=own.get(x.value, x.value)) if x.op == "constant" else renamed(x) for x in part.args)
            )

        self.check_family(at, child, parents)
        text = text_of(renamed(term), spell=lambda name: spelt(self._own_names[name]) if name in parents else name)
        self.add_later(at, child, parents, lambda graph: graph.add_formula(self._own_names[child], text, replace=True))

    def shape_of(self, at: Place, child: str, parents: Sequence[str]) -> tuple[int, ...]:
        """The shape of a child's table, child last. Call it before allocating one: it enforces the limits."""
        shape = self.cardinalities(at, child, parents)
        if len(shape) > MOST_AXES:
            raise TooLargeError(
                f"{self._place(at)}: {child!r} has {len(parents):,} parents; the limit for a table is {MOST_AXES - 1}."
            )
        if self._entries + math.prod(shape) > MOST_ENTRIES:
            raise TooLargeError(
                f"{self._place(at)}: the table of {child!r} has {amount(math.prod(shape))} entries; "
                f"the limit for a file is {MOST_ENTRIES:,}."
            )
        return shape

    def numbers(self, at: Place, child: str, words: Sequence[str], count: int) -> list[float]:
        """`count` numbers that belong to a child's table."""
        try:
            numbers = list(map(float, words))
        except ValueError as error:
            raise self.error(at, f"in the table of {child!r}, {str(error)[:100]}.") from None
        if len(numbers) != count:
            raise self.error(at, f"expected {count:,} numbers for {child!r}, found {len(numbers):,}.")
        if 0.0 in numbers and (word := rounding.first_vanished(numbers, words)):
            raise self.error(at, f"{word[:40]} in the table of {child!r} is too small for a float.")
        return numbers

    def row_name(self, parents: Sequence[str], row: int) -> str:
        if not parents:
            return "the row"
        positions = np.unravel_index(row, [len(self.states[name]) for name in parents])
        return f"the row ({', '.join(self.states[name][int(at)] for name, at in zip(parents, positions, strict=True))})"

    def distributions(
        self, at: Place, rows: Floats, printed: Iterable[str] | None, describe: Callable[[int], str]
    ) -> Floats:
        """Rows checked and normalised.

        `printed` yields the numbers as written, in any order, and is read only if a row misses 1. Without it
        the rows are weights, which may have any positive sum.
        """
        if bad := first_bad_entry(rows := rounding.without_tiny_negatives(rows)):
            raise self.error(at, f"{describe(bad[0] // rows.shape[1])} has {bad[1]}.")
        row = rounding.first_weightless_row(rows) if printed is None else rounding.first_wrong_row(rows, printed)
        if row is not None:
            raise self.error(at, f"{describe(row)} sums to {sum(rows[row].tolist()):.6g}, not 1.")
        return rounding.normalised(rows)

    def add_table(
        self, at: Place, child: str, parents: Sequence[str], rows: Floats, printed: Iterable[str] | None
    ) -> None:
        """Add p(child | parents): a row for each combination of parents, the last one changing fastest.

        The family has been through `shape_of`.
        """
        self._settle()
        self._values.append(table := self._checked(at, child, parents, rows, printed))
        self._add(child, parents, TABLE, table.size)
        self._entries += table.size

    def add_printed(
        self, at: Place, child: str, parents: Sequence[str], shape: Sequence[int], words: list[str],
        turn: Turn | None = None, are_weights: bool = False, pieces: Pieces = (),
    ) -> None:  # fmt: skip
        """The same from the numbers as they are written, which wait to be read with those of other tables.

        `shape` is from `shape_of`. `pieces` is read only to place a fault.
        """
        if len(words) != (size := math.prod(shape)):
            self._settle()
            self.table_numbers(at, child, words, size, pieces)
        self._waiting.append((at, child, parents, size, shape[-1], turn, are_weights, pieces))
        self._words += words
        self._add(child, parents, TABLE, size)
        self._entries += size
        if len(self._words) > _WORDS_AT_A_TIME:
            self._settle()

    def _settle(self) -> None:
        """Read and check the waiting tables at once. Only if one needs a closer look does each get it."""
        if not (waiting := self._waiting):
            return
        words, self._waiting, self._words = self._words, [], []
        _, _, _, sizes, widths, turns, _, _ = zip(*waiting, strict=True)
        starts = list(accumulate(sizes, initial=0))
        if not self.annotations.empty_rows and (values := printing.floats_of(words)) is not None:
            for start, size, turn in compress(zip(starts, sizes, turns, strict=False), turns):
                run = values[start : start + size]
                run[:] = _turned(run, turn)
            row_widths = np.array(widths).repeat(list(map(floordiv, sizes, widths)))
            if (values := rounding.if_faultless(values, row_widths)) is not None:
                self._values.append(values)
                return
        for start, (at, child, parents, size, _, turn, are_weights, pieces) in zip(starts, waiting, strict=False):
            rows = np.array(self.table_numbers(at, child, own := words[start : start + size], size, pieces))
            rows = _turned(rows, turn) if turn else rows
            self._values.append(self._checked(at, child, parents, rows, None if are_weights else own))

    def table_numbers(self, at: Place, child: str, words: list[str], size: int, pieces: Pieces) -> list[float]:
        """A table's numbers. A fault in them is reported at its piece, if there are any."""
        try:
            return self.numbers(at, child, words, size)
        except FormatError as error:
            fault = error
        for place, own, count in pieces:
            self.numbers(place, child, own, count)
        raise fault

    def _checked(
        self, at: Place, child: str, parents: Sequence[str], rows: Floats, printed: Iterable[str] | None
    ) -> Floats:
        rows = np.asarray(rows, float).reshape(-1, width := len(self.states[child]))
        if (table := rounding.if_faultless(rows.ravel(), filled(len(rows), width))) is None:
            is_empty = np.count_nonzero(rows, axis=1) == 0
            self.require_unreachable(at, child, parents, is_empty, "sums to 0, not 1")
            rows = np.where(is_empty[:, None], 1 / width, rows)
            table = self.distributions(at, rows, printed, lambda row: f"{self.row_name(parents, row)} of {child!r}")
        self._mark_again(at, child, parents, table.reshape(rows.shape), is_utility=False)
        return table

    def require_unreachable(
        self, at: Place, name: str, parents: Sequence[str], is_empty: np.ndarray, fault: str
    ) -> None:
        """Have `finish` refuse the file if the parents' combination in one of these rows can occur."""
        self._settle()  # faults are listed in the file's order
        if is_empty.any():
            own = self._own_names[name]
            is_empty = is_empty | self._empty[own][3] if own in self._empty else is_empty
            self._empty[own] = at, f"of {name!r} {fault}", parents, is_empty

    def _mark_again(self, at: Place, name: str, parents: Sequence[str], table: Floats, is_utility: bool) -> None:
        """The rows that `write` marked as empty, but for those that have been filled in since."""
        if rows := self.annotations.empty_rows.get(name):
            is_filler = holds_filler(table, is_utility).ravel()
            is_empty = is_filler & np.isin(np.arange(len(is_filler)), rows)
            self.require_unreachable(at, name, parents, is_empty, f"is marked as empty by {EMPTY_ROWS_KEY}")

    def add_structure(self, at: Place, child: str, parents: Sequence[str], structure: Family) -> None:
        self.cardinalities(at, child, parents)
        with self._blaming(at):
            encoded = structure.encode([*parents, child], [self.states[name] for name in (*parents, child)])
        self._structures[len(self._scopes)] = structure
        self._settle()
        self._values.append(encoded.parameters)
        self._add(child, parents, encoded.form, encoded.parameters.size)

    def add_decision(self, at: Place, name: str, knows: Sequence[str]) -> None:
        """Make a declared variable a decision, in place of giving it a table."""
        self.check_family(at, name, knows)
        del self._lacking_table[name]
        own, *known = (self._own_names[each] for each in (name, *knows))
        self._additions.append((at, lambda network: network.add_decision(own, self._own_states[own], known)))

    def utility_shape(self, at: Place, name: str, parents: Sequence[str]) -> tuple[int, ...]:
        """Call it before allocating a utility's table: it enforces the limits. A utility is not declared."""
        if numbers := [parent for parent in parents if parent in self.reals]:
            raise self.error(at, f"the utility {name!r} is a table, so cannot depend on the number {numbers[0]!r}.")
        if unknown := [parent for parent in parents if parent not in self.states]:
            raise self.error(at, f"the parent {unknown[0]!r} of {name!r} is not a chance node or a decision.")
        shape = tuple(len(self.states[parent]) for parent in parents)
        if len(shape) >= MOST_AXES or self._entries + math.prod(shape) > MOST_ENTRIES:
            raise TooLargeError(
                f"{self._place(at)}: the table of {name!r} has {len(shape):,} axes and {amount(math.prod(shape))} "
                f"entries; the limits for a file are {MOST_AXES - 1} and {MOST_ENTRIES:,}."
            )
        return shape

    def add_utility(self, at: Place, name: str, parents: Sequence[str], values: Floats | Sequence[float]) -> None:
        """Add a term of the total utility, with the last parent changing fastest."""
        if UNDECODED in name:
            raise self.error(at, NOT_DECODED)
        table = np.reshape(values, self.utility_shape(at, name, parents))
        self._entries += table.size
        self._mark_again(at, self._utility_called.get(name, name), parents, table, is_utility=True)
        own = [self._own_names[parent] for parent in parents]
        self._additions.append((at, lambda network: network.add_utility(name, own, table)))

    def _add(self, child: str, parents: Sequence[str], form: int, size: int) -> None:
        self._scopes.append((*parents, child))
        self._forms.append(form)
        self._sizes.append(size)
        del self._lacking_table[child]

    def finish(self, end: Place) -> FactorGraph:
        self._settle()
        if not (self.states or self.reals):
            raise self.error(end, "the file declares no variables.")
        if self._lacking_table:
            at = next(iter(self._lacking_table.values()))
            raise self.error(at, f"there is no table for {listing(self._lacking_table)}. Is the file cut off?")
        variables = Variables(
            list(self._own_states), list(self._own_states.values()), documentation=self._documentation()
        )
        children = [self._positions[scope[-1]] for scope in self._scopes]
        factors = Factors.listed(self._scopes, self._values, self._forms, children, self._positions)
        factors = factors._replace(size=np.array(self._sizes, np.int64))
        with self._blaming(end):
            reals = NO_REALS.having(self._gaussians) if self.reals else NO_REALS
            chance = build(variables, factors, structures=self._structures, reals=reals)
        if self.reals:
            chance = chance.having(mentions={self._own_names[name]: at for name, at in self.reals.items()})
        self._check_empty_rows(chance)
        if self._formulas:
            graph = FactorGraph.from_flat(chance)
            for at, complete in self._formulas:
                with self._blaming(at):
                    complete(graph)
            with self._blaming(end):
                chance = graph.flat()
        if not self._additions:
            return (FactorGraph if self.states or chance.formulas else GaussianNetwork).from_flat(chance)
        network = DecisionNetwork(FactorGraph.from_flat(chance))
        for at, add in self._additions:
            with self._blaming(at):
                add(network)
        with self._blaming(end):
            network.flat()
        return network

    def _documentation(self) -> Documentation:
        mentioned = self.states.keys() & self.annotations.with_states()
        own_states = {
            name: dict(zip(self.states[name], self._own_states[self._own_names[name]], strict=True))
            for name in mentioned
        }
        return self.annotations.finished(self._own_names, own_states, self._empty_rows())

    def _empty_rows(self) -> dict[Hashable, EmptyRows]:
        marks: dict[Hashable, EmptyRows] = {}
        for name, (_, _, parents, is_empty) in self._empty.items():
            own = tuple(self._own_names[parent] for parent in parents)
            marks[name] = EmptyRows(own, tuple(tuple(self._own_states[each]) for each in own), is_empty.tobytes())
        return marks

    def _check_empty_rows(self, model: FlatModel) -> None:
        if not self._empty:
            return
        from ...inference.exact.questions.empty_rows import first_reachable  # other files are read without the engine

        tables = []
        for name, (_, _, parents, is_empty) in self._empty.items():
            scope = [self._positions[parent] for parent in parents]
            tables.append(Unfilled(name, None, scope, is_empty.reshape(model.variables.cardinalities[scope])))
        try:
            found = first_reachable(model, tables)
        except TooLargeError:
            at, fault, parents, is_empty = next(iter(self._empty.values()))
            raise TooLargeError(
                f"{self._place(at)}: {self.row_name(parents, int(is_empty.argmax()))} {fault}, and the network is too "
                "wide to tell whether that combination can occur. Fill in the empty rows."
            ) from None
        if found:
            at, fault, parents, _ = self._empty[found[0].name]
            reason = ", and that combination of parents can occur" if parents else ""
            raise self.error(at, f"{self.row_name(parents, found[1])} {fault}{reason}.")


def _turned(values: Floats, turn: Turn) -> Floats:
    return values.reshape(turn[0]).transpose(turn[1]).ravel()
