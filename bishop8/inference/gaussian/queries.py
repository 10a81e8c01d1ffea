"""Questions about any linear-Gaussian network: by messages, by elimination, or failing those by the dense joint."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import EvidenceError, TooLargeError
from ...model.flat.packing import Packed
from ...model.flat.reals import Reals, labels_of
from ...model.roots import triangular
from ...model.variables import as_names
from ..exact.plan.planning import kept_trees
from ..mixed.blocks import Gaps
from ..mixed.equations import Coefficients
from ..mixed.kernels import Cases
from ..mixed.queries import MixedQueries
from .joint import MOST_DIMENSIONS, Gaussian
from .marginals import GaussianMarginals, GaussianMode
from .messages import LoopError, NoNoiseError, sum_product

_FEW_STEPS = 1e9  # of elimination, which take about a tenth of a second
_BYTES_PER_PROGRAM, _BYTES_PER_ENTRY, _MOST_BYTES_KEPT = 20_000, 400, 16_000_000


def nodes_named(network: Reals, names: Any) -> list[Hashable]:
    """A vector's component stands for the vector."""
    if isinstance(names, tuple) and not names:
        return []
    everyone, found = list(network.nodes), list[Hashable]()
    for given in [names] if network.components_named(names) else as_names(names, network.nodes):
        name = parts[0][0] if len(parts := network.components_named(given)) == 1 else given
        found += everyone[at] if isinstance(at := network.positions(name), slice) else [everyone[at]]
    return list(dict.fromkeys(found))


def _by_the_joint(network: Reals, evidence: Any) -> GaussianMarginals:
    seen = network.observations(evidence)
    given, normals = Gaussian.of_network(network).condition(seen), []
    for name, node in network.nodes.items():
        normal = np.column_stack([np.zeros((node.size, node.size)), seen.get(name, np.full(node.size, np.nan))])
        if len(hidden := np.flatnonzero(np.isnan(normal[:, -1]))):
            places = given._all_places([labels_of(name, node)[at] for at in hidden])
            upper = triangular(given._root[places]).T
            normal[hidden, -1], normal[: len(upper), hidden] = given._mean[places], upper
        normals.append(normal)
    return GaussianMarginals(network, network.packed().sizes, np.concatenate(normals, axis=None), given.log_z)


def _coefficients(packed: Packed) -> Coefficients:
    """A packed scalar has its deviation, bias and weights. Its equation has the weights, bias and variance."""
    starts, numbers = packed.noise, np.concatenate([packed.numbers, [0, 0]])
    ends = np.append(starts[1:], len(packed.numbers))
    numbers[ends], numbers[ends + 1] = numbers[starts + 1], (variances := numbers[starts] ** 2)
    return Coefficients(starts, numbers[2:], bool(np.count_nonzero(variances) < len(variances)))


def _by_elimination(queries: MixedQueries, evidence: Any) -> GaussianMarginals | None:
    """For scalars that all have noise. The mixed engine eliminates them sparsely, but gives no covariance.

    Where that links most of them, the dense joint is quicker, and fits limits that elimination would pass.
    """
    network = queries.model.reals
    count = len((packed := network.packed()).sizes)
    if packed.start[-1] > count or (given := _coefficients(packed)).has_zero_variance:
        return None
    values, has_joint = network.values(evidence, packed), count <= MOST_DIMENSIONS
    cases = Cases(np.zeros((0, 1), np.int32), values[:, None])
    # All that a program depends on. It thus serves a pgmpy model too, which is read anew at each call.
    shape = packed.links.tobytes(), np.isnan(values).tobytes(), queries.limits
    if (program := kept_trees.get(shape)) is None:
        try:
            program = queries.program(Gaps.of(*cases), range(count))
        except TooLargeError:
            if has_joint:
                return None
            raise
        weight = _BYTES_PER_PROGRAM + _BYTES_PER_ENTRY * (len(packed.numbers) + len(program.layout.members))
        if weight < _MOST_BYTES_KEPT and queries.limits[0] is None:
            kept_trees.keep(shape, program, weight)
    if has_joint and program.work > _FEW_STEPS + 2 * count**3:
        return None
    if (log_z := float(program.weigh(given, cases)[0].sum())) == -np.inf:
        return None
    normals, hidden = np.zeros((count, 2)), np.fromiter(program.answers, np.int64)
    normals[:, 1] = values
    means, deviations = program.describe(given, cases, np.ones((program.size, 1)))
    normals[hidden, 0], normals[hidden, 1] = deviations[:, 0], means[:, 0]
    return GaussianMarginals(network, packed.sizes, normals.ravel(), log_z)


def infer(queries: MixedQueries, evidence: Any, targets: Any = None, trace: bool | int = False) -> GaussianMarginals:
    """Every node's posterior."""
    network = queries.model.reals
    asked = None if targets is None else nodes_named(network, targets)
    try:
        found = sum_product(network, evidence, trace=trace, shows_loop=bool(trace))
    except (LoopError, NoNoiseError) as obstacle:
        if trace:
            raise
        is_loopy = isinstance(obstacle, LoopError)
        try:
            found = (_by_elimination(queries, evidence) if is_loopy else None) or _by_the_joint(network, evidence)
        except TooLargeError:
            if is_loopy:
                raise
            raise TooLargeError(
                "An observed node has no noise of its own, so messages cannot be passed, and the network is too large "
                "for its dense joint. Give such nodes a variance; a tiny one will do."
            ) from None
    return found if asked is None else replace(found, asked=asked)


def mode(queries: MixedQueries, posterior: GaussianMarginals, evidence: Any) -> GaussianMode:
    """The peak of the listed nodes. Summing the others out (8.61) and maximising them (8.89) leave it in one place."""
    network = posterior.network
    means = {name: posterior.mean_of(name) for name in posterior.keys()}  # noqa: SIM118
    try:
        log_value = infer(queries, network.observations(evidence) | means).log_z
    except EvidenceError:  # the evidence alone has a density, so it is the assignment that has no spread
        log_value = np.inf
    return GaussianMode(
        {name: mean if network.nodes[name].is_vector else mean.item() for name, mean in means.items()}, log_value
    )
