"""The kernels that read answers from a finished run."""

import sys
from typing import Annotated, NamedTuple

from ....runtime.arithmetic import EXPONENT_UNIT, exceeds, power_of_two, split, times
from ....runtime.arrays import Array, Flags, Floats, Floats2D, Integers, Integers2D, NarrowOrWide, Records
from ....runtime.compiling.decorators import kernel
from .loops import add_loops
from .propagation import locate, source_of
from .records import (
    EXPONENT,
    LANES,
    LEFT,
    LENGTH,
    NONE,
    OFFSET,
    OUT,
    RIGHT,
    STATUS_SIZE,
    TREE_STEP,
    VARIABLE,
    Layout,
    Memory,
    Tree,
)

_LARGEST = sys.float_info.max


@kernel
def read_marginals(
    memory: Memory, wanted: Flags, marginal_table: Integers, states: Integers, state_start: Integers, marginals: Floats
) -> None:
    """Normalise each wanted marginal (8.63) into `marginals`, which starts at zero. A fixed one is a point mass."""
    workspace = memory.workspace
    for variable in range(len(state_start) - 1):
        start, count = state_start[variable], state_start[variable + 1] - state_start[variable]
        if not wanted[variable]:
            continue
        if marginal_table[variable] == NONE:
            marginals[start + (states[variable] if states[variable] > 0 else 0)] = 1.0
            continue
        offset = memory.status[STATUS_SIZE * marginal_table[variable] + OFFSET]
        largest = workspace[offset]
        for state in range(count):
            if exceeds(workspace[offset + state], largest):
                largest = workspace[offset + state]
        total = 0.0
        for state in range(count):
            value = workspace[offset + state]
            marginals[start + state] = value.real * power_of_two((value.imag - largest.imag) * EXPONENT_UNIT)
            total += marginals[start + state]
        for state in range(count if total > 0 else 0):
            marginals[start + state] /= total


@kernel
def backtrack(layout: Layout, memory: Memory, last_step: int, chosen: Integers, dropped: Integers2D) -> None:
    """Recover one maximising configuration of the last stage, root first (8.102).

    Each step's dropped variables are chosen given the states already fixed for the rest, so ties are broken
    consistently. The best choice is recomputed for that one entry, in place of storing it for all entries.
    """
    loops = layout.loops
    for index in range(last_step, -1, -1):
        step = layout.steps[index]
        if not step.maximise:
            break
        (left, a), (right, b) = source_of(layout, memory, step.left), source_of(layout, memory, step.right)
        count = 0
        for loop in range(step.loop_start, step.loop_start + step.group_end[LANES]):
            if loops[loop, OUT]:
                a += chosen[loops[loop, VARIABLE]] * loops[loop, LEFT]
                b += chosen[loops[loop, VARIABLE]] * loops[loop, RIGHT]
            else:
                for column in range(loops.shape[1]):
                    dropped[count, column] = loops[loop, column]
                count += 1

        best, largest = 0, times(left[a], right[b])
        for combination in range(1, step.work // layout.tables[step.out].size):
            left_offset, right_offset = locate(dropped, 0, count, combination)
            product = times(left[a + left_offset], right[b + right_offset])
            if exceeds(product, largest):
                best, largest = combination, product
        for loop in range(count - 1, -1, -1):
            chosen[dropped[loop, VARIABLE]] = best % dropped[loop, LENGTH]
            best //= dropped[loop, LENGTH]


@kernel
def add_up_scales(steps: Annotated[Records, Array(TREE_STEP)], scales: Floats) -> None:
    """Give each result the logarithms that were taken out of the factors behind it."""
    for index in range(len(steps)):
        scales[steps[index].out] = scales[steps[index].left] + scales[steps[index].right]


class Scaling(NamedTuple):
    """Positive numbers as mantissa * 2^exponent."""

    mantissa: Floats
    exponent: Floats


@kernel
def invert(numbers: NarrowOrWide, exponent: int, out: Floats2D) -> None:
    """The mantissas and the exponents of 1 / (numbers * 2^exponent). A zero stays zero."""
    for at in range(len(numbers)):
        mantissa, own = split(numbers[at])
        out[0, at], out[1, at] = 1.0 / mantissa if mantissa > 0 else 0.0, -(own * EXPONENT_UNIT + exponent)


@kernel
def read_derivatives(
    tree: Tree, layout: Layout, memory: Memory, by_root: Scaling, by_factor: Scaling, shift: Integers, out: Floats,
    loops: Integers2D,
) -> None:  # fmt: skip
    """Z is linear in each factor, so its derivative by one is the message that comes back to it, as in (8.72).

    Each entry is scaled by its factor and by its entry of the root, and added to `out` at the factor's offset plus
    its `shift`. `loops` is scratch, with a last column for counting.
    """
    counter = loops.shape[1] - 1
    for table in range(len(layout.tables)):
        factor, outward = layout.tables[table].factor, tree.tables[table].outward
        if factor == NONE or by_factor.mantissa[factor] == 0.0:
            continue
        loops[0, LENGTH], loops[0, LEFT], loops[0, RIGHT], loops[0, OUT] = 1, 0, 0, 0
        count = add_loops(tree, layout.axes, table, OUT, loops, 0)
        count = add_loops(tree, layout.axes, outward, LEFT, loops, count)
        count = add_loops(tree, layout.axes, tree.counts[0].root, RIGHT, loops, count)
        for loop in range(count):
            loops[loop, counter] = 0
        message, a = source_of(layout, memory, outward)
        b, c = 0, memory.status[STATUS_SIZE * table + OFFSET] + shift[factor]
        own_exponent = memory.status[STATUS_SIZE * outward + EXPONENT] + by_factor.exponent[factor]
        loop = 0
        while loop < count or loop == 0:
            for at in range(loops[0, LENGTH]):
                mantissa, exponent = split(message[a + at * loops[0, LEFT]])
                entry, place = b + at * loops[0, RIGHT], c + at * loops[0, OUT]
                exponent = exponent * EXPONENT_UNIT + own_exponent + by_root.exponent[entry]
                term = mantissa * by_root.mantissa[entry] * by_factor.mantissa[factor] * power_of_two(exponent)
                if exponent > 1023.0:  # where `power_of_two` stops
                    term *= power_of_two(exponent - 1023.0)
                total = out[place] + term
                out[place] = total if total < _LARGEST else _LARGEST
            loop = 1
            while loop < count:
                move = 1 if loops[loop, counter] + 1 < loops[loop, LENGTH] else 1 - loops[loop, LENGTH]
                loops[loop, counter] += move
                a, b, c = a + move * loops[loop, LEFT], b + move * loops[loop, RIGHT], c + move * loops[loop, OUT]
                if move == 1:
                    break
                loop += 1
