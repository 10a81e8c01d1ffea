"""Figures are checked by reading their SVG back, as a browser would."""

import io
import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pygraphviz
import pytest
from PIL import Image

import bishop8 as b8
from bishop8 import book


class Svg:
    def __init__(self, figure):
        self.figure, self.root = figure, ElementTree.fromstring(figure.svg)
        self.groups = {group.get("id"): group for group in self.root.iterfind(".//{*}g[@id]")}
        self.ids = {name: key for key, name in figure.node_ids.items()}

    def texts(self, key):
        return [text.text for text in self.groups[key].iterfind(".//{*}text")]

    def text(self, key):
        return "".join(self.texts(key))

    def having(self, word):
        names = self.figure.node_ids | self.figure.edge_ids | self.figure.message_ids
        return {name for key, name in names.items() if word in self.groups[key].get("class").split()}

    def points(self, key):
        shape = next(part for part in self.groups[key] if part.tag.endswith(("ellipse", "polygon", "path")))
        if shape.get("cx"):
            centre, radii = (np.array([shape.get(a), shape.get(b)], float) for a, b in (("cx", "cy"), ("rx", "ry")))
            return np.array([centre - radii, centre + radii])
        return np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", shape.get("d") or shape.get("points")), float)

    def box(self, key):
        return self.points(key).min(axis=0), self.points(key).max(axis=0)

    def holds(self, outer, inner):
        return (self.box(outer)[0] < self.box(inner)[0]).all() and (self.box(inner)[1] < self.box(outer)[1]).all()

    def meets(self, one, other):
        return (self.box(one)[0] < self.box(other)[1]).all() and (self.box(other)[0] < self.box(one)[1]).all()


def test_a_network_keeps_its_names_and_arrows():
    alarm = b8.example("alarm")
    svg = Svg(b8.draw(alarm))
    assert {svg.text(key) for key in svg.figure.node_ids} == set(alarm.nodes)
    assert set(svg.figure.edge_ids.values()) == set(alarm.edges)
    for key, (parent, child) in svg.figure.edge_ids.items():
        head = np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", svg.groups[key].find("{*}polygon").get("points")), float)
        for point, name in ((svg.points(key)[0], parent), (head[1], child)):
            low, high = svg.box(svg.ids[name])
            assert np.hypot(*((point - (low + high) / 2) / ((high - low) / 2))) == pytest.approx(1, abs=0.2)
    for key in svg.figure.node_ids:  # the text is centred, so it fits if it starts inside
        assert float(svg.groups[key].find("{*}text").get("x")) > svg.box(key)[0][0] + 2


@pytest.mark.parametrize("seed", range(12))
def test_nodes_never_overlap_and_a_layout_repeats(seed):
    graph = nx.gnp_random_graph(3 + 2 * seed, 0.2, seed)
    graph = nx.relabel_nodes(
        nx.DiGraph(list(graph.edges)) if seed % 3 == 0 else graph, lambda n: "ab" * (n % 5) + str(n)
    )
    svg = Svg(b8.draw(graph))
    assert not any(svg.meets(*pair) for pair in itertools.combinations(svg.figure.node_ids, 2))
    assert b8.draw(graph).svg == svg.figure.svg


NAMES = [
    "a:b",
    "<lo>",
    "R&D",
    "ends\\",
    "\\N",
    'say "x"',
    "&amp;",
    "<b>x</b>",
    "$x_1$",
    "]",
    "-->",
    "é",
    "node",
    "<title>",
]


def test_names_appear_as_typed_wherever_they_go():
    graph = b8.FactorGraph()
    for name, other in itertools.pairwise(NAMES):
        graph.add_variable(name, NAMES[:4])
        graph.add_variable(other, NAMES[:4])
        graph.add_factor([name, other], np.ones((4, 4)), name=f"{name}{name}")
    svg = Svg(b8.draw(b8.infer(graph)))
    for name in NAMES:
        assert svg.texts(svg.ids[name]) == [name, *(text for state in NAMES[:4] for text in (state, "0.250"))]
    assert [svg.text(svg.ids[name * 2] + "-label") for name in NAMES[:-1]] == [name * 2 for name in NAMES[:-1]]
    verdict = Svg(b8.draw(b8.separation(graph, "ends\\", "<lo>", "R&D")))
    assert verdict.texts("caption")[0] == "ends\\ and <lo> are separated given R&D."
    assert pygraphviz.AGraph(string=svg.figure.dot).has_edge("n0", svg.ids["a:ba:b"])


def test_a_name_is_not_taken_for_the_encoding():
    names = ['charset="ascii"', "é"]
    svg = Svg(b8.draw(nx.DiGraph([names])))
    assert [svg.text(svg.ids[name]) for name in names] == names


def test_unusual_names():
    names = ["", " ", "a\nb", "\0", (1, 2), 0, "0", "long " * 40, "\ud800"]
    svg = Svg(b8.draw(nx.path_graph(names)))
    assert list(svg.figure.node_ids.values()) == names
    assert [svg.text(f"n{at}") for at in (2, 3, 4, 5, 6)] == ["a\\nb", "\\x00", "(1, 2)", "0", "0"]
    assert b8.draw(nx.Graph()).render("png").startswith(b"\x89PNG")


def test_symbols_and_formulas():
    graph = nx.empty_graph(["x12", "mu_i", "t_hat", "pi2x", "f"])
    svg = Svg(b8.draw(graph, labels={"f": r"$\Sigma^{-1}$ costs $5"}))
    assert [svg.texts(f"n{at}") for at in range(4)] == [["x", "12"], ["μ", "i"], ["t\u0302"], ["pi2x"]]
    assert svg.text("n4") == "Σ\N{MINUS SIGN}1 costs $5"
    assert (
        float(svg.groups["n0"].findall("{*}text")[1].get("dy"))
        > 0
        > float(svg.groups["n4"].findall("{*}text")[1].get("dy"))
    )
    assert Svg(b8.draw(graph, typeset=False)).text("n1") == "mu_i"


def test_plates_nest_or_overlap_and_hold_only_their_own():
    graph = nx.DiGraph([("alpha", "theta"), ("theta", "z"), ("z", "w"), ("phi", "w"), ("beta", "phi")])
    for plates in ({"D": ["theta", "z", "w"], "N": ["z", "w"], "K": ["phi"]}, {"N": ["z", "w"], "M": ["phi", "w"]}):
        svg = Svg(b8.draw(graph, plates=plates, kinds={"alpha": "parameter"}))
        for at, (label, members) in enumerate(plates.items()):
            assert svg.text(f"g{at}-label") == label
            assert {name for name in graph if svg.meets(f"g{at}", svg.ids[name])} == set(members)
            assert all(svg.holds(f"g{at}", svg.ids[name]) for name in members)
        assert svg.holds("g0", "g1") == ("D" in plates)
    with pytest.raises(b8.ModelError, match=r"round 0, 2 would also take in 1\."):
        b8.draw(nx.path_graph(3), positions={n: (n, 0) for n in range(3)}, plates={"N": [0, 2]})


def test_pins_hold_and_a_link_goes_round_a_node():
    svg = Svg(b8.draw(nx.complete_graph(3), positions={n: (2 * n, 0) for n in range(3)}))
    centres = np.array([svg.points(f"n{n}").mean(axis=0) for n in range(3)])
    assert centres - centres[0] == pytest.approx(np.array([[0, 0], [144, 0], [288, 0]]), abs=0.1)
    assert abs(svg.points("n0-n2").T @ [1, 3, 3, 1] / 8 - centres[1])[1] > 20
    some = b8.draw(nx.path_graph(4), positions={0: (0, 0), 3: (5, 1)}).positions
    assert np.subtract(some[3], some[0]) == pytest.approx([5, 1], abs=0.01)


def test_posteriors_are_bars_of_the_right_length():
    svg = Svg(b8.draw(book.fuel_gauge(), {"G": 0}))
    assert svg.texts(svg.ids["F"]) == ["F", "0", "0.257", "1", "0.743"]
    bars = [
        bar.get("points").replace(" ", ",").split(",")[::2] for bar in svg.groups[svg.ids["F"]].iterfind("{*}polygon")
    ]
    filled, empty, *_ = (np.ptp(np.array(xs, float)) for xs in bars)
    assert filled / (filled + empty) == pytest.approx(9 / 35, abs=0.01)
    assert svg.having("observed") == {"G"}
    assert svg.figure.edge_ids == b8.draw(book.fuel_gauge()).edge_ids


@pytest.mark.parametrize(
    "engine", ["infer", "enumerate_joint", "sum_product", "loopy_bp", "most_probable", "max_sum", "icm", "graph_cut"]
)
def test_every_engines_result_remembers_its_model_and_evidence(engine):
    svg = Svg(b8.draw(getattr(b8, engine)(b8.Chain([[1, 1], [1, 1], [1, 1.0001]], [[3, 1], [1, 3]]), {0: 1})))
    assert (svg.having("observed"), list(svg.figure.edge_ids.values())) == ({0}, [(0, 1), (1, 2)])
    assert svg.texts("n1")[1:] in (["1"], ["0", "0.250", "1", "0.750"])
    assert ("approximate" in svg.figure.svg) == (engine == "icm")


def test_approximations_and_extreme_probabilities_are_labelled():
    assert "approximate" in Svg(b8.draw(b8.loopy_bp(book.four_cycle()))).text("caption")
    graph = b8.FactorGraph()
    graph.add_factor(["a"], [1e-9, 0, 1])
    graph.add_factor(["many"], np.ones(50))
    svg = Svg(b8.draw(graph, {}))
    assert svg.texts("n0")[2::2] == ["1.0e-9", "0.000", ">0.999"]
    assert svg.texts("n1")[-2:] == ["39 others", "0.780"]


def test_gaussians():
    chain = book.gaussian_chain()
    for subject in (b8.gaussian(chain), b8.sum_product(chain)):
        assert Svg(b8.draw(subject)).texts("n1")[-1] == f"2.8 ± {1.14**0.5:.3g}"
    svg = Svg(b8.draw(chain, {"x1": 0.0}))
    assert (svg.texts("n1")[-1], svg.having("observed")) == ("2 ± 0.707", {"x1"})


def test_verdicts_blankets_and_added_links():
    svg = Svg(b8.draw(b8.d_separation(book.figure_8_22(), "a", "b", "c")))
    assert svg.having("strong") == {"a", "b", ("a", "e"), ("f", "e"), ("f", "b")}
    assert svg.having("observed") == {"c"}
    svg = Svg(b8.draw(b8.d_separation(book.figure_8_22(), "a", "b")))
    assert (svg.text(svg.ids["e"] + "-label"), len(svg.having("blocked"))) == ("blocks", 3)
    assert Svg(b8.draw(b8.markov_blanket(b8.example("asia"), "lung"))).having("observed") == {"smoke", "either", "tub"}
    assert Svg(b8.draw(b8.moralize(book.fuel_gauge()))).having("moral") == {("B", "F")}
    chordal = b8.triangulate(book.figure_8_36(), order=["C", "D", "A", "B"])
    assert Svg(b8.draw(chordal)).having("fill-in") == {("A", "B")}
    for tree in (chordal.junction_tree, b8.to_pgmpy(book.figure_8_29(), "junction_tree")):
        svg = Svg(b8.draw(tree))
        assert (len(svg.having("clique")), svg.text("n2")) in ((2, "A, B"), (2, "x2, x3"))


def test_a_trace_whole_and_step_by_step():
    trace = b8.sum_product(book.figure_8_51(), root="x3", trace=True).trace
    whole, fifth = Svg(b8.draw(trace)), Svg(b8.draw(trace, step=5))
    values = {ends: whole.text(f"{key}-label").split(": ")[1] for key, ends in whole.figure.message_ids.items()}
    assert (len(values), values["fb", "x3"], values["fa", "x1"]) == (12, "(36, 48)", "(43, 41)")
    for key, (source, target) in whole.figure.message_ids.items():
        way = whole.points(whole.ids[target]).mean(axis=0) - whole.points(whole.ids[source]).mean(axis=0)
        assert way @ (whole.points(key)[-1] - whole.points(key)[0]) > 0
    assert (len(fifth.figure.message_ids), fifth.having("strong")) == (5, {("x2", "fb")})
    assert fifth.figure.positions == whole.figure.positions == b8.draw(trace, step=0).positions
    assert len(b8.draw(trace.factor_to_factor()).message_ids) == 9
    cliques = b8.infer(b8.example("asia"), trace=True).trace
    assert len(b8.draw(cliques).message_ids) == len(cliques)


def test_a_factor_may_have_a_variables_name():
    graph = b8.FactorGraph()
    graph.add_factor(["a", "b"], np.ones((2, 2)), name="a")
    figure = b8.draw(b8.sum_product(graph, trace=True).trace)
    assert (len(figure.node_ids), len(figure.message_ids)) == (3, 4)


def test_the_trellis_has_viterbis_pointers():
    rng = np.random.default_rng(0)
    unary, pairwise = rng.random((5, 3)), rng.random((4, 3, 3))
    best = b8.max_sum(b8.Chain(unary, pairwise))
    svg, score, pointers = Svg(b8.draw(best, trellis=True)), unary[0], set()
    for n in range(1, 5):
        options = score[:, None] * pairwise[n - 1]
        pointers |= {((n, k), (n - 1, options[:, k].argmax())) for k in range(3)}
        score = options.max(axis=0) * unary[n]
    assert set(svg.figure.edge_ids.values()) == pointers
    assert svg.having("strong") - pointers == set(best.assignment.items())


def test_edge_probabilities_are_line_weights():
    table = pd.DataFrame([[0.9, 0, 0.01], [0, 0.1, 0.5], [0, 0, 0]], list("abc"), list("bac"))
    svg = Svg(b8.draw(SimpleNamespace(edge_probabilities=table)))
    widths = {ends: float(svg.groups[key][0].get("stroke-width")) for key, ends in svg.figure.edge_ids.items()}
    assert sorted(widths, key=widths.get) == [("b", "a"), ("b", "c"), ("a", "b")]
    assert Svg(b8.draw(nx.DiGraph([(0, 1, {"reversible": True}), (1, 2)]))).having("reversible") == {(0, 1)}


def test_a_large_graph_is_refused_but_a_part_is_drawn():
    chain = b8.Chain(np.ones((2000, 2)), [[3, 1], [1, 3]])
    for subject in (chain, b8.infer(chain), nx.complete_graph(60), nx.DiGraph(nx.complete_graph(40).edges)):
        with pytest.raises(b8.TooLargeError, match="only="):
            b8.draw(subject)
    svg = Svg(b8.draw(chain, {6: 1}, only=[7, 8]))
    assert (svg.texts("n0")[-1], list(svg.figure.edge_ids.values())) == ("0.750", [(7, 8)])
    assert set(b8.draw(book.figure_8_51(), only=["x1", "x2"]).node_ids.values()) == {"x1", "x2", "fa"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"subject": "asia"}, "example"),
        ({"subject": []}, "empty"),
        ({"subject": [nx.Graph()], "observed": "a"}, "each part"),
        ({"observed": "FF"}, "no node 'FF'"),
        ({"positions": {"F": (0, float("nan"))}}, "position of 'F'"),
        ({"positions": {"B": (1, 1), "F": (1, 1)}}, "same position"),
        ({"plates": {"N": []}}, "no nodes"),
        ({"plates": "F"}, "plates is given as"),
        ({"labels": {"F": r"$\alpa$"}}, "alpha"),
        ({"labels": {"F": "$x_{1$"}}, "closing brace"),
        ({"kinds": {"F": "star"}}, "'parameter'"),
        ({"messages": {("B", "F"): "m"}}, "along a link"),
        ({"step": 1}, "for a trace"),
        ({"trellis": True}, "max_sum"),
        ({"subject": nx.path_graph(2), "evidence": {0: 1}}, "observed="),
    ],
)
def test_bad_arguments_are_named(arguments, words):
    with pytest.raises(b8.Bishop8Error, match=words):
        b8.draw(**{"subject": book.fuel_gauge(), **arguments})


def test_files_need_no_graphviz_on_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    figure = b8.draw(book.fuel_gauge())
    for name, start in {"a.svg": b"<?xml", "a.PDF": b"%PDF", "a.png": b"\x89PNG", "a.dot": b"digraph"}.items():
        figure.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    for name in ("a.jpg", "svg", "no/a.svg"):
        with pytest.raises(b8.FormatError):
            figure.save(tmp_path / name)
    assert len(list(tmp_path.iterdir())) == 4
    assert figure._repr_svg_() == (tmp_path / "a.svg").read_text("utf-8")


def test_an_image_is_drawn_the_right_way_up():
    image = np.array([[1, 0, 0], [1, 1, 0]])
    grey = Image.open(io.BytesIO(b8.draw(image).render("png"))).convert("L").resize((3, 2), Image.Resampling.BOX)
    assert ((np.asarray(grey) > 127) == image).all()


def test_threads_draw_alike():
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: b8.draw(nx.cycle_graph(5)).svg, range(8)))) == 1


def test_the_draw_command(command, tmp_path):
    out = tmp_path / "asia.svg"
    assert command("draw", "asia", "-o", out, "-e", "xray=yes", "--around", "lung").returncode == 0
    assert (">0.489<" in out.read_text("utf-8"), "bronc" in out.read_text("utf-8")) == (True, False)
    assert "--around" in command("draw", "link", "-o", out).stderr


def test_the_figures_command_writes_all_into_a_folder_that_exists(command, tmp_path):
    assert command("figures", "--out", tmp_path).returncode == 0
    texts = {
        path.stem: "".join(text.text for text in ElementTree.parse(path).iterfind(".//{*}text"))
        for path in tmp_path.iterdir()
    }
    assert len(texts) == 58
    assert {f"fig8_{n}" for n in range(1, 55)} < set(texts)
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 58
    assert all(number in texts["fig8_21"] for number in ("0.100", "0.257", "0.111"))
    assert all(message in texts["fig8_52"] for message in ("(36, 48)", "(43, 41)", "(9, 16)"))
    assert re.search(r"ICM: 9[56]\.\d+% right.*Graph cut: 99\.", texts["fig8_30"])
    with pytest.raises(b8.ModelError, match="1 to 54"):
        book.figure(55)
