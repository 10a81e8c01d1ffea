"""Seconds that each first use spends compiling, in a new process with an empty cache."""

import argparse
import os
import subprocess
import sys
import tempfile

from .timing import print_header, print_row

SCRIPT = """
import numpy as np, pandas as pd, bishop8 as b8
from numba.core import event

alarm, seen = b8.example("alarm"), {{"BP": "LOW", "CVP": "HIGH"}}
rng = np.random.default_rng(0)
table = pd.DataFrame(rng.integers(0, 2, (3000, 5)).cumsum(1), columns=list("abcde")).astype(str).add("x")
gaps, image = table.mask(rng.random(table.shape) < 0.1), rng.random((40, 40)) < 0.5
with event.install_timer("numba:compiler_lock", print):
    {job}
"""

USES = {
    "infer": "b8.infer(alarm, seen)",
    "prepare": "b8.prepare(alarm, list(seen)).infer(seen)",
    "sensitivity": "b8.sensitivity(alarm, seen, 'HYPOVOLEMIA', 'TRUE')",
    "loopy_bp": "b8.loopy_bp(alarm, seen)",
    "learn": "b8.learn(table)",
    "Classifier": "b8.Classifier().fit(gaps[list('abcd')], table['e']).predict(gaps[list('abcd')])",
    "Temporal.hmm": "b8.Temporal.hmm(table[:100], 2).smooth(table[:100])",
    "GaussianNetwork": "b8.infer(b8.GaussianNetwork.chain(9, state_variance=1, reading_variance=1))",
    "approximate": "b8.approximate(b8.image_model(image, beta=0.5, eta=1.1), time_limit=1)",
    "best_found": "b8.best_found(b8.image_model(image, beta=-0.5, eta=0.1), time_limit=1)",
}


def compiling_seconds(job):
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", SCRIPT.format(job=job)]
        return float(subprocess.check_output(command, env={**os.environ, "NUMBA_CACHE_DIR": cache}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("uses", nargs="*", default=list(USES))
    print_header(["numba"], "First use", "Seconds")
    for use in parser.parse_args().uses:
        print_row(f"`{use}`", f"{compiling_seconds(USES[use]):.1f}")


if __name__ == "__main__":
    main()
