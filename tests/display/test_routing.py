"""The kernel's arcs, against dense samples of them, and the quoting of DOT."""

import itertools

import numpy as np
import pygraphviz
import pytest

from bishop8.display.figures import dot, geometry
from bishop8.display.figures.routing import Bodies

pytestmark = pytest.mark.kernels


def discs(centres):
    count = len(centres)
    return Bodies(np.array(centres, float), np.full((count, 2), 40.0), np.ones(count, bool), np.zeros(count, bool))


def distances(route, centre):
    return np.hypot(*(route.points - centre).T)


def test_links_on_a_grid_run_from_rim_to_rim_and_clear_the_other_nodes():
    bodies = discs([(110 * x, 110 * y) for x in range(3) for y in range(3)])
    ends = list(itertools.combinations(range(9), 2))
    for (tail, head), route in zip(ends, geometry.routes(bodies, ends, [9.0] * len(ends), {}), strict=True):
        assert 20.4 <= distances(route, bodies.centres[tail])[0] < 21.2
        assert 20.4 <= distances(route, bodies.centres[head])[-1] < 21.2
        assert 9 <= np.hypot(*(route.tip - route.curve[-1])) < 9.8
        assert all(distances(route, bodies.centres[other]).min() >= 25 for other in {*range(9)} - {tail, head})


def test_a_link_bends_only_for_its_reverse_and_takes_an_offer_only_if_blocked():
    bodies, offer = discs([(0, 0), (100, 0), (200, 0)]), geometry.Route(np.zeros((4, 2)))
    there, back, clear, blocked = geometry.routes(
        bodies, [(0, 1), (1, 0), (1, 2), (0, 2)], [0.0] * 4, {2: offer, 3: offer}
    )
    assert there.curve[:, 1].min() > 0 > back.curve[:, 1].max()
    assert (clear.curve[:, 1].tolist(), clear.curve[0, 0] > 120, clear.tip) == ([0] * 4, True, None)
    assert blocked is offer


def test_a_path_stays_one_value():
    source = dot.digraph([dot.statement("a", {"image": dot.escaped('/my "own"] b [files/a.png'), "id": "x"})])
    graph = pygraphviz.AGraph(string=source)
    assert (graph.nodes(), graph.get_node("a").attr["image"]) == (["a"], '/my "own"] b [files/a.png')
