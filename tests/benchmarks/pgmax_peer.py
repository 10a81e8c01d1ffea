"""PGMax's side of the grid benchmark. It needs an old JAX, so this runs as a script in its own environment."""

import sys
import time

import jax
import numpy as np
from pgmax import fgraph, fgroup, infer, vgroup


def main(path, iterations, dampings):
    with np.load(path) as arrays:
        unary, links, tables = arrays["unary"], arrays["links"], arrays["tables"]
    variables = vgroup.NDVarArray(num_states=unary.shape[1], shape=(len(unary),))
    graph = fgraph.FactorGraph(variable_groups=variables)
    scopes = [[variables[a], variables[b]] for a, b in links.tolist()]
    graph.add_factors(fgroup.PairwiseFactorGroup(variables_for_factors=scopes, log_potential_matrix=np.log(tables)))
    engine = infer.build_inferer(graph.bp_state, backend="bp")
    start_state = engine.init(evidence_updates={variables: np.log(unary)})

    # Compiling ahead leaves only the iterations to be timed, and all of those cost the same.
    def iterate(arrays, damping):
        return engine.run(infer.BPArrays(**arrays), num_iters=iterations, damping=damping, temperature=1.0).ftov_msgs

    arrays = {name: jax.device_put(getattr(start_state, name)) for name in ("log_potentials", "ftov_msgs", "evidence")}
    compiled = jax.jit(iterate).lower(arrays, 0.0).compile()
    seconds, marginals = [], []
    for damping in dampings:
        start = time.perf_counter()
        messages = jax.block_until_ready(compiled(arrays, damping))
        seconds.append(time.perf_counter() - start)
        beliefs = engine.get_beliefs(infer.BPArrays(**{**arrays, "ftov_msgs": messages}))
        marginals.append(infer.get_marginals(beliefs)[variables])
    np.savez(path, marginals=marginals, seconds=seconds)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), [float(damping) for damping in sys.argv[3:]])
