import pytest

import bishop8 as b8


@pytest.mark.parametrize("engine", [b8.sum_product, b8.infer])
@pytest.mark.parametrize("source", [1, [["fa"]]])
def test_what_names_no_node_sent_no_message(engine, source):
    trace = engine(b8.book.figure_8_51(), trace=True).trace
    with pytest.raises(b8.ModelError, match="No message went from"):
        trace.message(source, "x2")
