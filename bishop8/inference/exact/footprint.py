"""The two parts of a large job's memory: tables, which slicing shrinks, and records, which follow the model's size.

The tables always stay within the limit. They leave room for the records if the limit is at least twice those.
Planning holds no tables, and at most twice the records. So the peak is at most the limit or twice `record_bytes`,
whichever is more.
"""

import numpy as np

from ...model.flat import FlatModel
from .program import PlanTooLargeError, Program
from .tree import BYTES_PER_ENTRY, JoinTree

# Scratch for the kernels; two trees and a program; and copies of the model's own tables.
_BYTES_PER_JOB, _BYTES_PER_ITEM, _BYTES_PER_PARAMETER = 2e5, 1250, 40
# A little more than a program's own records take.
_BYTES_PER_STEP, _BYTES_PER_AXIS = 200, 64


def record_bytes(model: FlatModel) -> float:
    """What a run holds besides its tables, for a model in plain tables."""
    items = len(model.variables) + model.factor_count + len(model.scope)
    return _BYTES_PER_JOB + _BYTES_PER_ITEM * items + _BYTES_PER_PARAMETER * len(model.values)


def table_bytes(tree: JoinTree, table_limit: float) -> float:
    """What the tables of a tree's program need. Any number on the same side of the limit will do."""
    if tree.cost.memory > table_limit:
        return tree.cost.memory
    answer = 2 * tree.shapes.cardinalities[list(tree.question.joint)].prod(dtype=float)
    without_reuse = BYTES_PER_ENTRY * (tree.tables["size"].sum() + answer)
    if tree.elimination.finished and without_reuse <= table_limit:
        return float(without_reuse)
    try:
        return float(BYTES_PER_ENTRY * (Program(tree, np.inf).sizes.workspace + answer))
    except PlanTooLargeError:  # no program can have such a clique
        return 1.01 * table_limit


def program_within(tree: JoinTree, table_limit: float) -> Program:
    """A program counts its own records against its limit, and twice when it turns to wide numbers."""
    return Program(tree, table_limit + 2 * (_BYTES_PER_STEP * tree.counts.steps + _BYTES_PER_AXIS * tree.counts.axes))
