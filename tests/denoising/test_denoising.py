import itertools
import math

import numpy as np
import pytest
from PIL import Image

import bishop8 as b8

METHODS = ["graph_cut", "icm", "gibbs", "max_sum"]


def random_field(seed, lowest_beta=0.0):
    """A small image and weights: plain numbers for even seeds, arrays and a mask for odd ones."""
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 4), rng.integers(1, 5)
    y = rng.choice([-1, 1], (rows, columns))
    y.flat[0] = -1  # all ones would be read as 0/1
    if seed % 2 == 0:
        return y, {"beta": rng.uniform(lowest_beta, 2), "eta": rng.uniform(-0.5, 3), "h": rng.normal()}
    beta = rng.uniform(lowest_beta, 2, (rows - 1, columns)), rng.uniform(lowest_beta, 2, (rows, columns - 1))
    missing = rng.random(y.shape) < 0.2
    missing.flat[0] = False
    return y, {"beta": beta, "eta": rng.uniform(0, 3, y.shape), "h": rng.normal(size=y.shape), "missing": missing}


def energy(x, y, beta, eta, h, missing=False):
    """(8.42) as written, for one image or a stack."""
    down, right = beta if isinstance(beta, tuple) else (beta, beta)
    terms = h * x, -down * x[..., 1:, :] * x[..., :-1, :], -right * x[..., 1:] * x[..., :-1]
    return sum(term.sum(axis=(-2, -1)) for term in (*terms, -eta * x * y * np.logical_not(missing)))


def every_image(shape):
    return np.array(list(itertools.product([-1, 1], repeat=math.prod(shape)))).reshape(-1, *shape)


@pytest.mark.kernels
def test_the_cut_equals_enumeration():
    for seed in range(300):
        y, weights = random_field(seed)
        result, least = b8.denoise(y, **weights), energy(every_image(y.shape), y, **weights).min()
        assert result.exact
        assert [result.energy, energy(result.image, y, **weights)] == pytest.approx([least, least]), seed
        assert b8.image_energy(result.image, y, **weights) == pytest.approx(least)


@pytest.mark.kernels
@pytest.mark.parametrize("eta", [0.3, 1.1, 2.0, 2.1, 4.5])
@pytest.mark.parametrize("is_even", [True, False])
def test_settling_pixels_first_loses_nothing_to_the_cut_of_the_whole_model(eta, is_even):
    noisy, rng = b8.flip_pixels(b8.book.text_image(rows=70, columns=90), 0.15, seed=0), np.random.default_rng(0)
    beta = 1.0 if is_even else (rng.uniform(0, 2, (69, 90)), rng.uniform(0, 2, (70, 89)))
    whole = b8.graph_cut(b8.image_model(noisy, beta, eta, 0.05))
    assert b8.denoise(noisy, beta=beta, eta=eta, h=0.05).energy == pytest.approx(-whole.log_value, rel=1e-12)


@pytest.mark.kernels
@pytest.mark.parametrize("order", ["raster", "random"])
def test_icm_descends_to_a_local_minimum(order):
    for seed in range(100):
        y, weights = random_field(seed, lowest_beta=-1)
        result = b8.denoise(y, "icm", order=order, seed=seed, frames=True, **weights)
        assert result.energies == pytest.approx([energy(frame, y, **weights) for frame in result.frames])
        assert (np.diff(result.energies) <= 0).all()
        flips = 1 - 2 * np.eye(y.size).reshape(-1, *y.shape)
        assert energy(result.image * flips, y, **weights).min() >= result.energy - 1e-9
        assert (result.converged, result.exact) == (True, False)


@pytest.mark.kernels
def test_each_raster_sweep_is_that_of_the_book():
    y, weights = np.random.default_rng(0).choice([-1, 1], (12, 15)), {"beta": 1.0, "eta": 0.7, "h": 0.1}
    result, x = b8.denoise(y, "icm", frames=True, **weights), y.copy()
    assert result.iterations > 2
    for frame in result.frames[1:]:
        for pixel in np.ndindex(y.shape):
            before = energy(x, y, **weights)
            x[pixel] *= -1
            x[pixel] *= 1 if energy(x, y, **weights) < before else -1
        assert (frame == x).all()
    assert not b8.denoise(y, "icm", sweeps=1, **weights).converged


@pytest.mark.kernels
def test_icm_keeps_ties_even_through_rounding():
    beta = np.zeros((0, 3)), [[0.1, 0.2]]
    assert b8.denoise([[1, 0, 1]], "icm", beta, [[9, 0.3, 9]]).image.tolist() == [[1, 0, 1]]
    assert b8.denoise([[1, 0, 1]], "icm", beta, [[9, 0.2999, 9]]).image.tolist() == [[1, 1, 1]]


@pytest.mark.kernels
@pytest.mark.parametrize(("seed", "order"), [(2, "raster"), (7, "random")])
def test_gibbs_means_approach_the_posterior(seed, order):
    y, weights = random_field(seed)
    images = every_image(y.shape)
    p = np.exp(-energy(images, y, **weights))
    result = b8.denoise(y, "gibbs", sweeps=6000, order=order, seed=1, **weights)
    assert result.mean == pytest.approx(np.tensordot(p / p.sum(), images, 1), abs=0.05)
    assert result.energy == pytest.approx(energy(result.image, y, **weights))
    first, again = (b8.denoise(y, "gibbs", 0.1, 0.1, sweeps=9, seed=3, frames=True) for _ in range(2))
    assert len(first.frames) == 10
    assert np.array_equal(first.frames, again.frames)


def test_the_factor_graph_is_the_same_field():
    for seed in range(12):
        y, weights = random_field(seed)
        energies, model = energy(every_image(y.shape), y, **weights), b8.image_model(y, **weights)
        assert b8.enumerate_joint(model).log_z == pytest.approx(np.logaddexp.reduce(-energies))
        assert b8.graph_cut(model).log_value == pytest.approx(-energies.min())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "levels", [np.array([False, True]), np.array([0, 1]), np.uint8([0, 255]), np.int8([-1, 1]), np.float32([-1, 1])]
)
def test_without_coupling_the_input_comes_back_in_its_own_convention(method, levels):
    image = levels[np.random.default_rng(0).integers(2, size=(5, 7))].T
    kept = image.copy()
    restored = b8.denoise(image, method, beta=0, seed=0).image
    assert restored.dtype == image.dtype
    assert (restored == kept).all()
    assert (image == kept).all()


def test_text_with_the_books_parameters():
    clean = b8.book.text_image()
    noisy = b8.flip_pixels(clean, 0.1, seed=1)
    results = {method: b8.denoise(noisy, method, seed=0, sweeps=25) for method in METHODS}
    right = {method: np.mean(result.image == clean) for method, result in results.items()}
    assert np.mean(noisy == clean) == pytest.approx(0.9, abs=0.005)
    assert right["graph_cut"] > 0.99 > 0.97 > right["icm"] > 0.95
    assert right["max_sum"] > 0.985
    assert min(results.values(), key=lambda result: result.energy).energy == results["graph_cut"].energy
    assert [result.exact for result in results.values()] == [True, False, False, False]


def test_missing_pixels_are_filled_from_their_neighbours():
    clean = np.repeat([[0.0] * 5 + [1.0] * 5], 6, axis=0)
    holed = clean.copy()
    holed[2:4, 1:3] = holed[2:4, 7:9] = np.nan
    assert (b8.denoise(holed, missing=np.isnan(holed)).image == clean).all()
    assert (b8.denoise(np.ma.masked_invalid(holed)).image == clean).all()


def test_eta_and_the_flip_rate():
    eta = b8.eta_from_flip_rate(0.1)
    assert math.exp(-eta) / (math.exp(eta) + math.exp(-eta)) == pytest.approx(0.1)
    assert b8.flip_rate_from_eta(eta) == pytest.approx(0.1)
    assert (b8.flip_rate_from_eta(1e6), b8.flip_rate_from_eta(-1e6)) == (0, 1)


PAPER = np.arange(48).reshape(6, 8) % 5 > 1


def palette():
    picture = Image.fromarray((~PAPER).astype(np.uint8)).convert("P")
    picture.putpalette([250, 250, 200, 0, 0, 90])  # index 0 is the lighter
    return picture


def scan():
    return np.where(PAPER, 200, 40) + np.arange(48).reshape(6, 8)


PICTURES = {
    "bits.png": lambda: Image.fromarray(PAPER),
    "labels.png": lambda: Image.fromarray(PAPER.astype(np.uint8)),
    "palette.gif": palette,
    "scan.tiff": lambda: Image.fromarray(scan().astype(np.uint8)),
    "deep.png": lambda: Image.fromarray((scan() * 257).astype(np.uint16)),
    "float.tiff": lambda: Image.fromarray((scan() / 255).astype(np.float32)),
    "colour.bmp": lambda: Image.fromarray(scan().astype(np.uint8)).convert("RGB"),
    "ink_on_nothing.png": lambda: Image.fromarray(np.uint8(~PAPER[..., None] * [0, 0, 0, 255])),
}


@pytest.mark.parametrize("name", PICTURES)
def test_files_of_every_kind_give_the_same_pixels(name, tmp_path):
    PICTURES[name]().save(tmp_path / name)
    for image in (tmp_path / name, str(tmp_path / name), PICTURES[name]()):
        assert b8.denoise(image, beta=0).image.tolist() == (255 * PAPER).tolist()


def test_a_photograph_is_turned_upright_and_the_threshold_can_be_set(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    PICTURES["scan.tiff"]().save(tmp_path / "turned.png", exif=exif)
    assert (b8.denoise(tmp_path / "turned.png", beta=0, threshold=220).image > 0).tolist() == np.rot90(
        scan() > 220, -1
    ).tolist()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"beta": -1}, "beta of 0 or more"),
        ({"beta": ([[1, -1]], 1)}, "beta of 0 or more"),
        ({"beta": math.nan}, "beta must be finite"),
        ({"beta": np.ones((2, 2))}, r"pair \(down, right\)"),
        ({"eta": math.inf}, "eta must be finite"),
        ({"eta": "2"}, "eta must be a number"),
        ({"h": 1e308}, "h must be finite"),
        ({"h": [1, 2]}, "shape"),
        ({"image": [[0, math.nan]]}, "NaN"),
        ({"image": [[0, 128, 255]]}, "threshold="),
        ({"image": [[-1, 0, 1]]}, "-1, 0, 1"),
        ({"image": [[0], [1, 1]]}, "same length"),
        ({"image": np.zeros((0, 3))}, "at least one"),
        ({"image": np.zeros((2, 2, 3))}, "colour"),
        ({"image": np.broadcast_to(True, (10**5, 10**5))}, "limit is 50,000,000"),
        ({"image": "nowhere.png"}, "no file"),
        ({"image": __file__}, "as an image"),
        ({"missing": [[True]]}, "mask"),
        ({"method": "cut"}, "graph_cut"),
        ({"method": "gibbs", "sweeps": 5, "burn_in": 5}, "burn_in"),
    ],
)
def test_bad_input_is_refused(arguments, words):
    with pytest.raises(b8.Bishop8Error, match=words):
        b8.denoise(**{"image": [[0, 1], [1, 1]], **arguments})


def test_several_pages_are_refused(tmp_path):
    Image.fromarray(PAPER).save(tmp_path / "two.tiff", save_all=True, append_images=[Image.fromarray(~PAPER)])
    with pytest.raises(b8.FormatError, match="several pages"):
        b8.denoise(tmp_path / "two.tiff")


def test_the_cut_of_any_submodular_model_equals_enumeration():
    """With zeros, evidence of each kind, repeated and reversed scopes, and tables on the boundary."""
    impossible = 0
    for seed in range(400):
        rng, graph, factors = np.random.default_rng(seed), b8.FactorGraph(), []
        for variable in range(6):
            factors.append(([variable], rng.random(2) * (rng.random(2) > 0.04)))
        for _ in range(rng.integers(10)):
            table = np.outer(rng.random(2) * (rng.random(2) > 0.04), rng.random(2))
            factors.append(
                (
                    rng.permutation(6)[:2].tolist(),
                    table * [[1, rng.choice([0, 0.3, 1])], [rng.choice([0, 0.1, 1, 1]), 1]],
                )
            )
        for scope, table in factors:
            graph.add_factor(scope, table)
        graph.add_factor([0, 5], b8.Potts(0.5))
        evidence = [{}, {1: 1}, {2: b8.Likelihood({0: 3, 1: 1}), 3: b8.OneOf(0)}][seed % 3]
        factors += [[], [([1], np.array([0, 1]))], [([2], np.array([3, 1])), ([3], np.array([1, 0]))]][seed % 3]
        factors.append(([0, 5], np.exp(0.5 * np.eye(2))))
        states = np.indices([2] * 6)
        weights = np.prod([table[tuple(states[scope])] for scope, table in factors], axis=0)
        if weights.max() == 0:
            impossible += 1
            with pytest.raises(b8.ImpossibleEvidenceError):
                b8.graph_cut(graph, evidence)
            continue
        best = b8.graph_cut(graph, evidence)
        assert [weights[tuple(best.to_array())], math.exp(best.log_value)] == pytest.approx(
            [weights.max()] * 2, rel=1e-9, abs=0
        )
    assert 10 < impossible < 200


def test_the_cut_takes_pgmpy_models_and_names_what_it_cannot_take():
    cycle = b8.book.four_cycle()
    assert b8.graph_cut(cycle).assignment == b8.most_probable(cycle).assignment
    gauge = b8.book.fuel_gauge()
    assert b8.graph_cut(gauge, {"G": 1}).assignment == b8.most_probable(gauge, {"G": 1}).assignment
    for model, words in [
        (b8.book.figure_8_51(), "'fc' is not"),
        (b8.book.four_cycle(-0.5), r"factor on \('x1', 'x2'\) is not"),
        (gauge, "conditional of 'G' has 3"),
        (b8.book.markov_chain(2, 3), "'x1' has 3 states"),
    ]:
        with pytest.raises(b8.ModelError, match=words):
            b8.graph_cut(model)


def test_factors_on_one_link_are_judged_together():
    graph = b8.FactorGraph()
    graph.add_factor(["a", "b"], [[1, 2], [3, 1]])
    graph.add_factor(["b", "a"], [[5, 1], [1, 6]])
    assert b8.graph_cut(graph).assignment == {"a": 1, "b": 1}


def test_pymaxflow_is_loaded_only_for_a_cut(python):
    script = """
import sys, bishop8 as b8
b8.denoise([[0, 1]], "icm"), b8.graph_cut
print("maxflow" in sys.modules)
b8.denoise([[0, 1]])
print("maxflow" in sys.modules)
"""
    assert python(script).split() == ["False", "True"]


def test_the_command(command, tmp_path):
    clean = b8.book.text_image("8", 60, 50)
    source, out, panels = tmp_path / "in.png", tmp_path / "out.png", tmp_path / "panels.svg"
    Image.fromarray(clean).save(source)
    done = command("denoise", source, out, "--add-noise", 0.1, "--seed", 4, "--flip-rate", 0.1, "--compare", panels)
    expected = b8.denoise(b8.flip_pixels(clean, 0.1, 4), eta=math.log(3)).image
    with Image.open(out) as written:
        assert (np.asarray(written) == (expected > 0)).all()
    assert f"{np.mean(expected == clean):.2%} match" in done.stdout
    assert panels.read_text().count("data:image/png;base64,") == 4
    assert command("denoise", source, tmp_path / "out.pgm", "--method", "icm", "--compare", panels).returncode == 0
    for arguments, words in [([tmp_path / "x.jpg"], "keeps every pixel"), ([tmp_path / "x.png", "--beta", -1], "beta")]:
        failed = command("denoise", source, *arguments)
        assert (failed.returncode, words in failed.stderr, arguments[0].exists()) == (1, True, False)
