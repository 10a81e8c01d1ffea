"""One message as HTML: its equation with the run's own names, what went into it, and its numbers."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice, product
from typing import cast

import numpy as np

from ...inference.messages.link_trace import LinkTrace
from ...model.evidence import UNOBSERVED
from ...results.maximum import MostProbable
from ...results.posterior import Posterior
from ...results.trace import Clique, Message, Trace
from ...runtime.wording import exponential
from ..answers import is_from_factor, run_of, total_of
from ..scene import MOST_NODES, Scene
from ..structures import Drafter, factor_key, is_made_up
from ..text import Markup, escaped, rounded

_MOST_COLUMNS, _MOST_NAMES, _MOST_TERMS, _MOST_TABLES = 8, 8, 4, 4
_TIMES = " \N{MULTIPLICATION SIGN} "


def as_html(markup: Markup) -> str:
    """Graphviz's markup is HTML, but for its font sizes and its doubled backslashes."""
    return re.sub(r"</?FONT[^>]*>", "", markup).replace("<BR/>", " ").replace("\\\\", "\\")


def _few(parts: Sequence[str], separator: str) -> str:
    return separator.join([*parts[:_MOST_NAMES], *["…"] * (len(parts) > _MOST_NAMES)])


def _is_to_factor(message: Message) -> bool:
    return not is_from_factor(message) or message.target not in message.variables


def _row(heading: str, cells: Iterable[str], kind: str = "") -> str:
    return f'<tr class="{kind}"><th scope="row">{heading}</th>{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'


class Working:
    """Writes out the messages of one trace. If `is_rescaled`, they are shown normalised."""

    def __init__(self, trace: Trace, scene: Scene, drafter: Drafter, is_rescaled: bool) -> None:
        self._drafter, self._is_rescaled = drafter, is_rescaled
        self._labels = {name: node.label for name, node in scene.nodes.items()}
        run = run_of(trace)
        self._links = run if isinstance(run, LinkTrace) else None
        self._skips_variables = run is not trace
        labels = run.model.factor_labels if isinstance(run, LinkTrace) else ()
        self._factors = {label: at for at, label in enumerate(labels)}
        # Only a forest leaves nothing pending (exercise 8.28). There no damping comes between terms and total.
        self._shows_terms = bool(self._links and not (is_rescaled or run.truncated or self._links.pending()))

    def name(self, variable: Hashable) -> str:
        return as_html(self._labels.get(variable) or self._drafter.name(variable))

    def _names(self, variables: Iterable[Hashable]) -> str:
        return _few([self.name(variable) for variable in variables], ", ")

    def _node(self, node: Hashable, is_factor: bool) -> str:
        if isinstance(node, Clique):
            label = self._labels.get(node)
            return as_html(label) if label and label != self._drafter.names(node) else f"{{{self._names(node)}}}"
        key = factor_key(node, self._links.model.variables) if self._links and not self._skips_variables else node
        if is_factor and (label := self._labels.get(key)) and label != self._drafter.factor_name(node):
            return as_html(label)
        if is_factor and self._links is not None and is_made_up(node):
            model, factor = self._links.model, self._factors[node]
            index = self.name(model.variables.names[model.child[factor]]) if model.is_directed else factor + 1
            return f"<i>f</i><sub>{index}</sub>"
        return as_html(self._drafter.factor_name(node)) if is_factor else self.name(node)

    def link(self, message: Message) -> str:
        ends = self._node(message.source, is_from_factor(message)), self._node(message.target, _is_to_factor(message))
        return " → ".join(ends)

    def _symbol(self, message: Message) -> str:
        arguments = self._names(message.variables)
        return f'<span class="term"><i>μ</i><sub>{self.link(message)}</sub><wbr>({arguments})</span>'

    def _scope(self, message: Message) -> list[Hashable]:
        """The variables of the factor or clique that sent a message."""
        if self._links is not None:
            model = self._links.model
            return model.variables.named(model.scope_of(self._factors[message.source]))
        return list(cast(Clique, message.source))

    def _finding(self, variable: Hashable) -> str:
        if self._links is None:
            return ""
        findings, name = self._links.findings, self.name(variable)
        at = findings.variables.position(variable)
        if findings.states[at] != UNOBSERVED:
            return f"<i>I</i>({name} = {escaped(findings.variables.states[at][findings.states[at]])})"
        return f"likelihood({name})" if at in findings.likelihoods else ""

    def _equation(self, message: Message) -> str:
        is_max, others = message.is_max_sum, []
        if is_from_factor(message):
            scope = self._scope(message)
            others = [name for name in scope if name not in message.variables]
            own = "<i>ψ</i>" if isinstance(message.source, Clique) else self._node(message.source, True)
            # With a variable's own messages substituted away, its evidence goes with the sum over it.
            parts = [f"{own}({self._names(scope)})", *(map(self._finding, others) if self._skips_variables else ())]
        else:
            parts = [self._finding(message.source)]
        terms = [f'<span class="term">{"ln " * is_max}{part}</span>' for part in parts if part]
        terms += map(self._symbol, message.used)
        right = _few(terms, " + " if is_max else " ") or ("0" if is_max else "1")
        if others:
            over = f"<sub>{self._names(others)}</sub>"
            total = f'<span class="term"><span class="sum">∑</span>{over}</span>'
            right = f"max{over} [{right}]" if is_max else f"{total} {right}"
        relation = "∝" if self._is_rescaled and not is_max else "="
        return f"{self._symbol(message)} {relation} {right}{' + const' * (self._is_rescaled and is_max)}"

    def _numbers(self, message: Message) -> list[str]:
        logs = message.log_values.ravel()
        if self._is_rescaled:
            logs = logs - (logs.max() if message.is_max_sum else np.logaddexp.reduce(logs))
        return [self._number(log, message.is_max_sum) for log in logs[:_MOST_COLUMNS].tolist()]

    @staticmethod
    def _number(log: float, is_max_sum: bool) -> str:
        return f"{round(log, 12) + 0.0:.4g}".replace("inf", "∞") if is_max_sum else exponential(log)

    def _values(self, message: Message, kind: str) -> str:
        """Each number under its state. They wrap, so neither a long name nor many states can push one out of view."""
        places = (", ".join(map(escaped, place)) for place in product(*message.states))
        pairs = list(zip(places, self._numbers(message), strict=False))
        pairs += [(f"{message.log_values.size - len(pairs):,} more", "…")] * (message.log_values.size > len(pairs))
        cells = "".join(f"<div><dt>{place}</dt> <dd>{number}</dd></div> " for place, number in pairs)
        step = f" <small>from step {message.step}</small>" * (kind == "used")
        return f'<div class="numbers {kind}"><p>{self._symbol(message)}{step}</p> <dl>{cells}</dl></div>'

    def _terms(self, message: Message) -> str:
        """The sum or maximum written out for each state, where the factor is small enough to read."""
        if self._links is None or self._skips_variables or not self._shows_terms or not is_from_factor(message):
            return ""
        model, factor, scope = self._links.model, self._factors[message.source], self._scope(message)
        shape, axis, is_max = model.shape_of(factor), scope.index(message.target), message.is_max_sum
        if len(scope) == 1 or shape[axis] > _MOST_COLUMNS or math.prod(shape) > _MOST_TERMS * shape[axis]:
            return ""
        logs, incoming = model.log_table(factor), {scope.index(used.source): used.log_values for used in message.used}
        terms: list[list[str]] = [[] for _ in range(shape[axis])]
        for place in product(*map(range, shape)):
            parts = [logs[place], *(values[place[at]] for at, values in incoming.items())]
            written = (" + " if is_max else _TIMES).join(self._number(float(part), is_max) for part in parts)
            terms[place[axis]].append(written.replace("+ -", "- "))
        lines = (
            f"{self.name(message.target)} = {escaped(state)}: &ensp;"
            + (f"max({', '.join(each)})" if is_max else " + ".join(each))
            + f" = <b>{total}</b>"
            for state, each, total in zip(message.states[0], terms, self._numbers(message), strict=True)
        )
        return f'<ul class="terms">{"".join(f"<li>{line}</li>" for line in lines)}</ul>'

    def tables(self) -> str:
        """The factors of a model that is small enough to follow by hand."""
        if self._links is None or not 0 < (model := self._links.model).factor_count <= _MOST_TABLES:
            return ""
        shapes = [model.shape_of(factor) for factor in range(model.factor_count)]
        if not all(len(shape) in (1, 2) and max(shape) <= _MOST_TERMS for shape in shapes):
            return ""
        known, tables = model.variables, []
        for label, factor in self._factors.items():
            scope = model.scope_of(factor)
            *down, across = ([self.setting({known.names[at]: state}) for state in known.states[at]] for at in scope)
            rows = [_row(self._node(label, True), across, "states")]
            for heading, logs in zip(down[0] if down else [""], np.atleast_2d(model.log_table(factor)), strict=True):
                rows.append(_row(heading, map(exponential, logs.tolist())))
            tables.append(f"<table>{''.join(rows)}</table>")
        return f'<div class="factors">{"".join(tables)}</div>'

    def setting(self, states: dict[Hashable, Hashable]) -> str:
        return _few([f"{self.name(name)} = {escaped(state)}" for name, state in states.items()], ", ")

    def _pointers(self, message: Message) -> str:
        if self._links is None or message.equation != "8.93" or message.log_values.size > _MOST_COLUMNS:
            return ""
        if self._skips_variables or math.prod(self._links.model.shape_of(self._factors[message.source])) > 1 << 16:
            return ""
        pointers = zip(self._links.maximisers(message).items(), message.log_values, strict=True)
        lines = "".join(
            f"<li>{self.setting({message.target: state})} points to {self.setting(choice)}</li>"
            for (state, choice), log in pointers
            if log > -math.inf
        )
        return f'<p>Back-pointers (8.101):</p><ul class="pointers">{lines}</ul>'

    def answer(self, result: Posterior | MostProbable) -> str:
        """What the run came to, and how far it can be trusted."""
        is_max, rows = isinstance(result, MostProbable), []
        for name in islice(result, MOST_NODES):
            if isinstance(result, MostProbable):
                cell = escaped(result[name])
            else:
                pairs = zip(result.states(name), result.marginals[name].tolist(), strict=True)
                cell = " ".join(f"<span>{escaped(state)}: <b>{escaped(rounded(p, 4))}</b></span>" for state, p in pairs)
            rows.append(_row(self.name(name), [cell]))
        rows += [_row(f"and {len(result) - MOST_NODES:,} more", [""])] * (len(result) > MOST_NODES)
        heading = "The most probable states" if is_max else "Marginals" if result.exact else "Beliefs"
        return (
            f'<section id="answer"><h2>{heading} <small>after the last message</small></h2>'
            f"<p>This answer is {result.quality}. {': '.join(total_of(result))}.</p>"
            f'<table class="values">{"".join(rows)}</table></section>'
        )

    def of(self, message: Message) -> str:
        factor = message.source if is_from_factor(message) else message.target
        is_renamed = self._links is not None and is_made_up(factor)
        meaning = f'<p class="aside">{self._node(factor, True)} is {escaped(factor)}.</p>' if is_renamed else ""
        return (
            f"<h3>{self.link(message)} <small>by ({message.equation})</small></h3>"
            f'{self._values(message, "sent")}<p class="equation">{self._equation(message)}</p>{self._terms(message)}'
            + "".join(self._values(used, "used") for used in message.used[:_MOST_NAMES])
            + self._pointers(message)
            + meaning
        )
