"""Bayesian polynomial regression (8.6 to 8.8), as inference in a linear-Gaussian network."""

from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ...errors import ModelError
from ...model.gaussian_network import GaussianNetwork
from ...model.roots import require_in_range
from ...model.vectors import arranged, finite, first_labels, unlabelled
from ...runtime import notebook
from ...runtime.arrays import Floats
from .messages import sum_product

if TYPE_CHECKING:
    import pandas as pd

MOST_DEGREE = 100


class PolynomialRegression:
    """Weights w ~ N(0, I / alpha), and a target t_n ~ N(w . (1, x_n, x_n^2, ...), noise_variance) for each input.

    `mean` and `covariance` are the posterior of the weights (8.7), and `log_evidence` is ln p(t | x).
    Two Series are paired by their labels, and a target that is NaN is not observed.

    >>> fit = PolynomialRegression([0, 1, 2], [1, 3, 5], degree=1, alpha=1e-6, noise_variance=0.01)
    >>> fit.predict([3]).round(2).to_dict("records")
    [{'mean': 7.0, 'variance': 0.03}]
    """

    degree: int
    noise_variance: float
    mean: Floats
    covariance: Floats
    log_evidence: float
    network: GaussianNetwork
    _root: Floats

    def __init__(self, x: ArrayLike, t: ArrayLike, degree: int, alpha: float, noise_variance: float) -> None:
        if not (isinstance(degree, Integral) and 0 <= degree <= MOST_DEGREE):
            raise ModelError(f"The degree must be a whole number from 0 to {MOST_DEGREE}, not {degree!r}.")
        for name, value in ("alpha", alpha), ("noise_variance", noise_variance):
            if (number := finite(value, name)).ndim or number <= 0:
                raise ModelError(f"{name} must be one positive number, not {value!r}.")
        self.degree, self.noise_variance = int(degree), float(noise_variance)
        if (cases := first_labels(x)) not in (None, first_labels(t)):
            t = arranged(t, [[cases or ()]], "The vector of targets")
        features, targets = self._features(x), np.atleast_1d(finite(unlabelled(t), "The targets", gaps=True))
        if targets.shape != (len(features),):
            raise ModelError(f"There are {len(features):,} inputs, but the targets have shape {targets.shape}.")
        self.network = GaussianNetwork()
        self.network.add_node("w", bias=np.zeros(self.degree + 1), variance=1 / alpha)
        for n, row in enumerate(features, 1):
            self.network.add_node(f"t{n}", {"w": row}, variance=noise_variance)
        posterior = sum_product(self.network.flat().reals, {f"t{n}": target for n, target in enumerate(targets, 1)})
        self.mean, self.covariance, self._root = (
            posterior.mean_of("w"),
            posterior.covariance_of("w"),
            posterior.root_of("w"),
        )
        self.log_evidence = posterior.log_z

    def _features(self, x: ArrayLike) -> Floats:
        inputs = np.atleast_1d(finite(unlabelled(x), "The inputs"))
        if inputs.ndim != 1:
            raise ModelError(f"The inputs must be a list of numbers, not of shape {inputs.shape}.")
        with np.errstate(over="ignore"):
            return finite(np.vander(inputs, self.degree + 1, increasing=True), "The powers of the inputs")

    def predict(self, x: ArrayLike) -> "pd.DataFrame":
        """The predictive distribution (8.8) at new inputs: its mean and variance, the noise included.

        >>> PolynomialRegression([0], [2], degree=0, alpha=1, noise_variance=1).predict(5).round(3).to_dict("records")
        [{'mean': 1.0, 'variance': 1.5}]
        """
        features = self._features(x)
        with np.errstate(over="ignore", invalid="ignore"):
            mean, variance = features @ self.mean, ((features @ self._root) ** 2).sum(axis=1) + self.noise_variance
        require_in_range(mean, variance)
        import pandas as pd

        return pd.DataFrame({"mean": mean, "variance": variance}, pd.Index(np.atleast_1d(unlabelled(x)), name="x"))

    def _repr_html_(self) -> str:
        caption = f"Polynomial regression of degree {self.degree}; log_evidence = {self.log_evidence:.6g}"
        rows = zip(range(self.degree + 1), self.mean, np.diag(self.covariance) ** 0.5, strict=True)
        return notebook.table(caption, ["Power", "Mean weight", "Standard deviation"], rows, self.degree + 1)
