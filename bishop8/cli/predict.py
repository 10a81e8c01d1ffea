"""`bishop8 predict`."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import FormatError, ModelError
from ..runtime import progress
from ..runtime.wording import listing
from . import options
from .loading import importing
from .terminal import note, showing_progress


def _storable(states: Any) -> Any:
    """A column of states. Unless all are text, or numbers of one type, each becomes the text that names it."""
    import numpy as np

    if states.dtype.kind == "f":  # the means of a number
        return states
    kinds = set(map(type, states.cat.categories)) if states.dtype == "category" else {object}
    if len(kinds) == 1 and issubclass(kinds.pop(), str | int | float | np.integer | np.floating | np.bool_):
        return states
    return states.astype(object).map(str, na_action="ignore").astype("string")


def _quantiles(scores: Any, numbers: list[Any]) -> Any:
    """The ends of each number's central 90%."""
    import numpy as np

    found = scores.quantiles(np.array([0.05, 0.95]), False)
    found = found.iloc[:, [name in numbers for name, _ in found.columns]]
    return found.set_axis([f"{name} {level:.0%}" for name, level in found.columns], axis=1)


def predict(
    model: options.Model,
    table: options.Table,
    target: options.Targets = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="A .csv, .tsv, .parquet or .xlsx file; by default CSV is printed."
        ),
    ] = None,
    keep_observed: Annotated[
        bool, typer.Option("--keep-observed", help="Use a target's own column as evidence, to fill only its gaps.")
    ] = False,
    by: options.By = None,
    past_only: Annotated[
        bool, typer.Option("--filter", help="For a dynamic model, answer each row without looking at later ones.")
    ] = False,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    header: options.Header = None,
    no_header: options.NoHeader = False,
    encoding: options.Encoding = None,
    decimal: options.DecimalMark = None,
    memory_limit: options.MemoryLimit = None,
) -> None:
    """Each row of a table, followed by every target's most probable state and posterior, and the log-likelihood.

    A target that is a number gets its mean, and its 5% and 95% quantiles.
    With a dynamic model the rows are steps, and each log-likelihood is given the earlier rows of its sequence.
    """
    with importing():
        import pandas as pd

        from ..api.engines import Settings, engine_for
        from ..formats.tables import reading, writing
        from ..formats.tables.headers import Hints
        from ..model.flat.dynamic import DynamicNetwork
        from ..model.variables import Variables
        from ..tabular.columns import match_columns
        from . import inputs

    header = options.header_choice(header, no_header)
    hints = partial(Hints, sheet=sheet, separator=separator, header=header, encoding=encoding, decimal=decimal)
    impossible: list[Any] = []
    notes: dict[str, None] = {}

    def evidence_in(rows: Any, known: Any, targets: list[Any], also: Any = None) -> list[Any]:
        """The columns to read, with notes on the others."""
        columns = match_columns(known, [name for name in rows.columns if name != also or name in known])
        labels = [] if keep_observed else [columns[at] for at in known.positions(targets) if at in columns]
        if others := [name for name in rows.columns if name not in (also, *columns.values())]:
            notes[f"Not variables of the model, so only copied: {listing(others)}."] = None
        if labels:
            notes[f"Predicted without looking at their own columns: {listing(labels)}."] = None
        return [name for name in rows.columns if name == also or (name in columns.values() and name not in labels)]

    def beside(rows: Any, typed: Callable[[], Any], best: Any, chances: Any, *more: Any) -> Any:
        best.columns = [f"predicted {name}" for name in best.columns]
        best = best.assign(**{name: _storable(column) for name, column in best.items()})
        chances.columns = [f"p({name}={state})" for name, state in chances.columns]
        result = pd.concat([typed() if writing.holds_types(out) else rows, best, chances, *more], axis=1)
        if result.columns.has_duplicates:
            raise FormatError(
                f"{table} already has a column {result.columns[result.columns.duplicated()][0]!r}. Rename it."
            )
        return result

    def row_by_row(flat: Any) -> Iterator[Any]:
        if by is not None or past_only:
            raise ModelError(f"--by and --filter are for a dynamic network, and {model} is not one.")
        targets, known = inputs.variables_of(inputs.every_name(flat), target) or [], flat.variables
        numbers = [label for name in targets if name in flat.reals for label in flat.reals.labels_named(name)]
        targets = [label for name in targets for label in ([name] if name in known else flat.reals.labels_named(name))]
        if flat.reals:
            names = [*known.names, *flat.reals.labels()]
            known = Variables(names, [()] * len(names), documentation=known.documentation)
        plan = engine_for(flat, Settings(targets, options.in_bytes(memory_limit)))
        for rows, typed, share in reading.read_pieces(table, hints(known.names)):
            with progress.listening(lambda *_: None):  # the file's progress is the one to show
                scores = plan.score(rows[evidence_in(rows, known, targets)], keep_observed)
                best, has_states = scores.states(), not numbers or len(numbers) < len(targets)
                chances = scores.probabilities() if has_states else pd.DataFrame(index=rows.index)
                more = [*([_quantiles(scores, numbers)] if numbers else []), scores.log_likelihood()]
            impossible.extend(scores.impossible_rows)
            progress.report("Scoring", share)
            yield beside(rows, typed, best, chances, *more)

    def by_sequence(network: Any) -> Iterator[Any]:
        from ..sequences.engine import Engine, Wanted, failures
        from ..sequences.habits import usual_by
        from ..sequences.questions import wanted_in
        from ..sequences.rows import column_named
        from ..sequences.scores import SequenceScores

        if memory_limit is not None:
            raise ModelError("--memory-limit is for a static network. A dynamic one may use 60% of what is available.")
        known = network.columns
        names = list(dict.fromkeys([*network.everyone.names, *known.names]))
        wanted = wanted_in(network, inputs.variables_of(Variables(names, [()] * len(names)), target) or [])
        targets = [*known.named(wanted.states), *(network.labels[at] for at in wanted.numbers)]
        # Sequences may be interleaved, so the whole table is read first.
        pieces = list(reading.read_pieces(table, hints(known.names)))
        rows = pd.concat([piece.rows for piece in pieces])
        key = None if (named := usual_by(network, rows, by)) is None else column_named(rows, named)
        if key is not None:  # a row without even a sequence's name only parts two sequences
            rows = rows.dropna(how="all")
        progress.report("Scoring")
        evidence_in(rows, known, targets, key)
        found = SequenceScores(Engine(), network, rows, key, wanted, Wanted() if keep_observed else wanted, past_only)
        more = [_quantiles(found, targets[len(wanted.states) :])] if wanted.numbers else []
        answers = found.states(), found.chances(), *more, found.log_likelihood()
        if failed := found.impossible_sequences:
            notes[f"{failures(failed)}, where there is no prediction."] = None
        yield beside(rows, lambda: pd.concat([piece.typed() for piece in pieces]).loc[rows.index], *answers)

    def answered() -> Iterator[Any]:
        found = inputs.on_intervals(inputs.load(model)).snapshot()
        yield from by_sequence(found) if isinstance(found, DynamicNetwork) else row_by_row(found.flat())

    if out is None:
        writing.write_delimited(answered(), sys.stdout)
    else:
        with showing_progress():
            writing.write_pieces(answered(), out)
    if impossible:
        notes[
            f"The model gives probability zero to these rows, which have no prediction: {listing(impossible, 20)}."
        ] = None
    for text in notes:
        note(text)
