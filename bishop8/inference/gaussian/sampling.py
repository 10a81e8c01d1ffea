"""Samples from a linear-Gaussian network."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ...model.flat.reals import Reals
from ...model.roots import require_in_range
from ...runtime.arrays import Floats
from ...tabular.frames import frame_of, name_index
from .information import Information
from .joint import Gaussian


def _posterior_rows(network: Reals, count: int, seen: dict[Hashable, Floats], rng: np.random.Generator) -> Floats:
    if (information := Information.of_network(network)) is None:
        return Gaussian.of_network(network).draw(count, rng, seen)
    places = network.places()
    values = np.full(information.size, np.nan)
    for name, value in seen.items():
        values[places[name]] = value
    components = np.flatnonzero(~np.isnan(values)).tolist()
    posterior, _ = information.condition(components, values[components])
    rows = posterior.solve(rng.standard_normal((len(posterior.equations), count))).T
    require_in_range(rows)
    rows[:, components] = values[components]
    return rows


def sample_network(network: Reals, count: int, evidence: Any, rng: np.random.Generator) -> pd.DataFrame:
    """Ancestral sampling (8.14), unless evidence lies below or beside a gap: then from the posterior."""
    seen = network.observations(evidence)
    columns = name_index(network.labels())
    if any(
        np.isnan(value).any() or not seen.keys() >= network.nodes[name].weights.keys() for name, value in seen.items()
    ):
        return frame_of([_posterior_rows(network, count, seen, rng).T], columns, pd.RangeIndex(count))
    drawn = {name: np.broadcast_to(value, (count, len(value))) for name, value in seen.items()}
    with np.errstate(over="ignore", invalid="ignore"):
        for name, node in network.nodes.items():
            if name not in drawn:
                drawn[name] = node.draw(
                    np.hstack([np.zeros((count, 0)), *map(drawn.__getitem__, node.weights)]), 0, rng
                )
    require_in_range(rows := np.concatenate([np.zeros((count, 0)), *map(drawn.__getitem__, network.nodes)], axis=1))
    return frame_of([rows.T], columns, pd.RangeIndex(count))
