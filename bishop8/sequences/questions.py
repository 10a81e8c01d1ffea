"""The questions that `Temporal` answers about a table of sequences."""

import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inference.exact.rows.scoring import state_columns
from ..model.flat.dynamic import DynamicNetwork
from ..model.variables import Variables, as_names
from ..tabular.columns import checked_table, is_dask
from ..tabular.frames import frame_of, name_index, own_index, series_of, state_column
from .ahead import extended, rows_ahead, times_ahead
from .engine import Engine, Outcome, Wanted, failures
from .habits import usual_by
from .program import Task
from .regimes import moments_ahead, regime_block
from .rows import Sequences, whole_sequences

MOMENTS = ("mean", "std")
_MOST_APART = 200  # more sequences than this are too narrow to be drawn apart


class Question(NamedTuple):
    """`task` names a `Task`. With `ahead`, the answer is for so many steps after each sequence, given the `future`."""

    task: str
    by: Hashable = None
    targets: Any = None
    ahead: int = 0
    future: Any = None


def wanted_in(network: DynamicNetwork, targets: Any) -> Wanted:
    """A number's name stands for all its components. None is everything but the inputs."""
    known, columns = network.variables, network.columns
    if targets is None:
        names = [*known.names, *(name for name in network.reals.nodes if name not in network.inputs)]
    else:
        targets = network.label_for(targets)
        names = [targets] if targets in network.everyone else list(map(network.label_for, as_names(targets, columns)))
    listed = []
    for name in names:
        own = None if name in columns else network.components.get(network.reals.find(name)) if network.numbers else None
        listed += [name] if own is None else [network.labels[at] for at in own]
    found = columns.positions(listed)
    return Wanted(
        tuple(at for at in found if at < len(known)), tuple(at - len(known) for at in found if at >= len(known))
    )


def _usual_targets(network: DynamicNetwork, columns: dict[int, Hashable]) -> Wanted:
    """Readings with a column are left out, unless some number depends on an earlier one."""
    everything = wanted_in(network, None)
    if not network.variables or any(lag for each in network.numbers for _, lag in each.reals):
        return everything
    return everything._replace(
        numbers=tuple(at for at in everything.numbers if at + len(network.variables) not in columns)
    )


def answer_columns(network: DynamicNetwork, wanted: Wanted) -> pd.MultiIndex:
    known = network.variables
    names = [*known.named(wanted.states), *(network.labels[at] for at in wanted.numbers)]
    states = [*(known.states[at] for at in wanted.states), *[MOMENTS] * len(wanted.numbers)]
    return state_columns(Variables(names, states), list(range(len(names))))


def best_frame(network: DynamicNetwork, wanted: Wanted, states: Any, means: Any, index: pd.Index) -> pd.DataFrame:
    """A column for each variable, from its row of `states` or `means`."""
    known = network.variables
    names = name_index([*known.named(wanted.states), *(network.labels[at] for at in wanted.numbers)])
    columns = [state_column(known.states[at], own) for at, own in zip(wanted.states, states, strict=True)]
    return frame_of([*columns, *means], names, index)


def ask(network: DynamicNetwork, engine: Engine, table: Any, question: Question) -> Any:
    table = checked_table(pd.DataFrame() if table is None and question.ahead else table)
    targets = None if question.targets is None else wanted_in(network, question.targets)
    return _answer(table, (network, engine, question._replace(targets=targets)))


def _answer(table: Any, job: tuple[DynamicNetwork, Engine, Question]) -> Any:
    network, engine, (name, by, wanted, ahead, future) = job
    by, task = usual_by(network, table, by), Task[name]
    if is_dask(table):
        from dask import delayed

        job = network, engine, job[2]._replace(by=by)
        meta = _answer(table._meta if not ahead else table._meta_nonempty.iloc[:0], job).iloc[:0]
        shipped = delayed(job, traverse=False)  # one copy in the graph, for all partitions
        return (
            whole_sequences(table, by)
            .map_partitions(_answer, shipped, meta=meta, enforce_metadata=not ahead)
            .clear_divisions()
        )
    sequences = Sequences.of(network, table, by, kept=engine.kept)
    if wanted is None:
        key = "targets", bool(ahead), *sequences.matched
        wanted = engine.kept(
            key, lambda: wanted_in(network, None) if ahead else _usual_targets(network, sequences.matched)
        )
    if task is Task.SCORE:
        outcome = engine.run(network, sequences, task)
        answer = series_of(sequences.totals(outcome.logs), sequences.names.view(), "log_likelihood")
    elif task is Task.DECODE:
        outcome = _decoded(network, engine, sequences, wanted)
        states, means = sequences.as_in_table(outcome.answers).T, sequences.as_in_table(outcome.numbers).T[::2]
        answer = best_frame(network, wanted, states, means, table.index)
    else:
        if ahead:
            outcome = _forecast(network, engine, sequences, job[2]._replace(by=by, targets=wanted))
            if (index := times_ahead(network, table, by, sequences, ahead, future)) is None:
                index = pd.Index((np.diff(sequences.starts)[:, None] + np.arange(ahead)).ravel(), name="step")
            index = index if by is None else pd.MultiIndex.from_arrays([sequences.names.repeat(ahead), index])
        else:
            outcome, index = engine.run(network, sequences, task, wanted), table.index
        found = [part for part in (outcome.answers, outcome.numbers) if part.shape[1]] or [outcome.answers]
        parts = found if ahead else list(map(sequences.as_in_table, found))
        columns = engine.kept(("columns", wanted), lambda: answer_columns(network, wanted))
        answer = frame_of([(np.hstack(parts) if len(parts) > 1 else parts[0]).T], own_index(columns), index)
        if len(sequences.names) > 1:
            answer.attrs["sequences"] = _where_they_lie(sequences, ahead, len(answer))
    answer.attrs["impossible_sequences"] = outcome.impossible
    if outcome.impossible and task is not Task.SCORE:
        warnings.warn(f"{failures(outcome.impossible)}, where there is no answer.", RuntimeWarning, stacklevel=5)
    return answer


def _where_they_lie(sequences: Sequences, ahead: int, rows: int) -> dict[str, Any]:
    """What `draw` needs to keep them apart. pandas copies this in every operation, and saves it as JSON."""
    starts = np.arange(ahead, rows, ahead) if ahead else sequences.starts[1:-1]
    if not ahead and sequences.places is not None:
        starts = np.flatnonzero(np.diff(sequences.as_in_table(sequences.owner))) + 1
    is_interleaved, starts = len(starts) >= len(sequences.names), starts[: _MOST_APART + 1].tolist()
    return {
        "by": str(sequences.names.name), "rows": rows, "interleaved": is_interleaved,
        "starts": [] if is_interleaved or len(starts) > _MOST_APART else starts,
    }  # fmt: skip


def _forecast(network: DynamicNetwork, engine: Engine, sequences: Sequences, question: Question) -> Outcome:
    """Its answers are for the later steps alone."""
    _, by, wanted, steps, future = question
    longer = extended(network, sequences, steps, future, by)
    block = regime_block(network, sequences) if wanted.numbers and future is None else None
    found = engine.run(network, longer, Task.FILTER, wanted if block is None else wanted._replace(numbers=()))
    rows = rows_ahead(longer.starts, steps)
    if block is None:
        return found._replace(answers=found.answers[rows], numbers=found.numbers[rows])
    states = engine.run(network, longer, Task.FILTER, Wanted((block.known[0][0],))).answers
    moments = moments_ahead(network, block, sequences, states[np.maximum(rows[::steps] - 1, longer.starts[:-1])], steps)
    return found._replace(
        answers=found.answers[rows],
        numbers=moments[:, :, list(wanted.numbers)].reshape(len(rows), 2 * len(wanted.numbers)),
    )


def _decoded(network: DynamicNetwork, engine: Engine, sequences: Sequences, wanted: Wanted) -> Outcome:
    """The most probable states, with the hidden numbers summed out; and then the means of those, given these states."""
    if not network.roles:
        return engine.run(network, sequences, Task.SMOOTH, wanted)
    best = engine.run(network, sequences, Task.DECODE, Wanted(wanted.states))
    if not wanted.numbers:
        return best
    given = replace(sequences, columns=wanted.states, codes=np.ascontiguousarray(best.answers.clip(0)))
    numbers = engine.run(network, given, Task.SMOOTH, wanted._replace(states=())).numbers
    numbers[best.answers[:, 0] < 0] = np.nan
    return best._replace(numbers=numbers)
