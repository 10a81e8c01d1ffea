"""What a short job imports, as that is most of its time."""

import pytest
from unbuilt import is_built

import bishop8 as b8
from bishop8.model.flat.survey import survey_tables

HEAVY = {"networkx", "pandas", "pgmpy", "PIL", "psutil", "pyarrow", "rich.console", "sklearn"}
# numba imports scipy and numpy.random, and a clone has no built code to run in its place.
WITH_NUMBA = {"llvmlite.ir", "numba", "numpy.random", "scipy"}


def loaded(python, script):
    modules = set(python(f"{script}\nimport sys; print(*sys.modules)").splitlines()[-1].split())
    return modules - WITH_NUMBA if not is_built(survey_tables) else modules


def command(line):
    return f"from bishop8.cli.main import application; application()({line.split()}, standalone_mode=False)"


JOBS = {
    "script": "import bishop8 as b8; b8.infer(b8.read('asia.bif', pgmpy=False), {'xray': 'yes'}).marginals['lung']",
    "query": command("query asia.bif -e xray=yes -t lung"),
    "query of an example": command("query asia --map"),
}


@pytest.mark.parametrize("script", JOBS.values(), ids=JOBS)
def test_a_query_imports_no_heavy_library_and_no_other_reader(python, tmp_path, script):
    b8.write(b8.example("asia", pgmpy=False), tmp_path / "asia.bif")
    assert loaded(python, script) & {*HEAVY, *WITH_NUMBA, "bishop8.formats.networks.xdsl"} == set()


def test_drawing_a_model_loads_neither_pandas_nor_scipy(python):
    assert loaded(python, command("draw asia -o asia.svg")) & {"pandas", "pgmpy", "scipy"} == set()


def test_help_imports_not_even_numpy(python):
    assert loaded(python, command("--help")) & {*HEAVY, "numpy"} == set()
