import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest
from unbuilt import new_unbuilt_calls

from bishop8.inference.exact.plan.planning import kept_trees

# The doctests call every public name, and these libraries' own paths need more than that.
TRIED_ON_LOWEST_VERSIONS = {"doctest", "dask", "openpyxl", "PIL", "pyarrow", "pygraphviz"}


def pytest_itemcollected(item):
    """Marks as `lowest` the tests that run the command, or whose module imports one of those and starts no programs."""
    imported = {each.__name__.split(".")[0] for each in vars(item.module).values() if isinstance(each, ModuleType)}
    if "command" in item.fixturenames or (imported & TRIED_ON_LOWEST_VERSIONS and "subprocess" not in imported):
        item.add_marker("lowest")


@pytest.fixture(autouse=True)
def only_built_kernels():
    """Fails the first test that makes a call for which an installed package would have to compile."""
    yield
    if calls := new_unbuilt_calls():
        pytest.fail("\n".join([*calls, 'See "Writing kernels" in docs/contributing.md.']), pytrace=False)


@pytest.fixture(autouse=True)
def no_kept_trees():
    """A test that changes the planner's constants must not meet another test's trees."""
    kept_trees.clear()


@pytest.fixture
def no_model_is_small(monkeypatch):
    """Otherwise `approximate` and `best_found` hand a small model straight to the exact engine."""
    monkeypatch.setattr("bishop8.inference.approximate.rough._MOST_ITEMS_TRIED", -1)


@pytest.fixture(scope="session")
def corpus():
    """The folder of other tools' files. Its tests skip only outside CI, and only if no folder is named."""
    folder = os.environ.get("BISHOP8_CORPUS")
    if not folder:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("BISHOP8_CORPUS is not set")
    if not Path(folder).is_dir():
        pytest.fail(f"BISHOP8_CORPUS names no folder: {folder}")
    return Path(folder).resolve()


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `bishop8 ...` in this process, and returns what a shell would see."""
    from bishop8.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bishop8", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        output, errors = capsys.readouterr()
        status = stop.value.code
        if isinstance(status, str):
            status, errors = 1, errors + status
        return subprocess.CompletedProcess(arguments, status or 0, output, errors)

    return run


@pytest.fixture
def python(tmp_path):
    """Runs a script in a fresh interpreter, and returns its output."""

    def run(script, **environment):
        done = subprocess.run(
            [sys.executable, "-c", script], cwd=tmp_path, env={**os.environ, **environment},
            capture_output=True, text=True, timeout=300,
        )  # fmt: skip
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
