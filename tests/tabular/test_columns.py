"""From a table's columns to a model's variables and states."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bishop8 as b8

pytestmark = [pytest.mark.kernels, pytest.mark.lowest]


def plan_with(name, states=("yes", "no")):
    model = b8.FactorGraph()
    model.add_variable(name, states)
    model.add_conditional(name, [], np.full(len(states), 1 / len(states)))
    model.add_conditional("seen", [], [0.5, 0.5])
    return b8.prepare(model)


@pytest.mark.parametrize(("name", "column"), [("smoke", "smoek"), ("xray", "x-ray"), ("lung", "Lungs")])
def test_a_slip_in_a_name_is_refused(name, column):
    plan, table = plan_with(name), pd.DataFrame({"seen": [0], column: ["yes"]})
    with pytest.raises(b8.EvidenceError, match=f"{column!r} is not in the model. Did you mean {name!r}"):
        plan.predict_proba(table)
    assert plan.log_likelihood(table.assign(**{name: "no"}))[0] == pytest.approx(np.log(0.25))


@pytest.mark.parametrize(
    ("name", "column"),
    [("gear", "year"), ("rate", "date"), ("rate", "race"), ("data", "date"), ("sex", "six"), ("x1_a", "x2_a"),
     ("SBP", "SPB"), ("tub", "id"), ("type", "time"), ("xray", 1234), ("lung", "long"), ("lat", "alt"),
     ("cost", "cast"), ("firm", "farm"), ("Q10", "Q11")],
)  # fmt: skip
def test_an_honest_extra_column_is_passed_over(name, column):
    assert plan_with(name).log_likelihood(pd.DataFrame({"seen": [0], column: ["yes"]}))[0] == pytest.approx(np.log(0.5))


TEXT_KINDS = [object, "category", "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string())]


@pytest.mark.parametrize("rows", [1, 9, 40, 2500])
@pytest.mark.parametrize(
    ("states", "meanings", "kinds"),
    [
        (["yes", "no"], {"no": "no", " Yes": "yes", "?": None, None: None}, TEXT_KINDS),
        (["1", "2"], {2: "2", 1.0: "1", None: None}, [object, float, "Int64", "category"]),
        ([True, False], {False: False, True: True}, [object, bool, "boolean", int]),
    ],
)
def test_cells_are_read_alike_whatever_their_number_and_type(rows, states, meanings, kinds):
    plan, cells = plan_with("a", states), (list(meanings) * (rows + 3))[: rows + 3]
    for kind in kinds:
        found = plan.states_of(pd.DataFrame({"a": pd.Series(cells, dtype=object).astype(kind)})[3:])["a"]
        assert [None if pd.isna(each) else each for each in found] == [meanings[cell] for cell in cells[3:]]


@pytest.mark.parametrize("rows", [2, 100])
def test_a_cell_that_is_no_state_is_named(rows):
    with pytest.raises(b8.EvidenceError, match=f"Row {rows}, column 'a': there is no state 'maybe'"):
        plan_with("a").states_of(pd.DataFrame({"a": ["yes"] * rows + ["maybe"]}))
    with pytest.raises(b8.EvidenceError, match="such as lists"):
        plan_with("a").states_of(pd.DataFrame({"a": ["yes"] * rows + [["no"]]}))
