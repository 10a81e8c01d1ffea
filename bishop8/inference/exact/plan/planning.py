"""From a model and a question to a tree, a program and a calibration. Errors get their names here."""

from collections.abc import Hashable, Iterator
from functools import cache
from typing import Any

import numpy as np

from ....errors import TooLargeError
from ....graphs.greedy import ABSENT, FIRST, KEPT, SECOND
from ....graphs.ordering import CEILING, MOST_EFFORT, find_order
from ....model.evidence import UNOBSERVED, Findings
from ....model.flat.arrays import NO_CHILD, Shapes
from ....model.flat.lowering import Origins, as_tables
from ....model.flat.model import FlatModel
from ....runtime import memory
from ....runtime.arrays import Flags, Floats, Integers, filled
from ....runtime.recent import Recent
from ....runtime.wording import byte_size
from ..kernels.pruning import Reduced, prune
from ..kernels.records import NONE, ONE
from ..large.footprint import MOST_PLAN_BYTES, plan_bytes
from ..run.calibration import Calibration
from ..run.program import USE_APPROXIMATE, USE_BEST_FOUND, PlanTooLargeError, Program
from .tree import JoinTree, Part, Question

# A clique is never stored, only what is left of it after a variable is summed out, and several of those.
_CLIQUE_ENTRIES_PER_BYTE = 0.1

# The latest trees, by everything that they were made from, within this many bytes for them and their layouts. A tree
# holds no probability, so no edit makes one stale, and a model with new numbers or a copy of it finds the same one.
kept_trees = Recent(64_000_000)
_MOST_LINKS_KEPT, _MOST_ENTRIES_KEPT = 30_000, 1e7
_BYTES_PER_TREE, _BYTES_PER_LINK = 20_000, 100


def question_given(findings: Findings, **wanted: Any) -> Question:
    return Question(findings.states != UNOBSERVED, tuple(findings.likelihoods), **wanted)


def join_tree(
    model: FlatModel, question: Question, memory_limit: float | None = None, runs: float = 1.0,
    hint: Integers | None = None, most_effort: float = MOST_EFFORT, useful_entries: float = np.inf,
    may_persist: bool = True,
) -> JoinTree:  # fmt: skip
    """The tree for a question that will be asked about `runs` times. `hint` is an order that suited a similar one.

    If it `may_persist`, the search goes on for a few seconds while no order fits the limit.
    """
    asked = question
    tabular, origins, question, prunable = in_tables(model, question)
    key: Hashable = None
    if memory_limit is None and len(tabular.scope) <= _MOST_LINKS_KEPT:
        shapes = tuple(map(np.ndarray.tobytes, (*model.shapes, model.form, prunable)))
        key = shapes, hint is None or hint.tobytes(), question.key(), runs, most_effort, useful_entries, may_persist
        if (tree := kept_trees.get(key)) is not None:
            return tree
        question = question.copy()
    require_records(model, asked, memory_limit)
    limit = memory_limit if may_persist else np.inf
    tree = tree_of_shapes(
        tabular.shapes, question, prunable, origins, limit, runs, hint, most_effort, CEILING, useful_entries
    )
    # The order for larger cliques can depend on the memory that is free.
    if key is not None and tree.elimination.finished and tree.elimination.largest_entries <= _MOST_ENTRIES_KEPT:
        tree.is_kept = True
        kept_trees.keep(key, tree, _BYTES_PER_TREE + _BYTES_PER_LINK * len(tabular.scope) + 2 * tree.nbytes)
    return tree


def records_for(model: FlatModel, question: Question) -> float:
    """About the bytes that planning and running a question take besides tables, whatever the order."""
    tabular, _, question, prunable = in_tables(model, question)
    needed = Part.of(tabular.shapes, *reduce(tabular.shapes, question, prunable)[:2])
    return plan_bytes(Part.at_most(tabular.shapes), needed, question)


def require_records(model: FlatModel, question: Question, memory_limit: float | None, held: float = 0.0) -> None:
    """Refuse, before planning, a question whose records do not fit beside so many bytes `held`."""
    shapes = as_tables(model)[0].shapes
    most = held + MOST_PLAN_BYTES * (len(shapes.cardinalities) + len(shapes.child) + len(shapes.scope))
    if most <= memory.LEAST_FOR_JOB or most <= memory.for_job(memory_limit):
        return
    if (needed := held + records_for(model, question)) > memory.for_job(memory_limit):
        raise TooLargeError(
            f"A model of {len(model.variables):,} variables and {model.factor_count:,} factors needs about "
            f"{byte_size(needed)} for exact inference, even with the smallest cliques. The limit is "
            f"{byte_size(memory.allowance(memory_limit))}. Ask about fewer targets, or raise the memory limit. "
            f"{USE_APPROXIMATE} {USE_BEST_FOUND}"
        )


def in_tables(model: FlatModel, question: Question) -> tuple[FlatModel, Origins | None, Question, Flags]:
    """The model in plain tables, the way back, the question about those, and which of them may be pruned."""
    tabular, origins = as_tables(model)
    if origins is not None:
        question = _with_hidden(model, tabular, origins, question)
    return tabular, origins, question, tabular.potentials.row_error <= question.row_tolerance


def tree_of_shapes(
    shapes: Shapes, question: Question, prunable: Flags, origins: Origins | None = None,
    memory_limit: float | None = None, runs: float = 1.0, hint: Integers | None = None,
    most_effort: float = MOST_EFFORT, ceiling: float = CEILING, useful_entries: float = np.inf,
) -> JoinTree:  # fmt: skip
    """Prune, search for an order, and join."""
    stages, relevant, free_start, free_scope = reduce(shapes, question, prunable)
    elimination = find_order(
        shapes.cardinalities, free_start, free_scope[: free_start[-1]], stages, runs=runs, hint=hint,
        affordable=lambda: _CLIQUE_ENTRIES_PER_BYTE * memory.allowance(memory_limit), most_effort=most_effort,
        ceiling=ceiling, useful_entries=useful_entries,
    )  # fmt: skip
    return JoinTree(shapes, question, stages, relevant, elimination, origins)


def plan_program(
    model: FlatModel, question: Question, memory_limit: float | None = None, runs: float = 1.0,
    hint: Integers | None = None,
) -> Program:  # fmt: skip
    return lay_out(model, join_tree(model, question, memory_limit, runs, hint), memory_limit)


def lay_out(model: FlatModel, tree: JoinTree, memory_limit: float | None = None) -> Program:
    try:
        return Program(tree, memory_limit)
    except PlanTooLargeError as refusal:
        raise _named(refusal, model) from None


def calibrate(
    model: FlatModel, findings: Findings, program: Program, workspace: Floats | None = None, *, strict: bool = True,
    status: Integers | None = None,
) -> Calibration:  # fmt: skip
    """Run a program on a model's numbers. If `strict`, impossible evidence is an error that names its suspects."""
    tabular, states = as_tables(model)[0], findings.states
    if hidden := len(tabular.variables) - len(states):
        states = np.append(states, np.full(hidden, UNOBSERVED))
    try:
        found = Calibration(
            program, tabular.tables, tabular.potentials, states, findings.likelihoods, workspace, 0, status
        )
    except PlanTooLargeError as refusal:
        raise _named(refusal, model) from None
    if strict and found.log_z == -np.inf:
        if program.general is not None:  # it drops entries for zeros further on, so its first zero can mislead
            del found
            return calibrate(model, findings, program.general)
        raise findings.impossible(sorted({v for v in _suspects(tabular, found) if v < len(model.variables)}))
    return found


def _named(refusal: PlanTooLargeError, model: FlatModel) -> PlanTooLargeError:
    return PlanTooLargeError(refusal.cost.named(model.variables), refusal.limit)


def _suspects(tabular: FlatModel, calibration: Calibration) -> Iterator[int]:
    """The variables of the inputs with zeros behind the first table that is all zero. Only those can be the cause."""
    tree, pending = calibration.tree, [calibration.first_zero()]
    while pending:
        record = tree.tables[pending.pop()]
        if record["producer"] != NONE:
            pending += {*tree.steps[record["producer"]].item()[:2]} - {ONE}
        elif record["likelihood"] != NONE:
            yield int(record["likelihood"])
        elif record["factor"] != NONE and tabular.has_zeros(record["factor"]):
            yield from tabular.scope_of(record["factor"])


def _with_hidden(model: FlatModel, tabular: FlatModel, origins: Origins, question: Question) -> Question:
    """The question extended to the hidden variables of the tabular model, which are summed out.

    For a noisy fold that joins all the maximised parents in one table, as it must. A parity's running values
    follow from its variables, so when none of those is summed they can be maximised, which keeps it a chain.
    """
    hidden: Any = tabular.variables.names[len(model.variables) :]
    nobody = np.zeros(len(hidden), bool)
    observed, marginals, stages, derivatives = (
        question.observed,
        question.marginals,
        question.stages,
        question.derivatives,
    )

    @cache
    def is_determined(factor: int) -> bool:
        return not model.kind(factor).is_noisy and bool((observed | (stages == SECOND))[model.scope_of(factor)].all())

    determined = nobody if stages is None else np.array([is_determined(name.factor) for name in hidden], bool)
    return question._replace(
        observed=np.append(observed, nobody),
        marginals=None if marginals is None else np.append(marginals, nobody),
        stages=None if stages is None else np.append(stages, SECOND * determined),
        derivatives=None if derivatives is None else derivatives[origins.factor],
    )


def reduce(shapes: Shapes, question: Question, prunable: Flags) -> Reduced:
    """What is left for a question, once observed variables and conditionals that sum to one are gone."""
    needed, stages = question.observed.copy(), filled(len(question.observed), FIRST)
    if question.soft:
        needed[list(question.soft)] = True
    if question.marginals is not None:
        needed |= question.marginals
    if question.stages is not None:
        # A conditional sums to one, but its maximum depends on its parents: nothing maximised is pruned.
        stages[:] = question.stages
        needed |= stages > FIRST
    if question.derivatives is not None:
        # Z does not change if a conditional is pruned, but it does if one entry of that conditional changes.
        needed[shapes.child[question.derivatives & (shapes.child != NO_CHILD)]] = True
    if question.joint:
        needed[list(question.joint)] = True
        stages[list(question.joint)] = KEPT
    stages[question.observed if question.keep_constants else question.observed | (shapes.cardinalities == 1)] = ABSENT
    reduced = Reduced(stages, np.empty_like(prunable), np.empty_like(shapes.scope_start), np.empty_like(shapes.scope))
    prune(shapes, prunable, needed, reduced, np.empty((3, len(stages)), np.int64))
    return reduced
