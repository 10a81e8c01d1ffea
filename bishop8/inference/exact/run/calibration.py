"""`Calibration`: a program run on numbers and evidence. Every exact answer is a reading of one.

This is the only Python that turns offsets into tables. It knows variables and factors by position, never by name.
"""

import math
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....model.flat.arrays import Potentials, Tables
from ....model.flat.survey import wide_potentials
from ....model.table_algebra import aligned, log_sum
from ....runtime import arithmetic, progress, workers
from ....runtime.arithmetic import EXPONENT_UNIT, LN2
from ....runtime.arrays import Floats, Integers
from ..kernels import propagation, readout, records
from ..kernels.propagation import OUTCOME, RUNNING
from ..kernels.records import EXPONENT, HIGH, LOW, NONE, OFFSET, STATUS_SIZE
from .program import PlanTooLargeError, Program

# Waking another thread costs about as much as this many multiplications.
_WORK_PER_THREAD = 1_000_000
_ONE = np.ones(1)


class Table(NamedTuple):
    """`numbers` * 2^exponent * exp(log_scale), with an axis for each variable. The numbers are narrow or wide."""

    variables: list[int]
    numbers: Floats
    exponent: int = 0
    log_scale: float = 0.0

    def over(self, scope: Sequence[int]) -> "Table":
        """The same with its axes in this order. One that it lacks has length 1, since it is constant along that."""
        return Table(list(scope), aligned(self.numbers, self.variables, scope), self.exponent, self.log_scale)

    def wide(self) -> Floats:
        """The numbers with their exponent, as wide ones."""
        numbers = self.numbers if np.iscomplexobj(self.numbers) else arithmetic.widen(self.numbers)
        return numbers + 1j * (self.exponent / EXPONENT_UNIT)

    def logs(self) -> Floats:
        # Adding up the exponents first keeps the digits of a logarithm near zero.
        return arithmetic.logarithms(self.wide()) + self.log_scale


class Calibration:
    """One finished propagation. `workspace` is a spare array to reuse, if there is one.

    `states` has a state for each variable that the question calls observed, and `likelihoods` weights for each soft
    one, in its order. Tables are numbered as in the tree. `held` bytes count against the limit if wide
    numbers are needed. If the workspace comes with the `status` of this program's last run on it, on the same numbers,
    the steps that no evidence changes are not run again.
    """

    def __init__(
        self, program: Program, tables: Tables, potentials: Potentials, states: Integers,
        likelihoods: Mapping[int, Floats] | None = None, workspace: Floats | None = None, held: int = 0,
        status: Integers | None = None,
    ) -> None:  # fmt: skip
        self.program, self.tree, self.states = program, program.tree, states
        self._tables, self._potentials = tables, potentials
        self._has_scales = potentials.values is not tables.values
        inputs = np.concatenate([_ONE, *likelihoods.values()]) if likelihoods else _ONE
        if workspace is None or len(workspace) < program.sizes.workspace:
            workspace = self._allocate(np.float64)
        workspace[: len(inputs)] = inputs
        if not self._propagate(potentials.values, workspace, inputs, status):
            del workspace, self.memory
            program.require(2 * program.memory + held)
            workspace = self._allocate(np.complex128)
            workspace[: len(inputs)] = arithmetic.widen(inputs)
            self._propagate(wide_potentials(tables, potentials), workspace, inputs)

    def _allocate(self, kind: type) -> Floats:
        try:
            return np.empty(self.program.sizes.workspace, kind)
        except MemoryError:
            raise PlanTooLargeError(self.program.cost, None) from None

    def _propagate(self, values: Floats, workspace: Floats, inputs: Floats, status: Integers | None = None) -> bool:
        program, steps_done, tasks_done = self.program, 0, 0
        layout, sizes, total_work = program.layout, program.sizes, program.work
        if status is None:
            status = np.empty(STATUS_SIZE * len(layout.tables), np.int64)
        else:
            steps_done, tasks_done = program.fixed_steps, program.fixed_tasks
        memory = self.memory = records.Memory(values, workspace, status)
        control = np.zeros(propagation.TASK_STATES + len(layout.tasks), np.int64)
        propagation.start_run(layout, self.tree.shapes, self._potentials, self.states, inputs, status, steps_done)

        def work() -> None:
            offsets = np.empty((records.LANES + 1, 3, sizes.longest_map), np.int64)
            scratch, finished = propagation.Scratch(offsets, np.empty(sizes.gathered, workspace.dtype)), tasks_done
            while True:
                finished = propagation.run_tasks(layout, memory, scratch, control, finished)
                if finished == len(layout.tasks) or control[OUTCOME] != RUNNING:
                    return
                shares = layout.tasks[tasks_done:, records.TASK_WORK]
                progress.report("Propagating", shares[: finished - tasks_done].sum() / shares.sum())
                time.sleep(0)

        if total_work < 2 * _WORK_PER_THREAD:
            work()
        else:
            workers.share(work, int(total_work / _WORK_PER_THREAD), lambda: control.put(OUTCOME, propagation.CANCELLED))
        return bool(control[OUTCOME] == RUNNING)

    @cached_property
    def log_z(self) -> float:
        """ln of the root, summed over any variables kept in it: ln Z (8.40), or with maxima (8.97). It may be -inf."""
        at, status, workspace = STATUS_SIZE * self.tree.root, self.memory.status, self.memory.workspace
        has_axes = self.tree.question.joint
        if has_axes and workspace.dtype.kind == "c":
            log = log_sum(self.root._replace(log_scale=0.0).logs().ravel(), 0).item()
        else:
            number = float(self.root.numbers.sum()) if has_axes else workspace.item(status.item(at + OFFSET))
            mantissa, exponent = math.frexp(number.real)
            exponent += status.item(at + EXPONENT) + max(number.imag, -1e288) * EXPONENT_UNIT
            log = (math.log2(mantissa) + exponent) * LN2 if mantissa else -math.inf
        return log if log == -math.inf else arithmetic.total_log(log, self._root_scale)

    @cached_property
    def root(self) -> Table:
        """Z, for each combination of the states of the question's joint."""
        return self._table(self.tree.root, self._root_scale)

    def inward(self, table: int) -> Table:
        """A table of the tree: an input under the evidence, or the product of all that lies behind it, summed."""
        record = self.tree.tables[table]
        if record["last_use"] != NONE and record["producer"] != NONE:
            raise LookupError(f"The question did not ask to keep table {table}.")
        return self._table(table, float(self._scales[table]) if self._has_scales else 0.0)

    def outward(self, table: int) -> Table:
        """The message that comes back to a table (8.66). Their product is the unnormalised joint of its variables."""
        return self.inward(self.tree.outward(table))

    def _table(self, table: int, log_scale: float) -> Table:
        record, (values, workspace, status) = self.tree.tables[table], self.memory
        start, at = record["axis_start"], STATUS_SIZE * table
        variables, strides = self.program.layout.axes[start : start + record["axis_count"]][::-1].T.tolist()
        source = workspace if record["factor"] == NONE else values
        view: Floats = np.ndarray(
            list(map(self.tree.shapes.cardinalities.item, variables)), source.dtype, source,
            status.item(at + OFFSET) * source.itemsize, [stride * source.itemsize for stride in strides],
        )  # fmt: skip
        return Table(variables, view, status.item(at + EXPONENT), log_scale)

    @property
    def _root_scale(self) -> float:
        """The logarithm of all that was taken out of the factors in the tree. Pruned ones have no part in it."""
        if not self._has_scales:
            return 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self._potentials.log_scale[self.tree.relevant].sum())

    @cached_property
    def _scales(self) -> Floats:
        scales = np.append(self._potentials.log_scale, 0.0)[self.tree.tables["factor"]]
        readout.add_up_scales(self.tree.steps, scales)
        return scales

    def first_zero(self) -> int:
        """Where Z is zero, the first table that is all zero."""
        status = self.memory.status
        return int((status[LOW::STATUS_SIZE] > status[HIGH::STATUS_SIZE]).argmax())

    def derivatives(self, per: Table | None = None, weights: Floats | None = None) -> Floats:
        """The derivative of Z by every parameter of the user's factors, one factor after another.

        It is by potentials, never by their logarithms, and zero for a factor that the question left out. Nothing is
        divided by a parameter, so it is right at zeros, and where Z is zero. It stops at the largest float.

        It is divided by `per`: the root gives the derivative of ln Z. Where the root has axes, its entries' derivatives
        are added up, each times its weight, leaving out those whose `per` is zero.
        """
        tree, root, tables = self.tree, self.root, self._tables
        assert tree.question.derivatives is not None
        per = Table([], _ONE.reshape(())) if per is None else per
        units, by_root = np.empty(root.numbers.shape, per.numbers.dtype), np.empty((2, root.numbers.size))
        units[...] = aligned(per.numbers, per.variables, root.variables)
        readout.invert(units.ravel(), per.exponent, by_root)
        if weights is not None:
            by_root[0] *= weights
        whole, fraction = np.divmod((root.log_scale - per.log_scale - self._potentials.log_scale) / LN2, 1)
        by_factor = readout.Scaling(np.exp2(fraction) * tree.question.derivatives, whole)
        start = tables.parameter_start()
        found, loops = np.zeros(start[-1]), np.empty((records.MOST_LOOPS, 6), np.int64)
        readout.read_derivatives(
            tree.arrays, self.program.layout, self.memory, readout.Scaling(*by_root),
            by_factor, start[:-1] - self._potentials.table_start, found, loops,
        )  # fmt: skip
        return found if tree.origins is None else tree.origins.pull_back(found, start, tree.shapes)
