"""Marginals and joints, read from a calibration whose evidence is possible."""

import numpy as np

from ....model.table_algebra import aligned, log_product
from ....runtime import arithmetic
from ....runtime.arrays import Floats, Integers
from ..kernels import readout
from ..run.calibration import Calibration, Table


def marginals(calibration: Calibration, state_start: Integers) -> Floats:
    """The wanted marginals (8.63), in an array with an entry for every state of every variable."""
    tree, found = calibration.tree, np.zeros(state_start[-1])
    assert tree.question.marginals is not None
    readout.read_marginals(
        calibration.memory, tree.question.marginals, tree.marginal_table, calibration.states, state_start, found
    )
    return found


def joint(calibration: Calibration, log: bool = False) -> Floats:
    """The normalised joint of the question's variables, an axis each, with fixed ones as point masses."""
    asked, root = calibration.tree.question.joint, calibration.root
    numbers = aligned(root.numbers, root.variables, [variable for variable in asked if variable in root.variables])
    free = arithmetic.log_proportions(numbers) if log else arithmetic.proportions(numbers)
    if asked and len(root.variables) == len(asked):
        return np.ascontiguousarray(free)
    found = np.full(calibration.tree.shapes.cardinalities[list(asked)], -np.inf if log else 0.0)
    found[tuple(slice(None) if v in root.variables else max(calibration.states[v], 0) for v in asked)] = free
    return found


def belief(calibration: Calibration, tables: list[Table], scope: list[int]) -> Floats:
    """The normalised product of a clique's or a separator's tables and messages (8.72)."""
    logs = [(table.variables, arithmetic.log_proportions(table.numbers)) for table in tables]
    total = log_product(logs, scope, calibration.tree.shapes.cardinalities[scope].tolist())
    return arithmetic.proportions(np.exp(total - total.max()))


def step_belief(calibration: Calibration, step: int, scope: list[int]) -> Floats:
    left, right, out, *_ = calibration.tree.steps[step].item()
    return belief(calibration, [calibration.inward(left), calibration.inward(right), calibration.outward(out)], scope)


def table_belief(calibration: Calibration, table: int) -> Floats:
    return belief(calibration, [calibration.inward(table), calibration.outward(table)], calibration.tree.scope(table))
