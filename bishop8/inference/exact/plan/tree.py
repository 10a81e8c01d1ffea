"""`JoinTree`: which tables are multiplied, and which variables then go. It holds shapes, never numbers or offsets."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....errors import TooLargeError
from ....graphs.greedy import ABSENT, KEPT
from ....graphs.ordering import Elimination
from ....model.flat.arrays import Shapes
from ....model.flat.lowering import Origins, RunningValue
from ....model.flat.model import NORMALISED
from ....model.variables import Variables
from ....runtime.arrays import Flags, Integers
from ....runtime.wording import amount, byte_size
from ..kernels import joining, records
from ..kernels.records import MAXIMUM, NONE, ONE, TreeCounts

BYTES_PER_ENTRY = 8
_MOST_AXES = 1 << 26
_WORTH_COUNTING = 2_000  # variables. For fewer, spare room is cheaper.


class Question(NamedTuple):
    """What to compute, by position. It says which variables have evidence, never what that evidence is."""

    observed: Flags
    soft: tuple[int, ...] = ()
    marginals: Flags | None = None  # wanted, one by one
    joint: tuple[int, ...] = ()  # wanted together, in the root
    stages: Integers | None = None  # variables go from stage 0 up; even stages sum, and odd ones maximise
    derivatives: Flags | None = None  # wanted, by these factors
    keep_messages: bool = False  # the inward ones; with `marginals`, all the outward ones too
    keep_constants: bool = False  # variables with one state stay in the tree
    row_tolerance: float = NORMALISED  # a conditional whose rows miss 1 by more is never pruned

    def key(self) -> Hashable:
        observed, soft, marginals, joint, stages, derivatives = self[:6]
        return (
            observed.tobytes(), soft, marginals is None or marginals.tobytes(), joint,
            stages is None or stages.tobytes(), derivatives is None or derivatives.tobytes(), self[6:],
        )  # fmt: skip

    def copy(self) -> "Question":
        return Question._make([part.copy() if type(part) is np.ndarray else part for part in self])


@dataclass(frozen=True)
class Cost:
    """What one run of a plan takes. For a model far too wide to plan, planning stops part of the way."""

    memory: float  # bytes
    operations: float  # multiplications
    largest_clique: tuple[Hashable, ...]
    largest_clique_entries: float
    treewidth: int  # of the triangulation found, so at least that of the graph
    is_lower_bound: bool = False

    def __str__(self) -> str:
        bound = "over " if self.is_lower_bound else ""
        return (
            f"{bound}{byte_size(min(self.memory, 1e307))} and {amount(self.operations)} multiplications; "
            "the largest clique "
            f"{'reached' if self.is_lower_bound else 'has'} {len(self.largest_clique)} variables and "
            f"{amount(self.largest_clique_entries)} entries"
        )

    def named(self, variables: Variables) -> "Cost":
        """With names in place of positions, and without hidden variables."""
        names = (variables.names[at] for at in self.largest_clique if isinstance(at, int) and at < len(variables))
        return replace(self, largest_clique=tuple(name for name in names if not isinstance(name, RunningValue)))


class Part(NamedTuple):
    """The size of the part of a model that a question needs."""

    variables: int
    factors: int
    links: int
    isolated: int  # variables that no factor has

    @classmethod
    def of(cls, shapes: Shapes, stages: Integers, relevant: Flags) -> "Part":
        uses = np.bincount(shapes.scope[relevant.repeat(np.diff(shapes.scope_start))], minlength=len(stages))
        uses = uses[stages != ABSENT]
        return cls(len(uses), int(relevant.sum()), int(uses.sum()), int((uses == 0).sum()))

    @property
    def items(self) -> int:
        return self.variables + self.factors + self.links

    @classmethod
    def at_most(cls, shapes: Shapes) -> "Part":
        return cls(len(shapes.cardinalities), len(shapes.child), len(shapes.scope), len(shapes.cardinalities))


class JoinTree:
    """The steps that answer one question. Step s multiplies the tables `left` and `right` into the table `out`.

    It exists however large its tables are. Only if the search for an order gave up has it no steps.
    """

    is_kept = False  # for later questions

    def __init__(
        self, shapes: Shapes, question: Question, stages: Integers, relevant: Flags, elimination: Elimination,
        origins: Origins | None = None,
    ) -> None:  # fmt: skip
        self.shapes, self.question, self.stages, self.relevant = shapes, question, stages, relevant
        self.elimination, self.origins = elimination, origins
        order = elimination.order if elimination.finished else elimination.order[:0]
        if question.joint and elimination.finished:
            order = np.append(order, np.array([v for v in question.joint if stages[v] == KEPT], np.int64))
        if not elimination.finished:  # its inputs would never be read
            stages, relevant = np.full_like(stages, ABSENT), np.zeros_like(relevant)
        part = Part.at_most(shapes) if len(stages) <= _WORTH_COUNTING else Part.of(shapes, stages, relevant)
        axis_room = 16 * part.links + 8 * part.variables + 64
        while not self._join(order, stages, relevant, part, axis_room):
            if axis_room > max(_MOST_AXES, 256 * len(shapes.scope)):
                raise TooLargeError(f"The cliques would list more than {axis_room:,} variables in all.")
            del self.arrays, self.tables, self.steps, self.marginal_table  # before the next try takes more
            axis_room *= 4

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Join again on loading. The arrays have spare room, which holds whatever was in that memory before."""
        return JoinTree, (self.shapes, self.question, self.stages, self.relevant, self.elimination, self.origins)

    def _join(self, order: Integers, stages: Integers, relevant: Flags, part: Part, axis_room: int) -> bool:
        question, count = self.question, len(self.stages)
        goes_out = self.elimination.finished and not (question.marginals is None and question.derivatives is None)
        most_inputs = 1 + part.factors + len(question.soft) + part.isolated
        # A step joins two tables, and then sends two messages back, or else sums out or reads off one variable.
        most_steps = 3 * most_inputs + 2 * part.variables if goes_out else most_inputs + part.variables
        tree = records.Tree(
            np.zeros(1, records.COUNTS), np.empty(most_inputs + most_steps, records.TREE_TABLE),
            np.empty(axis_room, np.int64), np.empty(most_steps, records.TREE_STEP),
            np.empty(count, records.TREE_VARIABLE), np.empty(count, np.int64),
        )  # fmt: skip
        joining.add_inputs(tree, self.shapes, relevant, stages, np.array(question.soft, np.int64))
        joining.add_inward_steps(tree, order, np.empty(joining.WINDOW, np.int64))
        keep_tables = question.keep_messages or question.stages is not None
        if goes_out and tree.counts[0]["axes"] <= axis_room:
            wanted = records.Wanted(
                np.zeros(count, bool) if question.marginals is None else question.marginals,
                np.zeros(len(self.relevant), bool) if question.derivatives is None else question.derivatives,
                question.keep_messages and question.marginals is not None, keep_tables,
            )  # fmt: skip
            joining.add_outward_steps(tree, wanted)
        self.arrays, self.counts = tree, TreeCounts(*tree.counts.item())
        self.tables, self.steps = tree.tables[: self.counts.tables], tree.steps[: self.counts.steps]
        self.root, self.marginal_table = self.counts.root, tree.marginal_table
        if keep_tables and not goes_out:
            self.tables["last_use"] = NONE
        return self.counts.axes <= axis_room

    @property
    def nbytes(self) -> int:
        return sum([array.nbytes for array in self.arrays])

    def scope(self, table: int) -> list[int]:
        start = self.tables["axis_start"].item(table)
        return sorted(self.arrays.axes[start : start + self.tables["axis_count"].item(table)].tolist())

    def dropped(self, step: int) -> list[int]:
        """The variables that a step takes out."""
        left, right, out, *_ = self.steps.item(step)
        return sorted({*self.scope(left), *self.scope(right)}.difference(self.scope(out)))

    def outward(self, table: int) -> int:
        """The table that holds the message back to this one. Nothing comes back to a root but the number one."""
        record = self.tables[table]
        if record["outward"] == NONE and NONE < record["consumer"] < self.counts.eliminating_steps:
            raise LookupError(f"The question did not ask for the message back to table {table}.")
        return max(int(record["outward"]), ONE)

    @cached_property
    def cost(self) -> Cost:
        """With variables by position. Its memory is that of the results alive at once; a program needs a bit more."""
        found, joint = self.elimination, list(self.question.joint)
        clique, entries = sorted(found.largest_clique.tolist()), found.largest_entries
        with np.errstate(over="ignore", invalid="ignore"):
            if joint and (size := float(self.shapes.cardinalities[joint].prod(dtype=float))) > entries:
                clique, entries = joint, size
            results = self.tables[self.tables["producer"] != NONE]
            freed = np.bincount(results["last_use"] + 1, results["size"], len(results) + 1)[1:]
            peak = float(np.nanmax(np.cumsum(results["size"] - freed) + freed, initial=0))
        work = self.counts.work
        if not found.finished:
            peak, work = entries / self.shapes.cardinalities.max(), max(found.entries, entries)
        return Cost(BYTES_PER_ENTRY * peak, work, tuple(clique), entries, found.treewidth, not found.finished)

    def listing(self, variables: Sequence[Hashable], factor_label: Callable[[int], Hashable]) -> list[str]:
        """Each step as an equation, such as `m1(F) = sum over B of p(B) * p(G|B,F)`."""

        def written(table: int) -> str:
            record, scope = self.tables[table], ",".join(str(variables[v]) for v in self.scope(table))
            if record["factor"] != NONE:
                return str(factor_label(record["factor"]))
            if record["likelihood"] != NONE:
                return f"likelihood({variables[record['likelihood']]})"
            return "1" if record["producer"] == NONE else f"m{record['producer'] + 1}({scope})"

        lines = []
        for step, (left, right, out, operation, _) in enumerate(self.steps.tolist()):
            gone = self.dropped(step)
            over = f"{'max' if operation == MAXIMUM else 'sum'} over {','.join(str(variables[v]) for v in gone)} of "
            product = " * ".join(written(table) for table in (left, right) if table != ONE)
            lines.append(f"{written(out)} = {over if gone else ''}{product}")
        return lines
