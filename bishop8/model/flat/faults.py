"""One compiled pass over a new model's shapes, which lays them out and finds the first fault."""

from typing import NamedTuple

from ...runtime.arrays import Flags, Integers, Integers2D
from ...runtime.compiling.decorators import helper, kernel
from .arrays import NO_CHILD, Shapes, Tables

SOUND, UNKNOWN_VARIABLE, REPEATED_VARIABLE, WRONG_SIZE, MISPLACED_CHILD, CYCLE = range(6)
SCRATCH_ROWS = 4
_LARGEST_SIZE = 1 << 62


class Lengths(NamedTuple):
    arity: Integers  # of each factor
    size: Integers  # of each table


@helper
def _has_cycle(shapes: Shapes, conditional: Integers, children: Integers, ready: Integers) -> bool:
    """Take away the variables without children, for as long as there are any. A cycle stays."""
    count = 0
    for variable in range(len(children)):
        if children[variable] == 0:
            ready[count] = variable
            count += 1
    taken = 0
    while taken < count:
        child = ready[taken]
        taken += 1
        if conditional[child]:
            for link in range(shapes.scope_start[conditional[child] - 1], shapes.scope_start[conditional[child]]):
                parent = shapes.scope[link]
                if parent != child:
                    children[parent] -= 1
                    if children[parent] == 0:
                        ready[count] = parent
                        count += 1
    return count < len(children)


@helper
def _first_fault(shapes: Shapes, tables: Tables, is_table: Flags, scratch: Integers2D) -> tuple[int, int, int]:
    """The fault, its factor, and the variable or the size that it concerns.

    Only the sizes of the forms that `is_table` flags are checked. `scratch` has rows of zeros, one for each variable.
    The first two come to hold one more than the number of each variable's last factor, and of its conditional.
    """
    last_factor, conditional, children, ready = scratch[0], scratch[1], scratch[2], scratch[3]
    for factor in range(len(shapes.child)):
        child, has_child, size = shapes.child[factor], False, 1
        for link in range(shapes.scope_start[factor], shapes.scope_start[factor + 1]):
            variable = shapes.scope[link]
            if variable < 0 or variable >= len(shapes.cardinalities):
                return UNKNOWN_VARIABLE, factor, variable
            if last_factor[variable] == factor + 1:
                return REPEATED_VARIABLE, factor, variable
            last_factor[variable], length = factor + 1, shapes.cardinalities[variable]
            size = size * length if float(size) * length < _LARGEST_SIZE else _LARGEST_SIZE
            has_child = has_child or variable == child
            children[variable] += 1 if child != NO_CHILD and variable != child else 0
        table = tables.of_factor[factor]
        if is_table[tables.form[table]] and tables.bounds[table + 1] - tables.bounds[table] != size:
            return WRONG_SIZE, factor, size
        if child != NO_CHILD:
            if not has_child or conditional[child]:
                return MISPLACED_CHILD, factor, child
            conditional[child] = factor + 1
    return CYCLE if _has_cycle(shapes, conditional, children, ready) else SOUND, 0, 0


@kernel
def lay_out(
    lengths: Lengths, shapes: Shapes, tables: Tables, is_table: Flags, scratch: Integers2D
) -> tuple[int, int, int, int, int]:
    """Fill `scope_start` and `bounds`. Returns the count of conditionals, a bit for each form, and the first fault."""
    conditionals = forms = 0
    for factor in range(len(shapes.child)):
        shapes.scope_start[factor + 1] = shapes.scope_start[factor] + lengths.arity[factor]
        conditionals += shapes.child[factor] != NO_CHILD
    for table in range(len(tables.form)):
        tables.bounds[table + 1] = tables.bounds[table] + lengths.size[table]
        forms |= 1 << tables.form[table]
    fault, factor, detail = _first_fault(shapes, tables, is_table, scratch)
    return conditionals, forms, fault, factor, detail
