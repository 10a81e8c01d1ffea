"""TikZ, LaTeX, formulas in labels, and layouts across the page."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest

import bishop8 as b8
from bishop8 import book

NAMES = [r"\input{x} 50% #1", 'a_b & $x$ ~^ "q" <|>', "[a]--b é β", "}", "n0", "a b", "a-b", "line\nbreak"]
LETTERS = "Wałęsa Þór e\N{COMBINING ACUTE ACCENT} CO₂ ≈ 10⁻⁴ ∈ √ ⇒ ς"


def nodes_of(figure):
    found = re.findall(r"\\node\[([^\]]*)\] \((\S+)\) at \((\S+),(\S+)\) \{(.*)", figure.tikz)
    return {name: (style, np.array([x, y], float), text.removesuffix("};")) for style, name, x, y, text in found}


def awkward():
    model = b8.FactorGraph()
    for name in NAMES:
        model.add_variable(name, NAMES[:2])
    for pair in nx.utils.pairwise(NAMES):
        model.add_factor(pair, [[1e-9, 2], [3, 0]], name=pair[0] + "%")
    return model


def test_tikz_has_the_models_names_places_and_arrows(tmp_path):
    asia = b8.example("asia")
    figure = b8.draw(asia, observed="xray")
    figure.save(tmp_path / "asia.TEX")
    assert (tmp_path / "asia.TEX").read_text("utf-8") == figure.tikz
    nodes = nodes_of(figure)
    assert {name: text for name, (_, _, text) in nodes.items()} == {name: name for name in asia}
    assert [name for name, (style, *_) in nodes.items() if "observed" in style] == ["xray"]
    for name, (_, place, _) in nodes.items():
        inches = np.subtract(figure.positions[name], figure.positions["asia"])
        assert place - nodes["asia"][1] == pytest.approx(inches * 2.54 * 10 / 16, abs=0.011)
    assert set(re.findall(r"\\draw\[plain arrow\] \((\w+)\)[^;]*\((\w+)\);", figure.tikz)) == set(asia.edges)


def test_labels_and_messages_are_placed_by_their_nodes():
    tikz = book.figure(49).tikz
    assert re.search(r"at \(\$\(p0-f\)\+\S+\$\) \{\$f\$\}", tikz)
    assert re.search(r"at \(\$\(p0-x\)!\.5!\(p0-f\)\S+ \{\$\\mu_\{x\\to f\}\(x\) = 1\$\}", tikz)


def test_an_image_keeps_every_pixel():
    image = np.random.default_rng(0).uniform(size=(9, 40)) < 0.5
    read = np.ones_like(image)
    for row, text in zip(read, b8.draw(image).tikz.split(r"\hbox to")[1:], strict=True):
        for start, stop in np.array(re.findall(r"\\run\{(\d+)\}\{(\d+)\}", text), int).cumsum().reshape(-1, 2):
            row[start:stop] = False
    assert (read == image).all()


def test_what_tex_cannot_hold_is_refused():
    with pytest.raises(b8.TooLargeError, match="runs of pixels"):
        b8.draw(np.indices((500, 500)).sum(axis=0) % 2).render("tex")
    with pytest.raises(b8.TooLargeError, match="cm across"):
        b8.draw(nx.path_graph(2), positions={0: (0, 0), 1: (900, 0)}).render("tex")


def test_names_stay_text_and_distinct():
    model = awkward()
    nodes = nodes_of(b8.draw(nx.path_graph(NAMES)))
    assert len(nodes) == len(NAMES)
    assert r"$\backslash$input\{x\} 50\% \#1" in [text for *_, text in nodes.values()]
    trace = b8.sum_product(model, trace=True).trace
    for code in (b8.formula(model, latex=True), trace.to_latex(), b8.draw(model, {}).tikz.split("\n", 2)[2]):
        assert r"\input" not in code
        assert not re.search(r"(?<!\\)(%.|#1\})", re.sub(r"\\def.*", "", code))


@pytest.mark.parametrize(
    ("formula", "shown", "code"),
    [
        (r"\sum_x \prod_i", "∑x∏i", r"\sum_{x} \prod_{i}"),
        (r"a\perp b", "a⊥b", r"a\perp b"),
        (r"\mathcal{NL}", "\N{MATHEMATICAL SCRIPT CAPITAL N}\N{SCRIPT CAPITAL L}", r"\mathcal{NL}"),
        (r"\mathcal{x1}", "x1", r"\mathcal{\mathrm{x}\mathrm{1}}"),
        (r"\boldsymbol\mu", "μ", r"\boldsymbol{\mu}"),
        (r"x_1_2 5% \Alpha", "x125%\N{GREEK CAPITAL LETTER ALPHA}", r"x_{1}{}_{2} 5\% A"),
    ],
)
def test_a_formula_in_a_label(formula, shown, code):
    figure = b8.draw(nx.empty_graph("v"), labels={"v": f"${formula}$"})
    texts = list(ElementTree.fromstring(figure.svg).iterfind(".//{*}text"))
    assert "".join("".join(text.text for text in texts).split()) == shown
    assert (texts[0].get("font-weight") == "bold") == ("boldsymbol" in formula)
    assert nodes_of(figure)["v"][2] == f"${code}$"
    assert "TEX" not in figure.dot


def test_a_stray_brace_is_an_error():
    with pytest.raises(b8.ModelError, match="brace too many"):
        b8.draw(nx.empty_graph("v"), labels={"v": "$a}b$"})


def test_formulas_of_graphs():
    assert b8.formula(book.figure_8_1(), latex=True) == r"p(a) \, p(b \mid a) \, p(c \mid a,b)"
    assert b8.formula(book.figure_8_40(), latex=True).startswith(r"\frac{1}{Z} \, f_{a}(x_{1},x_{2}) \, f_{b}")
    assert b8.formula(nx.empty_graph(["blood_pressure"], nx.DiGraph), latex=True) == r"p(\mathrm{blood\_pressure})"
    assert b8.formula(nx.path_graph(1000, nx.DiGraph), latex=True)._repr_latex_() is None


def test_a_trace_has_a_row_for_each_message_and_says_what_it_lacks():
    trace = b8.max_sum(awkward(), {NAMES[0]: NAMES[0]}, trace=True).trace
    assert trace.to_latex().count(r"$\to$") == len(trace)  # long names wrap
    short = b8.sum_product(book.figure_8_51(), trace=True).trace
    assert short.to_latex().count(r"\mu_") == len(short)
    assert r"-\infty" in trace.to_latex()
    assert r"1\!\times\!10^{-9}" in b8.sum_product(awkward(), {NAMES[0]: NAMES[0]}, trace=True).trace.to_latex()
    loopy = b8.loopy_bp(b8.example("asia"), trace=50).trace
    assert all(part in loopy.to_latex() for part in ("longtable", "were not kept", "approximate"))
    assert "longtable" not in loopy.to_latex(most=5)


def test_a_gaussian_trace():
    table = b8.sum_product(book.gaussian_chain(), trace=True).trace.to_latex()
    assert re.search(r"mu_\{x_\{1\} \\to x_\{2\}\}.*\\text\{mean \}", table)


def test_left_to_right():
    alarm = b8.example("alarm")
    places = b8.draw(alarm, left_to_right=True).positions
    assert all(places[parent][0] < places[child][0] for parent, child in alarm.edges)
    with pytest.raises(b8.ModelError, match="fixed positions"):
        b8.draw(alarm, left_to_right=True, positions={"BP": (0, 0)})


def test_the_commands(tmp_path):
    from typer.testing import CliRunner

    from bishop8.cli.main import application

    assert (
        CliRunner().invoke(application(), ["draw", "asia", "--left-to-right", "-o", f"{tmp_path}/a.tex"]).exit_code == 0
    )
    across = dict(re.findall(r"\((\w+)\) at \(([\d.]+),", (tmp_path / "a.tex").read_text("utf-8")))
    assert float(across["asia"]) < float(across["tub"]) < float(across["either"])
    assert r"\begin{tabular}" in CliRunner().invoke(application(), ["trace", "asia", "--format", "latex"]).stdout


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX with TikZ")
def test_it_all_compiles(tmp_path):
    model = awkward()
    trace = b8.sum_product(model, trace=True).trace
    parts = [b8.draw(each).tikz for each in (b8.infer(model), trace, np.eye(5, dtype=bool), book.figure_8_2())]
    parts += [book.figure(number).tikz for number in (7, 47)]
    parts += [f"${b8.formula(model, latex=True)}$", trace.to_latex()]
    parts += [b8.draw(nx.empty_graph([LETTERS])).tikz, f"${b8.formula(nx.empty_graph([LETTERS]), latex=True)}$"]
    preamble = " ".join(re.findall(r"\\use\S+\}", parts[-2]))
    document = "\n\n".join(
        [rf"\documentclass{{article}}{preamble}\usepackage{{longtable}}\begin{{document}}", *parts, r"\end{document}"]
    )
    (tmp_path / "paper.tex").write_text(document, "utf-8")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-2000:]
