"""`Queries`: a model, with the programs that answer questions about it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...model.evidence import UNOBSERVED, Evidence, Findings, match_evidence, require_inputs, resolve
from ...model.flat.lowering import as_tables
from ...model.flat.model import FlatModel, Snapshot
from ...results.maximum import MostProbable
from ...results.posterior import Posterior
from ...results.trace import message_limit
from ...runtime.arrays import Flags, Floats, Integers, filled
from ...runtime.deadline import EXACT_SECONDS, checked_seconds
from ...runtime.memory import checked_limit
from ...runtime.recent import Recent
from .plan.planning import question_given
from .plan.tree import Cost, Question
from .questions.marginals import joint, marginals
from .questions.maxima import maximiser
from .questions.traces import clique_trace
from .run.calibration import Calibration
from .run.program import PlanTooLargeError, Program
from .run.programs import Programs

if TYPE_CHECKING:
    import pandas as pd

    from .rows.batch import Batch
    from .rows.scoring import Scores

_MOST_BATCHES = 16


def flags_of(model: FlatModel, positions: list[int] | None) -> Flags:
    """Of some variables, or of all."""
    flags = filled(len(model.shapes.cardinalities), positions is None, bool)
    if positions:
        flags[positions] = True
    return flags


class Queries:
    """Exact questions about one discrete model. Each kind of question gets a program, which is kept.

    It can be pickled, and shared between threads.
    """

    def __init__(
        self,
        model: FlatModel,
        targets: Any = None,
        memory_limit: float | None = None,
        time_limit: float = EXACT_SECONDS,
        runs_once: bool = False,
    ) -> None:
        self._model, self._memory_limit = model, checked_limit(memory_limit)
        self._time_limit = checked_seconds(time_limit)
        self._runs_once = runs_once and memory_limit is None  # it narrows a copy of the model, which takes memory
        self._targets = None if targets is None else model.variables.positions(targets)
        self._wanted = flags_of(self._model, self._targets)
        self._programs = Programs(model, self._memory_limit)

    @cached_property
    def _batches(self) -> Recent:
        return Recent(_MOST_BATCHES)

    @cached_property
    def _scorings(self) -> Recent:
        return Recent(_MOST_BATCHES)

    def prepare(self, observed: Any) -> None:
        """Make the program for evidence on `observed`, with more care than a one-off."""
        is_nothing = observed is None or (isinstance(observed, tuple) and not observed)
        positions = [] if is_nothing else self._model.variables.positions(observed)
        self._programs.prepare(Question(flags_of(self._model, positions), marginals=self._wanted))

    @property
    def cost(self) -> Cost:
        """The memory and work of one run with evidence on the variables planned for."""
        main = self._programs.main
        return self.cost_of(None) if main is None else main.cost.named(self._model.variables)

    def cost_of(self, evidence: Evidence | None) -> Cost:
        """What `infer(evidence)` would take, without running it."""
        return self._program_for(evidence).cost.named(self._model.variables)

    def cost_given(self, findings: Findings) -> Cost:
        question = question_given(findings, marginals=self._wanted)
        try:
            return self._programs.for_question(question).cost.named(self._model.variables)
        except PlanTooLargeError as refusal:
            return refusal.cost

    def outlook(self, evidence: Evidence | None = None) -> str:
        """In words, what `infer(evidence)` would take once states are struck out and the tree is sliced."""
        from .large.job import Job

        findings = resolve(self._model, evidence)
        job = Job.of(self._model, findings, question_given(findings, marginals=self._wanted), self._memory_limit)
        return job.prepare(self._time_limit).verdict()

    def steps(self, evidence: Evidence | None = None) -> str:
        """The steps that `infer(evidence)` would take, as equations. An observed variable is fixed in its factors."""
        (tabular, origins), labels = as_tables(self._model), self._model.factor_labels
        if origins is not None:
            labels = [*labels, *(f"part of {labels[factor]}" for factor in origins.factor[len(labels) :])]
        return "\n".join(self._program_for(evidence).tree.listing(tabular.variables.names, labels.__getitem__))

    def infer(self, evidence: Evidence | None = None, targets: Any = None, *, trace: bool | int = False) -> Posterior:
        """The exact posteriors of `targets`, by default those planned for, and ln Z under the evidence."""
        findings = resolve(self._model, evidence)
        return self.infer_given(findings, None if targets is None else self._model.variables.positions(targets), trace)

    def infer_given(self, findings: Findings, asked: list[int] | None = None, trace: bool | int = False) -> Posterior:
        model, wanted = self._model, self._wanted if asked is None else flags_of(self._model, asked)
        asked = self._targets if asked is None else asked
        messages = None
        if limit := message_limit(trace):
            # A run of its own keeps every message, so the answer is the same with or without a trace.
            kept = self.calibrate(findings, marginals=wanted, keep_messages=True)
            messages = clique_trace(kept, as_tables(model)[0].variables, limit)
            del kept
        question, order = question_given(findings, marginals=wanted), None
        if self._runs_once and (found := self._programs.narrowed_marginals(findings, question)):
            log_z, probabilities = found
        else:
            start = model.variables.state_start
            log_z, probabilities, order = self._read(findings, question, lambda run: marginals(run, start))
        joints = ExactJoints(model, findings, self._memory_limit, order, self._time_limit)
        return Posterior(model, findings, probabilities, log_z, joints, asked=asked, trace=messages)

    def most_probable(self, evidence: Evidence | None = None, variables: Any = None) -> MostProbable:
        """The most probable joint states of `variables` (by default all), with the others summed out."""
        asked = None if variables is None else self._model.variables.positions(variables)
        return self.most_probable_given(resolve(self._model, evidence), asked)

    def most_probable_given(self, findings: Findings, asked: list[int] | None = None) -> MostProbable:
        question = question_given(findings, stages=flags_of(self._model, asked).astype(np.int64))
        log_value, states, _ = self._read(findings, question, maximiser)
        find_log_z = LogEvidence(self._memory_limit, self._time_limit)
        return MostProbable(self._model, findings, states, log_value, asked=asked, find_log_z=find_log_z)

    def log_z_given(self, findings: Findings) -> float:
        return self._read(findings, question_given(findings), joint)[0]

    def joint(self, variables: Any, evidence: Evidence | None = None, *, log: bool = False) -> Floats:
        """The posterior of some variables together, or its logarithm, as an array with an axis for each."""
        return self.joint_given(resolve(self._model, evidence), self._model.variables.positions(variables), log)

    def joint_given(
        self, findings: Findings, variables: list[int], log: bool = False, hint: Integers | None = None
    ) -> Floats:
        question = question_given(findings, joint=tuple(variables))
        if log:  # slices are added up as probabilities, which would lose the smallest
            return joint(self._programs.run(findings, self._programs.for_question(question)), log)
        return self._read(findings, question, joint, hint)[1]

    def score(self, table: "pd.DataFrame", keep_observed: bool = False, with_targets: bool = True) -> "Scores":
        from .rows.scoring import Scores, Scoring, key_of

        if (scoring := self._scorings.get(key := (key_of(table.columns), keep_observed, with_targets))) is None:
            known, named = self._model.variables, self._targets
            targets = (list(range(len(known))) if named is None else named) if with_targets else []
            scoring = self._scorings.keep(
                key, Scoring(known, table.columns, targets, () if keep_observed else named or ())
            )
        return Scores(self, scoring, table)

    def one_row(self, states: Integers, wanted: Flags) -> tuple[float, Floats | None] | None:
        """ln Z, and the marginals unless it is minus infinity. None if this is a long job, or does not fit."""
        model, question = self._model, Question(states != UNOBSERVED, marginals=wanted)
        if model.inputs:
            require_inputs(model, question.observed.__getitem__)
        if (program := self._programs.if_modest(question)[0]) is None:
            return None
        run = self._programs.run(Findings(model.variables, states, {}), program, strict=False)
        found = (log_z := run.log_z), marginals(run, model.variables.state_start) if log_z > -np.inf else None
        self.recycle(run)
        return found

    @cached_property
    def log_normaliser(self) -> float:
        """ln Z without evidence. Conditionals need none: with inputs, a row's probability is given those."""
        is_normalised = self._model.is_directed or self._model.inputs
        return 0.0 if is_normalised else self.infer(targets=[]).log_z

    def calibrate(self, findings: Findings, *, strict: bool = True, **wanted: Any) -> Calibration:
        """A run for the `Question` with these fields. `recycle` it once it has been read."""
        return self._programs.run(findings, self._programs.for_question(question_given(findings, **wanted)), strict)

    def if_quick(
        self, findings: Findings, question: Question, read: Callable[[Calibration], Floats],
        hint: Integers | None = None, most_work: float = np.inf,
    ) -> tuple[tuple[float, Floats] | None, Integers | None]:  # fmt: skip
        """ln Z and a reading of the run, unless that is a long job or does not fit. Also the best order known."""
        program, order = self._programs.if_modest(question, hint, most_work)
        if program is None:
            return None, order
        try:
            calibration = self._programs.run(findings, program)
        except PlanTooLargeError:  # wide numbers take twice the memory
            return None, order
        found = calibration.log_z, read(calibration)
        self.recycle(calibration)
        return found, order

    def _read(
        self,
        findings: Findings,
        question: Question,
        read: Callable[[Calibration], Floats],
        hint: Integers | None = None,
    ) -> tuple[float, Floats, Integers | None]:
        """ln Z, a reading of the run, and its order. A large job is narrowed to its evidence, and sliced if need be."""
        found, order = self.if_quick(findings, question, read, hint)
        if found is not None:
            return *found, order
        from .large.job import answer

        return *answer(self._model, findings, question, self._memory_limit, self._time_limit, order), None

    def recycle(self, calibration: Calibration) -> None:
        self._programs.recycle(calibration)

    def _program_for(self, evidence: Evidence | None) -> Program:
        findings = match_evidence(self._model.variables, evidence)
        return self._programs.for_question(question_given(findings, marginals=self._wanted))

    def batch(self, *key: Any) -> "Batch":
        from .rows.batch import Batch

        if (batch := self._batches.get(key)) is None:
            batch = self._batches.keep(key, Batch(self._model, *key, memory_limit=self._memory_limit))  # type: ignore[misc]
        return batch


@dataclass
class LogEvidence:
    """ln Z for a result that was found without it. It runs when first called.

    Results about one model and one set of findings can share it.
    """

    memory_limit: float | None = None
    time_limit: float = EXACT_SECONDS
    log_z: float | None = None

    def __call__(self, model: FlatModel, findings: Findings) -> float:
        if self.log_z is None:
            self.log_z = Queries(model, None, self.memory_limit, self.time_limit).log_z_given(findings)
        return self.log_z


@dataclass(eq=False)
class ExactJoints:
    """Computes a posterior's joints on request. A fresh inward pass spares it from holding every message."""

    model: Snapshot
    findings: Findings
    memory_limit: float | None = None
    order: Integers | None = None
    time_limit: float = EXACT_SECONDS

    def __call__(self, variables: list[int]) -> Floats:
        return Queries(self.model.flat(), None, self.memory_limit, self.time_limit).joint_given(
            self.findings, variables, hint=self.order
        )
