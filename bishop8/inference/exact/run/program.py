"""`Program`: a join tree laid out for the kernels, and the refusal of one that does not fit."""

import math
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ....errors import TooLargeError
from ....runtime import memory
from ....runtime.arrays import Records
from ....runtime.wording import byte_size, listing
from ..kernels import loops, records, storage
from ..plan.tree import BYTES_PER_ENTRY, Cost, JoinTree

# Past this no machine has the memory or the time, and sizes could overflow 64 bits.
_MOST_CLIQUE_ENTRIES = 2.0**48
_MOST_CLIQUE_VARIABLES = 64
# A tree of fewer steps takes under 2 MB, which is not counted.
_FEW_STEPS = 5_000
_WORK_OF_MANY_TASKS = 1e11  # their list alone takes megabytes
_NO_TASKS, _NO_TERMS = np.zeros((0, 6), np.int64), np.zeros(0, np.int64)

# What a program adds to a tree that is kept.
_laid_out: WeakKeyDictionary[JoinTree, dict[str, Any]] = WeakKeyDictionary()

USE_APPROXIMATE = "For marginals with standard errors, use approximate (--method approximate)."
USE_BEST_FOUND = "For a good configuration and a bound on the best, use best_found (--map --method approximate)."


class PlanTooLargeError(TooLargeError):
    """A `TooLargeError` that carries the cost of the plan refused, and says what will work."""

    def __init__(self, cost: Cost, limit: float | None, advice: str = f"{USE_APPROXIMATE} {USE_BEST_FOUND}") -> None:
        super().__init__(cost, limit, advice)
        self.cost, self.limit, self.advice = cost, limit, advice

    def __str__(self) -> str:
        limit = "The system refused that much" if self.limit is None else f"The limit is {byte_size(self.limit)}"
        return (
            f"With the best order found, exact inference needs {self.cost}: {listing(self.cost.largest_clique, 12)}. "
            f"{limit}. Ask about fewer targets, observe some variables of that clique, or raise the memory limit. "
            f"{self.advice}"
        )


def tree_bytes(tree: JoinTree) -> int:
    """What a tree holds, with a run's notes on each of its tables."""
    if tree.counts.steps < _FEW_STEPS:
        return 0
    return tree.nbytes + BYTES_PER_ENTRY * records.STATUS_SIZE * tree.counts.tables


class Program:
    """Each table's place, each step's loops and each thread's tasks. Running it changes nothing in it.

    A tree past `memory_limit` is refused before anything large is allocated.
    """

    # Only in a program made by `specialised`: the one that it came from, and how many of its first steps and tasks
    # give the same results whatever the evidence.
    general: "Program | None" = None
    fixed_steps = fixed_tasks = 0

    def __init__(self, tree: JoinTree, memory_limit: float | None = None) -> None:
        self.tree, self.memory_limit = tree, memory_limit
        if tree.is_kept and (parts := _laid_out.get(tree)):
            vars(self).update(parts)
        else:
            self._lay_out()
            if tree.is_kept:
                parts = vars(self).copy()
                del parts["tree"], parts["memory_limit"]
                _laid_out[tree] = parts
        answer = math.prod(map(tree.shapes.cardinalities.item, tree.question.joint)) if tree.question.joint else 0
        self.require(self.memory + 2 * BYTES_PER_ENTRY * answer)

    def _lay_out(self) -> None:
        tree, memory_limit, counts, found = self.tree, self.memory_limit, self.tree.counts, self.tree.elimination
        entries = tree.cost.largest_clique_entries if tree.question.joint else found.largest_entries
        if not found.finished or entries > _MOST_CLIQUE_ENTRIES or found.treewidth >= _MOST_CLIQUE_VARIABLES:
            raise PlanTooLargeError(tree.cost, memory.allowance(memory_limit))
        if counts.work > _WORK_OF_MANY_TASKS and memory.is_past(tree.cost.memory, memory_limit):
            raise PlanTooLargeError(tree.cost, memory.allowance(memory_limit))
        layout = records.Layout(
            np.empty(counts.tables, records.TABLE), np.empty((counts.axes, 2), np.int64),
            np.empty(counts.steps, records.STEP), np.empty((counts.loops, 5), np.int64), _NO_TASKS, _NO_TERMS,
        )  # fmt: skip
        self._room, draft = np.zeros(1, records.SIZES), np.empty((records.MOST_LOOPS, loops.DRAFT_COLUMNS), np.int64)
        loops.arrange_loops(tree.arrays, tree.shapes, layout, self._room, draft)
        self.place(tree.tables, layout, counts.work)

    def place(self, planned: Records, layout: records.Layout, work: float) -> None:
        """Finish a layout whose steps have their loops: give the `planned` tables places, and deal out the tasks."""
        tables, axes, steps, step_loops, _, terms = layout
        tasks, sizes = np.empty((storage.most_tasks(len(steps), work), 6), np.int64), self._room.copy()
        layout, gaps = (
            records.Layout(tables, axes, steps, step_loops, tasks, terms),
            np.empty((storage.MOST_GAPS, 2), np.int64),
        )
        storage.place_tables(planned, self.tree.shapes.cardinalities, layout, sizes, gaps)
        tasks = tasks[: storage.deal_tasks(layout, work, self.fixed_steps, np.empty(len(steps), np.int64))]
        self.layout, self.work = records.Layout(tables, axes, steps, step_loops, tasks, terms), work
        self.sizes = records.Sizes(*sizes.item())
        self.memory = BYTES_PER_ENTRY * self.sizes.workspace + sum([array.nbytes for array in self.layout])

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Program, (self.tree, self.memory_limit)

    @property
    def cost(self) -> Cost:
        return replace(
            self.tree.cost, memory=self.memory + tree_bytes(self.tree), operations=int(self.tree.counts.work)
        )

    def require(self, needed: float) -> None:
        """Refuse to go on if that many bytes, and those of the tree, are past the limit."""
        needed += tree_bytes(self.tree)
        if memory.is_past(needed, self.memory_limit):
            raise PlanTooLargeError(replace(self.cost, memory=needed), memory.allowance(self.memory_limit))
