"""Questions about a network's structure."""

from functools import partial

from peers import gum

import bishop8 as b8

from .inputs import Network, built, call


def calls(size, rng):
    network = Network(size, rng, (7, 50, 1000))
    theirs, a, b, given = network.agrum, network.target, network.hidden[0], network.observed

    twin = built(network.tables)

    def their_equivalence():
        first, second = gum.EssentialGraph(theirs), gum.EssentialGraph(theirs)
        return first.arcs() == second.arcs() and first.edges() == second.edges()

    def their_tree():
        tree = gum.JunctionTreeGenerator().junctionTree(theirs)
        cliques = {at: tree.clique(at) for at in tree.nodes()}
        return [(cliques[one], cliques[other]) for one, other in tree.edges()]

    def their_verdict():
        return theirs.isIndependent(a, b, given)

    def their_blanket():
        return len(gum.MarkovBlanket(theirs, a).nodes()) - 1

    for kind, model in network.models.items():
        for name, ours, peer, within in [
            ("d_separation", lambda m: bool(b8.d_separation(m, a, b, given)), their_verdict, 1e-9),
            ("markov_blanket", lambda m: len(b8.markov_blanket(m, a)), their_blanket, 1e-9),
            ("markov_equivalent", lambda m: bool(b8.markov_equivalent(m, twin)), their_equivalence, 1e-9),
            ("count_parameters", b8.count_parameters, theirs.dim, 1e-9),
            ("triangulate", lambda m: list(b8.triangulate(m).junction_tree.edges), their_tree, 0),
        ]:  # fmt: skip
            yield call(f"{name}, {kind}", "pyAgrum", partial(ours, model), peer, within=within)
