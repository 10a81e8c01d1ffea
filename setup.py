"""Builds the kernels into the wheel, and tags it to match. The rest of the package's settings are in setup.cfg."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from configparser import ConfigParser
from pathlib import Path

from packaging import tags
from packaging.requirements import Requirement
from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

PLATFORMS = list(tags.platform_tags())
IS_MUSL = any(tag.startswith("musllinux") for tag in PLATFORMS)
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
# They lack one for musl or for free-threaded Python. Only a few features need them.
WITHOUT_WHEELS = "pygraphviz", "pymaxflow", "pytoulbar2"


def needed_to_build() -> list[str]:
    """Their ranges are those in setup.cfg. numba has no wheel for musl, where one that is at hand is used."""
    settings = ConfigParser()
    settings.read("setup.cfg", "utf-8")
    lines = [] if IS_MUSL else settings["options"]["install_requires"].strip().splitlines()
    return [line for line in lines if Requirement(line).name in ("lazy-loader", "numba", "numpy")]


class WithMachineCode(Distribution):
    def has_ext_modules(self) -> bool:
        return True

    def parse_config_files(self, *arguments: object, **named: object) -> None:
        super().parse_config_files(*arguments, **named)
        if IS_MUSL or IS_FREE_THREADED:  # no marker tells these, but our wheel is then for them alone
            kept = [line for line in self.install_requires if Requirement(line).name not in WITHOUT_WHEELS]
            self.install_requires = self.metadata.install_requires = kept


class BuildKernels(build_py):
    def run(self) -> None:
        if self.editable_mode:  # a development install compiles at first use
            return super().run()
        package = Path(self.build_lib).resolve() / "bishop8"
        shutil.rmtree(package, ignore_errors=True)  # an earlier build may have left files that are gone now
        super().run()
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "BISHOP8_"))}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(package.parent), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-B", "-m", "bishop8.runtime.compiling.built"]
        if subprocess.run(command, cwd=package.parent, env=environment).returncode:
            shutil.rmtree(package / "runtime" / "compiling" / "built" / "code", ignore_errors=True)
            self.warn("The kernels could not be built. Each will be compiled at its first use.")


class TaggedWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        """The code calls only Python's stable interface and standard C, so it suits any release of the system."""
        python, abi, system = super().get_tag()
        if sys.implementation.name == "cpython" and not IS_FREE_THREADED:
            python, abi = "cp311", "abi3"
        families = "manylinux_", "musllinux_", "macosx_"
        oldest_last = [tag for tag in PLATFORMS if tag.startswith(families) and tag.endswith(platform.machine())]
        return python, abi, oldest_last[-1] if oldest_last and not self.plat_name_supplied else system


setup(
    distclass=WithMachineCode,
    cmdclass={"build_py": BuildKernels, "bdist_wheel": TaggedWheel},
    setup_requires=needed_to_build(),
)
