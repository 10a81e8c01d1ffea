"""The dense joint Gaussian of a network (8.15 to 8.18), and conditioning."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ...errors import Bishop8Error, EvidenceError, ModelError, TooLargeError
from ...graphs.names import Statement, Verdict, written
from ...model.checks import check_hashable, checked_tolerance
from ...model.documentation import UNDOCUMENTED, Documentation
from ...model.flat.reals import Reals, labels_of, pairs_of
from ...model.gaussian_network import GaussianNetwork
from ...model.roots import conditioned, is_singular, require_in_range, solve_lower, square_root, triangular
from ...model.variables import as_names, first_repeated
from ...model.vectors import arranged, finite, first_labels, namings_of, observed_value
from ...results.mixture import Mixture
from ...results.moments import moments_html
from ...runtime.arrays import Floats
from ...runtime.wording import listing, suggestion
from ...tabular.frames import frame_of, name_index, series_of
from .information import Information

if TYPE_CHECKING:
    import pandas as pd

MOST_DIMENSIONS = 5000

# A regression weight that moves its child by less than this share of the child's own noise is rounding error.
_NEGLIGIBLE_EFFECT = 1e-9
# What is left of a unit vector that has been projected away.
_ROUNDING = 1e-13

# The error in each correlation once a covariance matrix has been stored and factorised.
_COVARIANCE_ROUNDING = 4e-15

# Conditioning a covariance loses a digit for each factor of ten by which the evidence narrows an observed variable.
_LEAST_SHARE_LEFT = 1e-10


class Gaussian:
    """A joint Gaussian with named components. `gaussian(model)` makes one from a network.

    A vector node's components are labelled (name, 0), (name, 1), ... `log_z` is ln of the density of all the
    evidence that it has been conditioned on.

    >>> joint = Gaussian([0, 0], [[1, 1], [1, 2]], names=["x", "y"])
    >>> round(float(joint.condition({"y": 1.0}).mean["x"]), 3)
    0.5
    """

    # From a network in which every node has noise: its equations, and which of their components each label is.
    _information: tuple[Information, list[int]] | None = None
    _components: Mapping[Hashable, Sequence[Hashable]] = {}  # as in `GaussianNode`
    _rounding = 0.0
    _documentation = UNDOCUMENTED

    def __init__(self, mean: ArrayLike, covariance: ArrayLike, names: Sequence[Hashable] | None = None) -> None:
        if (names := first_labels(covariance, mean) if names is None else names) is not None:
            check_hashable(names := list(names) if isinstance(names, Iterable) else [names])
            mean = arranged(mean, [[names]], "The mean")
            covariance = arranged(covariance, [[names], [names]], "The covariance")
        centre, spread = np.atleast_1d(finite(mean, "The mean")), np.atleast_2d(finite(covariance, "The covariance"))
        labels = list(range(len(centre)) if names is None else names)
        if centre.shape != (len(labels),) or spread.shape != (len(labels),) * 2:
            raise ModelError(f"{len(labels)} names need a mean of that length and a square covariance to match.")
        _check_size(len(labels))
        self._set(labels, {}, centre, square_root(spread, "The covariance"))
        self._rounding = _COVARIANCE_ROUNDING

    def _set(
        self, labels: list[Hashable], vectors: dict[Hashable, list[Hashable]], mean: Floats, root: Floats,
        log_z: float = 0.0, precision: Callable[[], Floats] | None = None,
    ) -> "Gaussian":  # fmt: skip
        self._position = {label: at for at, label in enumerate(labels)}
        if len(self._position) < len(labels):
            raise ModelError(f"The label {first_repeated(labels)!r} is used twice.")
        require_in_range(mean, log_z, roots=[root])
        self.labels, self._mean, self._root, self.log_z, self._exact_precision = labels, mean, root, log_z, precision
        present = {name: [label for label in each if label in self._position] for name, each in vectors.items()}
        self._vectors = {name: each for name, each in present.items() if each}
        return self

    @classmethod
    def of_network(cls, network: Reals, documentation: Documentation = UNDOCUMENTED) -> "Gaussian":
        """Node by node, each as its mean (8.15) plus a combination of independent noises, which gives (8.16)."""
        places, size = network.places(), len(network.labels())
        _check_size(size)
        mean, root = np.zeros(size), np.zeros((size, size))
        with np.errstate(over="ignore", invalid="ignore"):
            for name, node in network.nodes.items():
                mean[places[name]], root[places[name], places[name]] = node.bias, node.noise
                for parent, weights in node.weights.items():
                    mean[places[name]] += weights @ mean[places[parent]]
                    root[places[name]] += weights @ root[places[parent]]
        vectors = {name: labels_of(name, node) for name, node in network.nodes.items() if node.is_vector}
        joint = cls.__new__(cls)._set(network.labels(), vectors, mean, root)
        joint._documentation = documentation
        joint._components = {name: network.nodes[name].components for name in vectors}
        if (information := Information.of_network(network)) is not None:
            joint._information, joint._exact_precision = (information, list(range(size))), information.precision
        return joint

    def __repr__(self) -> str:
        return f"<Gaussian over {listing(self.labels) or 'nothing'}>"

    _repr_html_ = moments_html

    __iter__ = None  # it is no sequence, though it takes a name in brackets

    def __getitem__(self, name: Hashable) -> Mixture:
        """The distribution of a scalar node, or of one component of a vector."""
        at, *others = self._places(name)
        if others:
            raise ModelError(f"{name!r} is a vector. Ask for one component, as in {self.labels[at]!r}.")
        return Mixture.normal(self._mean[at], float(np.linalg.norm(self._root[at])), name)

    def _places(self, name: Any, error: type[Bishop8Error] = ModelError) -> list[int]:
        try:
            return [self._position[label] for label in self._vectors.get(name, [name])]
        except (KeyError, TypeError):
            raise error(f"This Gaussian has no {name!r}.{suggestion(name, [*self._vectors, *self.labels])}") from None

    def _all_places(self, names: Any) -> list[int]:
        return [at for name in as_names(names, {*self._vectors, *self._position}) for at in self._places(name)]

    def _frame(self, matrix: Floats) -> "pd.DataFrame":
        return frame_of([matrix.T.copy()], name_index(self.labels), name_index(self.labels))

    @property
    def mean(self) -> "pd.Series":
        """The mean (8.15) of each component."""
        return series_of(self._mean.copy(), name_index(self.labels))

    @property
    def variance(self) -> "pd.Series":
        """The diagonal of the covariance, without building the rest."""
        return series_of((self._root**2).sum(axis=1), name_index(self.labels))

    @property
    def covariance(self) -> "pd.DataFrame":
        """The covariance (8.16) of each pair of components."""
        return self._frame(self._covariance)

    @property
    def precision(self) -> "pd.DataFrame":
        """The inverse covariance. From a network it is exactly zero wherever the moral graph has no link.

        >>> Gaussian([0, 1], [[1, 1], [1, 2]], names="xy").precision.round(3).to_numpy().tolist()
        [[2.0, -1.0], [-1.0, 1.0]]
        """
        return self._frame(self._precision)

    @cached_property
    def _covariance(self) -> Floats:
        return self._root @ self._root.T

    @cached_property
    def _precision(self) -> Floats:
        if self._exact_precision is not None:
            return self._exact_precision()
        lower = triangular(self._root)
        if is_singular(lower):
            raise ModelError("There is no precision: some variable is an exact linear function of the others.")
        inverse = solve_lower(lower, np.eye(len(lower)))
        return inverse.T @ inverse

    def mean_of(self, name: Hashable) -> Floats:
        """The mean of one node, as a vector.

        >>> Gaussian([0, 1], [[1, 1], [1, 2]], names="xy").mean_of("y").tolist()
        [1.0]
        """
        return self._mean[self._places(name)]

    def covariance_of(self, name: Hashable, other: Hashable = None) -> Floats:
        """The covariance matrix of one node, or between two.

        >>> Gaussian([0, 1], [[1, 1], [1, 2]], names="xy").covariance_of("x", "y").round(3).tolist()
        [[1.0]]
        """
        return self._root[self._places(name)] @ self._root[self._places(name if other is None else other)].T

    def _restricted(
        self, places: list[int], mean: Floats, root: Floats, log_z: float, precision: Any = None
    ) -> "Gaussian":
        part = Gaussian.__new__(Gaussian)._set(
            [self.labels[at] for at in places], self._vectors, mean, root, log_z, precision
        )
        part._rounding, part._components, part._documentation = self._rounding, self._components, self._documentation
        if self._information is not None:
            information, components = self._information
            part._information = information, [components[at] for at in places]
        return part

    def marginal(self, names: Any) -> "Gaussian":
        """The Gaussian of some nodes, with the rest integrated out.

        >>> Gaussian([0, 1], [[1, 1], [1, 2]], names="xy").marginal("y").variance.round(3).to_dict()
        {'y': 2.0}
        """
        places = self._all_places(names)
        return self._restricted(places, self._mean[places], self._root[places], self.log_z)

    def _observed(self, evidence: Any) -> tuple[list[int], Floats]:
        places: list[int] = []
        values: list[float] = []
        for name, value in pairs_of(evidence):
            own = self._places(name, EvidenceError)
            positions = [cast(tuple[Hashable, int], label)[1] for label in self._vectors.get(name, [(name, 0)])]
            numbers = observed_value(name, value, namings_of(name, self._components.get(name, ()), positions))
            places += compress(own, ~np.isnan(numbers))
            values += numbers[~np.isnan(numbers)].tolist()
        if len(set(places)) < len(places):
            raise EvidenceError(f"The evidence gives {self.labels[first_repeated(places)]!r} twice.")
        return places, np.array(values)

    def condition(self, evidence: Any) -> "Gaussian":
        """The Gaussian of the other variables, given {node: value}. NaN or None is not observed.

        >>> Gaussian([0, 1], [[1, 1], [1, 2]], names="xy").condition({"x": 2}).mean.round(3).to_dict()
        {'y': 3.0}
        """
        seen, values = self._observed(evidence)
        if not seen:
            return self
        rest = sorted(set(range(len(self.labels))).difference(seen))
        precision = None if self._exact_precision is None else partial(_block, self._exact_precision, rest)
        if self._information is None:
            mean, root, log_density = self._rotated(seen, values, rest)
            return self._restricted(rest, mean, root, self.log_z + log_density, precision)
        information, components = self._information
        posterior, log_density = information.condition([components[at] for at in seen], values)
        kept, count = [components[at] for at in rest], len(posterior.equations)
        mean, root = posterior.solve(np.zeros((count, 1)))[kept, 0], posterior.solve(np.eye(count), shift=False)[kept]
        result = self._restricted(rest, mean, root, self.log_z + log_density, precision)
        result._information = posterior, kept
        return result

    def _rotated(self, seen: list[int], values: Floats, rest: list[int]) -> tuple[Floats, Floats, float]:
        """The mean and root of the rest, and ln of the density of the evidence, from the covariance alone."""
        with np.errstate(over="ignore", invalid="ignore"):  # `_set` refuses what is not finite
            found = conditioned(self._mean, self._root, np.array(seen), values, _LEAST_SHARE_LEFT)
        if found is None:
            raise EvidenceError(
                "The evidence has no density, or is too ill-conditioned to use: among "
                f"{listing(self.labels[at] for at in seen)}, one is constant, or is fixed by the others to within "
                f"{_LEAST_SHARE_LEFT:g} of its prior spread. Leave that one out, or give every node noise."
            )
        return found[0][rest], found[1][rest], found[2]

    def _statement(self, a: Any, b: Any, given: Any) -> Statement:
        """A statement about whole nodes or their components, as one about components."""
        sides = ([self.labels[at] for at in self._all_places(side)] for side in (a, b, () if given is None else given))
        return Statement.about(self._position, *sides)

    def partial_correlation(self, a: Any, b: Any, given: Any = ()) -> "pd.DataFrame":
        """The correlations between `a` and `b` once `given` is known, whatever its values. A constant has none.

        >>> joint = Gaussian([0, 0, 0], [[1, 0, 1], [0, 1, 1], [1, 1, 3]], names="abc")
        >>> joint.partial_correlation("a", "b", given="c").round(3).to_dict()
        {'b': {'a': -0.5}}
        """
        statement = self._statement(a, b, given)
        *sides, seen = (_unit_rows(self._root[[self._position[label] for label in side]]) for side in statement)
        # Given variables may repeat each other, so take out the directions that they span.
        _, strengths, directions = np.linalg.svd(seen, full_matrices=False)
        known = directions[strengths > _ROUNDING]
        left, right = (_unit_rows(side - side @ known.T @ known, _ROUNDING) for side in sides)
        import pandas as pd

        return pd.DataFrame(left @ right.T, name_index(statement.a), name_index(statement.b))

    def independent(self, a: Any, b: Any, given: Any = (), tolerance: float = 1e-9) -> Verdict:
        """Whether `a` and `b` are independent given `given` (8.21): no partial correlation passes `tolerance`.

        >>> Gaussian([0, 0], [[1, 1], [1, 2]], names="xy").independent("x", "y")
        No: x and y have a correlation of 0.707 given nothing.
        """
        tolerance, statement = checked_tolerance(tolerance), self._statement(a, b, given)
        found = self.partial_correlation(a, b, given).to_numpy()
        row, column = np.unravel_index(np.abs(found).argmax(), found.shape)
        if abs(found[row, column]) <= max(tolerance, _ROUNDING):
            return Verdict(True, f"{statement}.")
        pair = statement.a[row], statement.b[column]
        size = f"a correlation of {found[row, column]:.3g}"
        return Verdict(False, f"{pair[0]} and {pair[1]} have {size} given {written(statement.given)}.", pair)

    def log_density(self, evidence: Any) -> float:
        """ln of the density of {node: value}, with the other variables integrated out.

        >>> round(Gaussian([0, 1], [[1, 1], [1, 2]], names="xy").log_density({"x": 0}), 3)
        -0.919
        """
        seen, values = self._observed(evidence)
        part = self._restricted(seen, self._mean[seen], self._root[seen], 0.0)
        return part.condition(dict(zip(part.labels, values, strict=True))).log_z

    def draw(self, count: int, rng: np.random.Generator, evidence: Any = None) -> Floats:
        """Independent samples given the evidence, a row each. Observed components keep their columns."""
        (seen, values), rest = self._observed(evidence), self.condition(evidence)
        rows = np.empty((count, len(self.labels)))
        rows[:, seen] = values
        rows[:, [self._position[label] for label in rest.labels]] = (
            rest._mean + rng.standard_normal((count, rest._root.shape[1])) @ rest._root.T
        )
        return rows

    def as_network(self, order: Any = None) -> GaussianNetwork:
        """Each component regressed on those before it in `order`, without the weights that vanish.

        >>> joint = Gaussian([0, 1], [[1, 1], [1, 2]], names="xy")
        >>> joint.as_network(["y", "x"]).node("x").weights["y"].round(3).tolist()
        [[0.5]]
        """
        places = list(range(len(self.labels))) if order is None else self._all_places(order)
        if sorted(places) != list(range(len(self.labels))):
            raise ModelError("The order must list every variable once.")
        network, lower = GaussianNetwork(), triangular(self._root[places])
        if is_singular(lower):
            raise ModelError("The covariance is singular: some variable is an exact linear function of the others.")
        whitening, spread = solve_lower(lower, np.eye(len(lower))), np.linalg.norm(lower, axis=1)
        labels, mean = [self.labels[at] for at in places], self._mean[places]
        # To first order, an error in the correlations moves whitening[i, j] by gain[i] * sensitivity[j] times as much.
        gain, sensitivity = np.abs(whitening) @ spread, np.zeros(len(lower))
        for at, label in enumerate(labels):
            sizes = np.abs(whitening[at, :at])
            parents = np.flatnonzero(sizes * spread[:at] > _NEGLIGIBLE_EFFECT)
            weights, variance = -whitening[at, parents] * lower[at, at], lower[at, at] ** 2
            certain = parents[sizes[parents] > self._rounding * gain[at] * sensitivity[parents]]
            if len(certain) < len(parents):
                # Doubtful weights offset errors in the others, so regress again, and check that the fit is as good.
                fewer = triangular(lower[[*certain, at]])
                if fewer[-1, -1] ** 2 <= variance * (1 + self._rounding * gain[at] ** 2):
                    parents, variance = certain, fewer[-1, -1] ** 2
                    weights = -solve_lower(fewer, np.eye(len(fewer)))[-1, :-1] * fewer[-1, -1]
            sensitivity += gain[at] * np.abs(whitening[at])
            named = {labels[parent]: weight for parent, weight in zip(parents, weights, strict=True)}
            network.add_node(label, named, mean[at] - weights @ mean[parents], variance)
        return GaussianNetwork.from_flat(network.flat().documented(self._documentation.among(labels)))


def _unit_rows(root: Floats, least: float = 0.0) -> Floats:
    """Each row scaled to length one, or zero if it is no longer than `least`."""
    lengths = np.linalg.norm(root, axis=1, keepdims=True)
    return np.divide(root, lengths, out=np.zeros(root.shape), where=lengths > least)


def _check_size(size: int) -> None:
    if size > MOST_DIMENSIONS:
        raise TooLargeError(
            f"A dense Gaussian is limited to {MOST_DIMENSIONS:,} dimensions, and this has {size:,}. "
            "On a graph without loops, sum_product gives each node's marginal in linear time. "
            "Sampling needs no dense Gaussian if every node has noise."
        )


def _block(matrix: Callable[[], Floats], places: list[int]) -> Floats:
    return matrix()[np.ix_(places, places)]
