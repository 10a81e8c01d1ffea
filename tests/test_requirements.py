"""What setup.cfg asks pip for."""

import os
import shutil
import sys
from configparser import ConfigParser
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

import bishop8

SETUP = ConfigParser()
SETUP.read(Path(__file__).parent.parent / "setup.cfg")


def requirements(text):
    return {each.name: each for each in map(Requirement, filter(None, text.splitlines()))}


NEEDED = requirements(SETUP["options"]["install_requires"])


def test_the_version_is_the_one_that_pip_installed():
    assert bishop8.__version__ == version("bishop8")


@pytest.mark.parametrize(
    ("python", "machine", "has_wheel"),
    [("3.13", "x86_64", True), ("3.14", "x86_64", False), ("3.11", "aarch64", False)],
)
def test_pymaxflow_is_required_only_where_it_has_a_wheel(python, machine, has_wheel):
    assert NEEDED["pymaxflow"].marker.evaluate({"python_version": python, "platform_machine": machine}) == has_wheel


@pytest.mark.parametrize(
    ("python", "system", "machine", "darwin", "has_wheel"),
    [
        ("3.11", "linux", "x86_64", None, True),
        ("3.15", "linux", "aarch64", None, True),
        ("3.16", "linux", "x86_64", None, False),
        ("3.11", "linux", "ppc64le", None, False),
        ("3.11", "win32", "AMD64", None, False),
        ("3.15", "darwin", "x86_64", 24, True),
        ("3.14", "darwin", "arm64", 23, True),
        ("3.15", "darwin", "arm64", 23, False),
        ("3.11", "darwin", "x86_64", 23, False),
        ("3.11", "darwin", "arm64", 22, False),
    ],
)
def test_pytoulbar2_is_required_only_where_it_has_a_wheel(python, system, machine, darwin, has_wheel):
    kernel = f"Darwin Kernel Version {darwin}.1.0" if darwin else "#1 SMP"
    place = {"python_version": python, "sys_platform": system, "platform_machine": machine, "platform_version": kernel}
    assert NEEDED["pytoulbar2"].marker.evaluate(place) == has_wheel


SETUP_ON = """
import platform, runpy, sys, sysconfig
import packaging.tags, setuptools
packaging.tags.platform_tags, platform.machine = lambda: {platforms}, lambda: "x86_64"
sysconfig.get_config_vars()["Py_GIL_DISABLED"] = {is_free_threaded}
def setup(distclass, cmdclass, setup_requires):
    package = distclass({{"cmdclass": cmdclass, "script_name": "setup.py"}})
    package.parse_config_files()
    wheel = package.get_command_obj("bdist_wheel")
    wheel.ensure_finalized()
    print(*wheel.get_tag()[1:], *setup_requires, "|", *package.metadata.install_requires)
setuptools.setup = setup
runpy.run_path("setup.py")
"""
GLIBC = ["linux_x86_64", "manylinux_2_36_x86_64", "manylinux_2_5_x86_64", "manylinux1_x86_64"]


@pytest.mark.skipif(sys.platform != "linux", reason="stands in for other kinds of Linux")
@pytest.mark.parametrize(
    ("platforms", "is_free_threaded", "tag", "has_wheels"),
    [
        (GLIBC, 0, "manylinux_2_5_x86_64", True),
        (GLIBC, 1, "manylinux_2_5_x86_64", False),
        (["musllinux_1_2_x86_64", "musllinux_1_0_x86_64", "linux_x86_64"], 0, "musllinux_1_0_x86_64", False),
    ],
    ids=["usual", "free-threaded", "musl"],
)
def test_our_wheel_asks_only_for_what_has_a_wheel_wherever_its_tag_fits(
    python, tmp_path, platforms, is_free_threaded, tag, has_wheels
):
    pytest.importorskip("setuptools", minversion="70.1")
    for name in "setup.py", "setup.cfg", "README.md", "LICENSE":
        shutil.copy(Path(__file__).parent.parent / name, tmp_path)
    built, needed = python(SETUP_ON.format(platforms=platforms, is_free_threaded=is_free_threaded)).split("|")
    abi, system, *_ = built.split()
    assert (abi == "abi3", system, "numba" in built) == (not is_free_threaded, tag, platforms == GLIBC)
    assert {name in needed for name in ("pytoulbar2", "pymaxflow", "pygraphviz")} == {has_wheels}
    assert "numba" in needed


def test_drawing_without_pygraphviz_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(bishop8.Bishop8Error, match="pip install pygraphviz"):
        bishop8.draw(bishop8.example("asia", pgmpy=False))._repr_svg_()


@pytest.mark.lowest
@pytest.mark.skipif(os.environ.get("TOX_ENV_NAME") != "lowest", reason="only `tox -e lowest` installs them")
def test_each_lower_bound_is_the_version_under_test():
    """A bound that another package overrules would go untested."""
    extras = SETUP["options.extras_require"]
    offered = requirements("\n".join(extras[name] for name in extras if name != "test"))
    bounds = {
        name: next(Version(clause.version) for clause in each.specifier if clause.operator == ">=")
        for name, each in (offered | NEEDED).items()
    }
    assert {name: Version(version(name)) for name in bounds} == bounds
