"""The `data` of Hugin's continuous nodes: `normal (mean, variance)` for each configuration of the discrete parents.

The last of those changes fastest. A mean is a sum of a number, and of numbers times the continuous parents.
"""

import math
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import cycle

import numpy as np

from ...model.families.linear_gaussian import GaussianNode
from ...runtime.arrays import Floats
from .assembly import NetworkBuilder
from .outgoing import linear_text

_NUMBER = r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_NAME = r"[^\W\d](?:[\w.]++|\([^\s(),]*+\))*+"
_NORMAL = re.compile(r"[\s()]*+normal\s*+\(([^,]*+),([^(),]*+)\)", re.IGNORECASE)
_TERM = re.compile(
    rf"(?P<signs>[-+\s]*+)(?:(?P<weight>{_NUMBER})(?:\s*+\*\s*+(?P<parent>{_NAME}))?"
    rf"|(?P<alone>{_NAME})(?:\s*+\*\s*+(?P<after>[-+]?{_NUMBER}))?)\s*+(?=[-+]|\Z)"
)


def add_potential(builder: NetworkBuilder, at: int, child: str, parents: Sequence[str], data: str) -> None:
    switches, numbers = builder.parents_of_number(at, child, parents)
    found, end, shape = [], 0, [len(builder.states[each]) for each in switches]
    while match := _NORMAL.match(data, end):
        found.append(match)
        end = match.end()
    if (rest := data[end:].strip("() \t\r\n")) or not found:
        raise builder.error(
            at, f"expected 'normal (mean, variance)' in the data of the continuous node {child!r}, found {rest[:40]!r}."
        )
    if len(found) != math.prod(shape):
        raise builder.error(at, f"expected {math.prod(shape):,} normals for {child!r}, found {len(found):,}.")
    builder.reserve(at, child, len(found) * (len(numbers) + 2))
    column = {name: place for place, name in enumerate([*numbers, None])}
    means = np.array([_mean(builder, at, child, match[1], column) for match in found]).T.reshape(-1, *shape, 1)
    variances = np.array(builder.numbers(at, child, [match[2] for match in found], len(found)))
    if not (np.isfinite(means).all() and np.isfinite(variances).all() and variances.min() >= 0):
        raise builder.error(at, f"the numbers of {child!r} must be finite, and no variance can be negative.")
    weights: dict[Hashable, Floats] = {name: means[column[name]][..., None].copy() for name in numbers}
    noise = np.sqrt(variances).reshape(*shape, 1, 1)
    builder.add_gaussian(child, GaussianNode(weights, means[-1].copy(), noise, switches=tuple(switches)))


def _mean(builder: NetworkBuilder, at: int, child: str, text: str, column: dict[str | None, int]) -> list[float]:
    """The weights, and then the bias."""
    row, end = [0.0] * len(column), 0
    while end < len(text) or not end:
        if not (term := _TERM.match(text, end)):
            raise builder.error(
                at, f"the mean of {child!r} must be linear, as in 1 + 2 * x, not {text.strip()[:60]!r}."
            )
        if (parent := term["parent"] or term["alone"]) not in column:
            raise builder.error(at, f"the mean of {child!r} has {parent[:40]!r}, which is not a continuous parent.")
        row[column[parent]] += (-1) ** term["signs"].count("-") * float(term["weight"] or term["after"] or 1)
        end = term.end()
    return row


def data_lines(node: GaussianNode, parents: Sequence[str]) -> Iterator[str]:
    """`parents` are what the file calls the continuous ones."""
    weights, bias, _ = node.by_configuration
    normals = (
        f"normal ({linear_text(start, own, parents)}, {_shortest(variance)!r})"
        for start, own, variance in zip(
            bias.ravel().tolist(), weights[:, 0], node.variance.ravel().tolist(), strict=True
        )
    )
    return _bracketed(normals, np.cumprod(node.shape[::-1]).tolist())


def _bracketed(items: Iterable[str], runs: Sequence[int]) -> Iterator[str]:
    """With a pair of brackets round every run of each of these lengths, which are multiples of those before."""
    opened = [""]
    for size in runs:
        opened *= size // len(opened)
        opened[0] += "("
    closed = [each.replace("(", ")") for each in opened[::-1]]
    return map("".join, zip(cycle(opened), items, cycle(closed)))


def _shortest(variance: float) -> float:
    """A node keeps its deviation, whose square would make 2.0000000000000004 of 2."""
    short = float(f"{variance:.15g}")
    return short if math.sqrt(short) == math.sqrt(variance) else variance
