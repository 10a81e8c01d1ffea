"""De-noising binary images (8.3.3), and the graph cut for any model that allows one."""

import math
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

from ..denoising.field import Field, eta_of, flip_rate_of
from ..denoising.images import Picture, pixels_of
from ..denoising.methods import Denoised, Restoration
from ..errors import ModelError
from ..inference.snapshots import flat_model
from ..model.checks import generator, whole_number
from ..model.evidence import Evidence, resolve
from ..model.factor_graph import FactorGraph
from ..runtime.wording import listing

if TYPE_CHECKING:
    from ..results.maximum import MostProbable

_DEFAULT_SWEEPS = {"graph_cut": 1, "icm": 1000, "gibbs": 100, "max_sum": 200}


def denoise(
    image: Any, method: Literal["graph_cut", "icm", "gibbs", "max_sum"] = "graph_cut",
    beta: Any = 1.0, eta: Any = 2.1, h: Any = 0.0, *, missing: Any = None, threshold: float | None = None,
    order: Literal["raster", "random"] = "raster", sweeps: int | None = None, burn_in: int | None = None,
    seed: Any = None, frames: bool = False,
) -> Denoised:  # fmt: skip
    """Restore a binary image by lowering the energy (8.42). Only "graph_cut" is sure to reach the minimum.

    `image` is an array of booleans, 0/1, 0/255 or -1/+1, a file or a Pillow image. Grey pixels above `threshold`
    are +1; by default a picture's own levels decide it, and the result reports it.
    `eta` and `h` may be given for each pixel, and `beta` for each link as a pair (down, right).
    `missing` is True where a pixel was not observed. ICM and Gibbs sampling visit the pixels in `order`, and
    with `frames` keep the image after each sweep. Gibbs sampling leaves its first `burn_in` sweeps, by default
    a fifth, out of its means.

    >>> result = denoise([[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    >>> int(result.image.sum()), round(result.energy, 6)
    (0, -38.0)
    """
    if not isinstance(method, str) or method not in _DEFAULT_SWEEPS:
        raise ModelError(f"The method is one of {listing(_DEFAULT_SWEEPS)}, not {method!r}.")
    if order not in ("raster", "random"):
        raise ModelError(f"The order is 'raster' or 'random', not {order!r}.")
    sweeps = whole_number(_DEFAULT_SWEEPS[method] if sweeps is None else sweeps, "sweeps", 1)
    burn_in = whole_number(sweeps // 5 if burn_in is None else burn_in, "burn_in", 0)
    if method == "gibbs" and burn_in >= sweeps:
        raise ModelError(f"A burn_in of {burn_in} leaves none of the {sweeps} sweeps to average.")
    pixels = pixels_of(image, missing, threshold)
    field = Field.of(pixels, beta, eta, h)
    rng = None if method == "graph_cut" and seed is None else generator(seed)
    run = Restoration(pixels, field, order == "random", rng, bool(frames))
    if method == "graph_cut":
        return run.graph_cut()
    return run.gibbs(sweeps, burn_in) if method == "gibbs" else getattr(run, method)(sweeps)


def image_energy(
    image: Any, noisy: Any, beta: Any = 1.0, eta: Any = 2.1, h: Any = 0.0, *, missing: Any = None
) -> float:
    """The energy (8.42) of `image` as the restoration of `noisy`, with the weights of `denoise`.

    >>> image_energy([[1, 1]], [[1, -1]], beta=1, eta=2, h=0.25)
    -0.5
    """
    high, observed = pixels_of(image).high, pixels_of(noisy, missing)
    if high.shape != observed.high.shape:
        raise ModelError(f"The image has the shape {high.shape}, and the noisy one {observed.high.shape}.")
    return Field.of(observed, beta, eta, h).energy(high)


def image_model(noisy: Any, beta: Any = 1.0, eta: Any = 2.1, h: Any = 0.0, *, missing: Any = None) -> FactorGraph:
    """The field of `denoise` as a factor graph with weights exp(-E). Variable (row, column) is -1 or +1.

    >>> import bishop8 as b8
    >>> round(float(b8.infer(image_model([[1, 0, 1]]))[0, 1][1]), 3)
    0.4
    """
    return FactorGraph.from_flat(Field.of(pixels_of(noisy, missing), beta, eta, h).flat())


def flip_pixels(image: Any, flip_rate: float = 0.1, seed: Any = None, *, threshold: float | None = None) -> Picture:
    """A copy of a binary image in which each pixel is flipped with probability `flip_rate`.

    >>> flip_pixels([[0, 255]], 1).tolist()
    [[255, 0]]
    """
    if not (isinstance(flip_rate, Real) and 0 <= flip_rate <= 1):
        raise ModelError(f"The flip rate must be from 0 to 1, not {flip_rate!r}.")
    pixels = pixels_of(image, threshold=threshold)
    return pixels.written(pixels.high ^ (generator(seed).random(pixels.high.shape) < flip_rate))


def eta_from_flip_rate(flip_rate: float) -> float:
    """The eta of noise that flips each pixel with this probability: half the log-odds of its being right.

    >>> round(eta_from_flip_rate(0.1), 4)
    1.0986
    """
    if not (isinstance(flip_rate, Real) and 0 < flip_rate < 1):
        raise ModelError(f"The flip rate must be between 0 and 1, and neither of them, not {flip_rate!r}.")
    return eta_of(flip_rate)


def flip_rate_from_eta(eta: float) -> float:
    """The inverse of `eta_from_flip_rate`.

    >>> round(flip_rate_from_eta(2.1), 4)
    0.0148
    """
    if not (isinstance(eta, Real) and math.isfinite(eta)):
        raise ModelError(f"eta must be a finite number, not {eta!r}.")
    return flip_rate_of(eta)


def graph_cut(model: Any, evidence: Evidence | None = None) -> "MostProbable":
    """The exact most probable configuration of a binary, pairwise, submodular model, whatever its treewidth.

    Submodular means f[0,0] f[1,1] >= f[0,1] f[1,0] on every link. Observed variables may have more states, and
    do not count towards a factor's two. The error for any other model names the variable or factor at fault.

    >>> import bishop8 as b8
    >>> graph_cut(b8.book.four_cycle(), {"x2": -1}).assignment
    {'x1': -1, 'x2': -1, 'x3': -1, 'x4': -1}
    """
    from ..denoising.submodular import cut_model

    flat = flat_model(model)
    return cut_model(flat, resolve(flat, evidence))
