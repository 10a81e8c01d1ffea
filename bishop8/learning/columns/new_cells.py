"""The cells that an estimator is asked about, which may not have been among those that it learnt from."""

import numpy as np

from ...errors import EvidenceError
from ...model.names import UNKNOWN, UNOBSERVED
from ...model.numerals import is_number
from ...model.slips import MOST_COMPARED, is_slip
from ...model.variables import Variables
from ...runtime.arrays import Integers
from ...tabular.cells import cell_place, numbers_of, positions_in
from ...tabular.numbered import Column


def _is_category(cell: object, states: list[object]) -> bool:
    """Whether a cell could be one more of these states. 1 is not, beside yes and no; nor is text, beside numbers.

    But numbers that came as text may have a word among them, as "rotary" is among counts of cylinders.
    """
    if all(isinstance(state, bool) for state in states):
        return False
    if all(map(is_number, states)):
        return all(isinstance(each, str) for each in (cell, *states)) and not any(map(str.isdigit, str(cell)))
    if len(states) <= MOST_COMPARED and any(is_slip(cell, state) for state in states):
        return False
    is_code = is_number(cell) and (len(states) <= 2 or not isinstance(cell, str))
    return not is_code or any(map(is_number, states))


def new_codes(
    column: Column, known: Variables, variable: int, is_declared: bool, new_category: int = UNOBSERVED
) -> Integers:
    """Each cell's state. A new number goes with the nearest, and the lower of two; what cannot be read is an error.

    Where the states were declared, as a categorical's are, any new value is a new category.
    """
    matcher = known.state_matcher(variable)
    codes, states = positions_in(column, matcher), matcher.names
    if not len(rows := (codes == UNKNOWN).nonzero()[0]):
        return codes
    if not matcher.intervals:
        places, cells = column.taken(rows).distinct()
        found = np.array([new_category if is_declared or _is_category(cell, states) else UNKNOWN for cell in cells])
        if not is_declared and np.isfinite(old := numbers_of(states, lambda _: f"Column {column.name!r}")).all():
            new, order = numbers_of(cells, lambda at: cell_place(column, rows[(places == at).argmax()])), old.argsort()
            nearest = order[np.searchsorted(old[order][:-1] / 2 + old[order][1:] / 2, new)]
            found = np.where(np.isnan(new), found, nearest)
        codes[rows] = found[places]
    if codes.min(initial=0) == UNKNOWN:
        row = int(codes.argmin())
        (cell,) = column.cells[row : row + 1].tolist()
        cause = (
            f"{cell!r} is not a finite number." if matcher.intervals else f"there is {known.no_state(variable, cell)}"
        )
        raise EvidenceError(f"{cell_place(column, row)}: {cause}")
    return codes
