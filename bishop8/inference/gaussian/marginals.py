"""What the Gaussian engines answer: each node's posterior, and the most probable configuration."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import ModelError
from ...model.flat.reals import Reals, labels_of
from ...model.flat.state_space import SERIES, by_step
from ...model.names import is_hashable
from ...model.variables import as_names, starts_of
from ...results.gaussian_trace import GaussianTrace
from ...results.mixture import Mixture
from ...results.moments import moments_html
from ...runtime import notebook
from ...runtime.arrays import Floats, Integers
from ...runtime.wording import listing
from ...tabular.frames import name_index, series_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class GaussianMarginals:
    """Each node's exact posterior. An observed node has variance zero, and `log_z` is ln p(evidence).

    >>> import bishop8 as b8
    >>> posterior = b8.sum_product(b8.book.gaussian_chain(), {"x3": 0.0})
    >>> posterior.mean.round(2).to_dict()
    {'x1': 0.68, 'x2': 2.35, 'x3': 0.0}
    """

    network: Reals
    sizes: Integers
    normals: Floats  # one node after another, as in `rotations`
    log_z: float
    trace: GaussianTrace | None = None
    asked: Sequence[Hashable] | None = None  # the nodes that `mean` and `variance` list; by default all
    exact: bool = True
    converged: bool = True
    evidence: Any = None
    model: Any = None  # the FlatModel whose numbers the `network` is

    def __repr__(self) -> str:
        return f"<GaussianMarginals of {listing(self.keys())}; log_z = {self.log_z:.6g}>"

    _repr_html_ = moments_html

    def observed(self) -> dict[Hashable, Any]:
        """The nodes that the evidence gave whole, each as a number or a list."""
        seen = self.network.observations(self.evidence).items()
        return {name: value.squeeze().tolist() for name, value in seen if not np.isnan(value).any()}

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.keys())

    def __getitem__(self, name: Hashable) -> Mixture:
        """The distribution of a scalar node, or of one component of a vector."""
        if len(parts := self.network.components_named(name)) != 1:
            self.network.positions(name)  # which refuses an unknown name
            raise ModelError(
                f"{name!r} is more than one number. Ask for one, as in {(name, 0)!r}, or use mean_of and covariance_of."
            )
        ((node, at),) = parts
        normal = self._normal(node)
        return Mixture.normal(normal[at, -1], math.hypot(*normal[:, at]), name)

    def keys(self) -> list[Hashable]:
        """The nodes that the result lists."""
        return list(self.network.nodes if self.asked is None else self.asked)

    @cached_property
    def labels(self) -> list[Hashable]:
        """The label of every component."""
        return [label for name in self.keys() for label in labels_of(name, self.network.nodes[name])]

    @cached_property
    def _starts(self) -> Integers:
        return starts_of(self.sizes * (self.sizes + 1))[:-1]

    def _normals(self, at: Any) -> Floats:
        """The normal of a node, or a stack of them for some nodes of one size."""
        size = int(self.sizes[at].flat[0])
        return self.normals[np.add.outer(self._starts[at], np.arange(size * (size + 1)).reshape(size, -1))]

    def _normal(self, name: Hashable) -> Floats:
        return self._normals(self.network.positions(name))

    @cached_property
    def _moments(self) -> Floats:
        """The mean and the variance of each listed component."""
        asked = None if self.asked is None else [self.network.positions(name) for name in self.asked]
        nodes = np.arange(len(self.sizes)) if asked is None else np.array(asked, np.int64)
        starts = starts_of(sizes := self.sizes[nodes])
        moments = np.empty((2, starts[-1]))
        for size in np.unique(sizes):
            normals, places = self._normals(nodes[sizes == size]), starts[:-1][sizes == size, None] + np.arange(size)
            moments[:, places] = normals[..., -1], (normals[..., :-1] ** 2).sum(axis=1)
        return moments

    @property
    def mean(self) -> "pd.Series":
        """The posterior mean of each component."""
        return series_of(self._moments[0].copy(), name_index(self.labels))

    @property
    def variance(self) -> "pd.Series":
        """The posterior variance of each component."""
        return series_of(self._moments[1].copy(), name_index(self.labels))

    def mean_of(self, name: Hashable) -> Floats:
        """The mean of one node, as a vector. For a chain's "state" or "reading", a row for each step."""
        return self._normal(name)[..., -1]

    def root_of(self, name: Hashable) -> Floats:
        """A matrix S whose S S^T is the node's covariance."""
        return self._normal(name)[..., :-1].mT

    def covariance_of(self, name: Hashable) -> Floats:
        """The covariance matrix of one node. For a chain's "state" or "reading", one for each step."""
        return (root := self.root_of(name)) @ root.mT

    def over_time(self, series: str = "state", names: Sequence[Hashable] | None = None) -> "pd.DataFrame":
        """A chain's states or readings: a row a step, and the columns (component, "mean" or "deviation").

        `draw` shows it as bands. `names` names the components. Evidence that came with an index gives the rows theirs.
        """
        if (mean := self.mean_of(series)).ndim != 2:
            raise ModelError("over_time is for the 'state' or the 'reading' of a GaussianNetwork.chain.")
        size = mean.shape[1]
        usual = [series] if size == 1 else [f"{series} {at}" for at in range(size)]
        if len(names := usual if names is None else as_names(names, ())) != size:
            raise ModelError(f"The {series} has {size} components, so it needs as many names, not {listing(names)}.")
        both = np.stack([mean, np.linalg.norm(self.root_of(series), axis=2)], axis=2).reshape(len(mean), -1)
        import pandas as pd

        columns = pd.MultiIndex.from_product([names, ["mean", "deviation"]], names=["target", "moment"])
        given = [self.evidence[name] for name in SERIES[::-1] if name in (self.evidence or ())]
        indexes = [by_step(rows, "the evidence").index for rows in given if hasattr(rows, "axes")]
        is_plain = not indexes or (indexes[0].name is None and indexes[0].equals(pd.RangeIndex(len(mean))))
        return pd.DataFrame(both, pd.RangeIndex(len(mean), name="step") if is_plain else indexes[0], columns)


@dataclass(frozen=True, eq=False)
class GaussianMode:
    """The most probable configuration (8.87), which for a Gaussian is its mean.

    `log_value` is ln of the density p(assignment, evidence). It is infinite where some of those have no noise.
    """

    assignment: dict[Hashable, Any]  # a number for a scalar node, and an array for a vector
    log_value: float
    exact: bool = True
    converged: bool = True

    def __getitem__(self, name: Hashable) -> Any:
        if not (is_hashable(name) and name in self.assignment):
            raise ModelError(f"The node {name!r} was not asked about; this result has {listing(self.assignment)}.")
        return self.assignment[name]

    def _repr_html_(self) -> str:
        rows = (chain([str(name)], np.ravel(value)) for name, value in self.assignment.items())
        return notebook.table(f"GaussianMode, log_value = {self.log_value:.6g}", (), rows, len(self.assignment))
