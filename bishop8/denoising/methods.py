"""The four ways to restore an image, and their result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime import memory, notebook, progress
from ..runtime.arrays import Flags, Floats
from .cuts import cut_image
from .field import Field
from .images import Picture, Pixels, pixels_of
from .sweeps import Sweeper

_BYTES_PER_PIXEL_SWEPT = 48
_MAX_SUM_DAMPING, _MAX_SUM_TOLERANCE = 0.5, 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Denoised:
    """A restored `image` in the input's convention, and its `energy` (8.42). `exact` says that none is lower.

    `energies` has that of the `noisy` image, then one for each sweep of ICM or Gibbs sampling, or else the final
    one. `frames`, if asked for, has the image that goes with each. `mean` is the estimate of E[x], from -1 to +1,
    that Gibbs sampling gives. It never claims to have `converged`. Pixels above `threshold` were read as +1; it is
    None for an array that was binary already.

    >>> import bishop8 as b8
    >>> b8.denoise([[0, 0, 0], [0, 1, 0], [0, 0, 0]], "icm").quality
    'approximate, converged after 2 sweeps'
    """

    image: Picture
    noisy: Picture
    energy: float
    energies: tuple[float, ...]
    method: str
    exact: bool
    converged: bool
    iterations: int
    mean: Floats | None = None
    frames: tuple[Picture, ...] | None = None
    threshold: float | None = None

    @property
    def quality(self) -> str:
        """`exact` and `converged`, in words."""
        outcome = "sampled for" if self.method == "gibbs" else f"{'' if self.converged else 'not '}converged after"
        sweeps = f"{self.iterations:,} sweep{'s' * (self.iterations != 1)}"
        return "exact" if self.exact else f"approximate, {outcome} {sweeps}"

    def __repr__(self) -> str:
        rows, columns = self.image.shape
        level = "" if self.threshold is None else f", threshold {self.threshold:g}"
        return f"<Denoised: {rows:,} x {columns:,} by {self.method} ({self.quality}), energy {self.energy:.10g}{level}>"

    def _repr_html_(self) -> str:
        pictures = [notebook.Picture(pixels_of(image).high) for image in (self.noisy, self.image)]
        return notebook.table(self, ["Noisy", "Restored"], [pictures], 1)


class Restoration:
    """One run. Each method is named as in `denoise`."""

    def __init__(self, pixels: Pixels, field: Field, is_random: bool, rng: Any, keeps_frames: bool) -> None:
        self._pixels, self._field, self._is_random, self._rng = pixels, field, is_random, rng
        self._energies: list[float] = []
        self._frames: list[Any] | None = [] if keeps_frames else None
        self._record(pixels.high)

    def _record(self, high: Flags) -> None:
        self._energies.append(self._field.energy(high))
        if self._frames is not None:
            self._frames.append(self._pixels.written(high))

    def _result(
        self, high: Flags, method: str, exact: bool, converged: bool, sweeps: int, mean: Any = None
    ) -> Denoised:
        written: Callable[[Flags], Any] = self._pixels.written
        energy = self._energies[-1] if mean is None else self._field.energy(high)
        return Denoised(
            written(high), written(self._pixels.high), energy, tuple(self._energies), method, exact, converged,
            sweeps, mean, None if self._frames is None else tuple(self._frames), self._pixels.threshold,
        )  # fmt: skip

    def _sweeper(self, frames: int) -> Sweeper:
        kept = 0 if self._frames is None else frames * self._pixels.levels.itemsize
        memory.require(self._pixels.high.size * (_BYTES_PER_PIXEL_SWEPT + kept), "The sweeps and their frames")
        return Sweeper(self._field, self._is_random, self._rng)

    def graph_cut(self) -> Denoised:
        self._record(high := cut_image(self._field))
        return self._result(high, "graph_cut", True, True, 1)

    def icm(self, most: int) -> Denoised:
        sweeper, changes = self._sweeper(min(most, 30)), 1  # it seldom takes longer
        while changes and len(self._energies) <= most:
            progress.report("Sweeping")
            changes = sweeper.improve()
            self._record(sweeper.high)
        return self._result(sweeper.high, "icm", False, not changes, len(self._energies) - 1)

    def gibbs(self, sweeps: int, burn_in: int) -> Denoised:
        """Averaging conditional means, and not the draws themselves, gives the same limit with less variance."""
        sweeper, mean = self._sweeper(sweeps), np.zeros(self._pixels.high.shape)
        for sweep in range(sweeps):
            progress.report("Sampling", sweep / sweeps)
            means = sweeper.resample()
            if sweep >= burn_in:
                mean += means
            self._record(sweeper.high)
        mean /= sweeps - burn_in
        return self._result(np.where(mean == 0, self._pixels.high, mean > 0), "gibbs", False, False, sweeps, mean)

    def max_sum(self, most: int) -> Denoised:
        from ..inference.messages.links import LinkLayout
        from ..inference.messages.run import Options, pass_messages
        from ..model.evidence import resolve

        model = self._field.flat()
        options = Options(True, "flooding", _MAX_SUM_DAMPING, most, _MAX_SUM_TOLERANCE)
        best = pass_messages(LinkLayout(model), resolve(model, None), options)
        self._record(high := best.to_array().reshape(self._pixels.high.shape) == 1)
        return self._result(high, "max_sum", bool(best.exact), bool(best.converged), best.iterations)
