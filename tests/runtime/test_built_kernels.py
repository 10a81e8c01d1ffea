"""Built code: that there is some for every kernel, what it accepts, and when it gives way to numba."""

import importlib
import json
import pickle
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from unbuilt import is_built, unbuilt_reason

import bishop8 as b8
from bishop8.runtime.compiling import kernels
from bishop8.runtime.compiling.built import building, linking, processors, store
from bishop8.runtime.compiling.signatures import signatures_of
from bishop8.runtime.compiling.sources import CHECKS_BOUNDS

pytestmark = pytest.mark.skipif(CHECKS_BOUNDS, reason="built code checks no bounds, so none is used")
on_x86 = pytest.mark.skipif(not processors.IS_X86, reason="needs x86-64")
# Only a copy in a clone may be without built code.
installed = pytest.mark.skipif(
    (Path(b8.__file__).parents[1] / "setup.cfg").exists() and not store.CONTENTS.exists(),
    reason="needs an installed wheel",
)


def test_every_kernel_says_what_it_is_built_for():
    found = building.all_kernels()
    sources = "".join(path.read_text("utf-8") for path in Path(b8.__file__).parent.rglob("*.py"))
    assert len({kernel.name for kernel in found}) == sources.count("@kernel\n") > 50
    assert all(signatures_of(kernel.function) for kernel in found)


def test_every_kernel_can_be_imported_with_the_stand_ins_of_the_build(python):
    script = """import sys
sys.modules.update(dict.fromkeys(["pgmpy", "pygraphviz", "sklearn", "matplotlib"]))  # the build has none of them
from bishop8.runtime.compiling.built import building
sys.meta_path.insert(0, building._StandIns())
print(len(building.all_kernels()))"""
    assert int(python(script)) == len(building.all_kernels())


@installed
def test_every_kernel_is_built_for_every_signature_and_target():
    assert [kernel.name for kernel in building.all_kernels() if not is_built(kernel)] == []
    own, *others = ({path.name for path in folder.iterdir()} for folder in store.FOLDER.iterdir() if folder.is_dir())
    assert all(other == own for other in others)


@installed
def test_no_module_and_no_kernel_needs_numba(python):
    script = """import importlib, pkgutil, sys
sys.modules["numba"] = None
import bishop8
from bishop8.runtime.compiling.built import store
from bishop8.runtime.compiling.kernels import every_kernel
for module in pkgutil.walk_packages(bishop8.__path__, "bishop8."):
    if not module.name.endswith("__main__") and ".compiler." not in module.name:
        importlib.import_module(module.name)
print([each.name for each in every_kernel if not store.load(each.name, each.digest, each.function, print)])"""
    assert python(script) == "[]"


SOURCE = """
from typing import Annotated, NamedTuple
import numpy as np
from bishop8.runtime.arrays import Array, Floats, Floats2D, Integers, NarrowOrWide, Records
from bishop8.runtime.compiling.atomics import atomic_read, atomic_swap
from bishop8.runtime.compiling.decorators import kernel

ITEM = np.dtype([("count", "i4"), ("weight", "f8")])

class Order(NamedTuple):
    items: Annotated[Records, Array(ITEM)]
    prices: NarrowOrWide
    is_taxed: bool

@kernel
def bill(order: Order, rates: Floats2D, out: NarrowOrWide, first: int, tip: float) -> tuple[int, float, bool]:
    if first < 0:
        raise IndexError("first is negative")
    for at in range(first, len(out)):
        out[at] = order.items[at].count * order.prices[at] + rates[1, at] * order.is_taxed
    return len(out) - first, tip * 2, order.is_taxed

@kernel
def shake_hands(flags: Integers) -> None:
    atomic_swap(flags, 0, 1)
    for _ in range(10**10):
        if atomic_read(flags, 1):
            atomic_swap(flags, 0, 2)
            break
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A module of two kernels, and a folder of their built code."""
    folder = tmp_path_factory.mktemp("built")
    (folder / "shop.py").write_text(SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        keep_code_in(folder / "code", patch)
        module, targets = importlib.import_module("shop"), processors.targets()
        building.start_folder(targets)
        building.build_probe()
        for kernel in module.bill, module.shake_hands:
            building.build_kernel(kernel, targets)
    yield module
    del sys.modules["shop"]


def keep_code_in(folder, patch):
    for name, path in {"FOLDER": folder, "CONTENTS": folder / "contents.json", "PROBE": folder / "probe.bin"}.items():
        patch.setattr(store, name, path)
    patch.setattr(store, "fitting_folder", store.fitting_folder.__wrapped__)
    patch.delenv("BISHOP8_KERNELS", raising=False)


@pytest.fixture
def code(shop, tmp_path, monkeypatch):
    """A copy of the built code, which a test may spoil."""
    keep_code_in(shutil.copytree(Path(shop.__file__).with_name("code"), tmp_path / "code"), monkeypatch)
    return store.FOLDER


def built(kernel):
    return store.load(kernel.name, kernel.digest, kernel.function, lambda *_: "passed on")


def arguments(shop, kind=float, **changes):
    given = {"items": np.array([(2, 0), (3, 0)], shop.ITEM), "prices": np.array([5, 7], kind), "is_taxed": True}
    given |= {"rates": np.array([[0, 0], [0.5, 0.25]]), "out": np.zeros(2, kind), "first": 0, "tip": 1.5} | changes
    values = list(given.values())
    return [shop.Order(*values[:3]), *values[3:]]


def read_only(values):
    return np.frombuffer(np.array(values, float).tobytes())


@pytest.mark.parametrize("loader", ["load", "load_with_llvm"])
@pytest.mark.parametrize("kind", [float, complex])
def test_built_code_answers_for_each_signature(shop, code, monkeypatch, kind, loader):
    monkeypatch.setattr(linking, "load", getattr(linking, loader))
    given = arguments(shop, kind)
    assert repr(built(shop.bill)(*given)) == "(2, 3.0, True)"
    assert given[2].tolist() == [10.5, 21.25]
    with pytest.raises(IndexError, match="first is negative"):
        built(shop.bill)(*arguments(shop, kind, first=-1))


def test_built_code_takes_what_differs_only_harmlessly(shop, code):
    items = pickle.loads(pickle.dumps(arguments(shop)[0].items)).view(np.recarray)
    changes = {"prices": read_only([5, 7]), "first": np.int32(0), "tip": 2, "is_taxed": np.False_}
    given = arguments(shop, items=items, **changes)
    assert repr(built(shop.bill)(*given)) == "(2, 4.0, False)"
    assert given[2].tolist() == [10, 21]


class Proxy:
    __class__ = np.ndarray


WRONG = {
    "another dtype": {"prices": np.ones(2, np.float32)},
    "another byte order": {"prices": np.ones(2, np.dtype(float).newbyteorder())},
    "narrow with wide": {"prices": np.ones(2, complex)},
    "other fields": {"items": np.zeros(2, [("weight", "f8"), ("count", "i4")])},
    "gaps": {"prices": np.ones(4)[::2]},
    "column order": {"rates": np.ones((2, 2), order="F")},
    "fewer dimensions": {"rates": np.ones(4)},
    "a read-only result": {"out": read_only([0, 0])},
    "a list": {"prices": [5.0, 7.0]},
    "a proxy": {"prices": Proxy()},
    "a fraction for an integer": {"first": 0.5},
    "too large an integer": {"first": 2**63},
    "text": {"tip": "1"},
    "None": {"is_taxed": None},
    "one too many": {"more": 1},
}


@pytest.mark.parametrize("changes", WRONG.values(), ids=WRONG)
def test_built_code_never_runs_on_a_wrong_argument(shop, code, changes):
    given = arguments(shop, **changes)
    assert built(shop.bill)(*given) == "passed on"
    assert not given[2].any()


def test_built_code_never_runs_on_a_wrong_tuple(shop, code):
    order, *rest = arguments(shop)
    for wrong in tuple(order), tuple.__new__(shop.Order, order[:2]), None:
        assert built(shop.bill)(wrong, *rest) == "passed on"


def test_built_code_keeps_no_reference(shop, code):
    given, call = arguments(shop), built(shop.bill)
    watched = [*given[:3], *given[0][:2], shop.ITEM, shop.Order]
    before = list(map(sys.getrefcount, watched))
    for first in 0, 0.5:
        call(*given[:3], first, 1.0)
    assert list(map(sys.getrefcount, watched)) == before


def test_python_runs_while_built_code_does(shop, code):
    flags = np.zeros(2, np.int64)
    thread = threading.Thread(target=built(shop.shake_hands), args=[flags])
    thread.start()
    while thread.is_alive() and not flags[0]:
        pass
    flags[1] = 1
    thread.join()
    assert flags[0] == 2


def test_a_signature_that_is_not_built_is_compiled_and_noticed(shop, code):
    bill = kernels.Kernel(shop.bill.function)
    assert (bill(*arguments(shop)), bill.dispatcher) == ((2, 3.0, True), None)
    order, rates, out, *_ = arguments(shop, prices=np.array([5, 7], np.int16))
    assert bill(order, rates, out, tip=1.5, first=0) == (2, 3.0, True)
    assert out.tolist() == [10.5, 21.25]
    assert "order.prices is array(int16" in unbuilt_reason(bill, *bill.dispatcher.signatures)


def damage(code, _):
    for path in code.rglob("shop.bill-1-*"):
        path.write_bytes(path.read_bytes()[:-100])


def move_to_another_system(code, _):
    contents = json.loads(store.CONTENTS.read_bytes())
    store.CONTENTS.write_text(json.dumps({**contents, "system": ["another"]}))


@pytest.mark.parametrize(
    "spoil",
    [
        damage,
        move_to_another_system,
        lambda code, _: shutil.rmtree(code),
        lambda _, patch: patch.setenv("BISHOP8_KERNELS", "compile"),
        pytest.param(lambda _, patch: patch.setattr(processors, "x86_features", lambda _: {"sse3"}), marks=on_x86),
    ],
    ids=["damaged", "another system", "never built", "switched off", "an old processor"],
)
def test_where_no_built_code_fits_the_kernel_is_compiled(shop, code, monkeypatch, spoil):
    spoil(code, monkeypatch)
    bill, given = kernels.Kernel(shop.bill.function), arguments(shop)
    assert (bill(*given), given[2].tolist()) == ((2, 3.0, True), [10.5, 21.25])
    assert len(bill.dispatcher.signatures) == 1


@on_x86
def test_the_processor_is_read_as_llvm_reads_it_and_one_missing_feature_rules_code_out(shop, code):
    from llvmlite import binding

    present = {name for name, has in binding.get_host_cpu_features().items() if has} & processors._OPTIONAL
    own = processors.targets()[0]
    assert processors.x86_features(store._address(store.PROBE)) == present
    assert own.fits(present)
    assert not any(own.fits(present - {name}) for name in present)


EDITED = """
import sys
from pathlib import Path
from bishop8.runtime.compiling.built import building, processors, store
from bishop8.scaling import scale
store.FOLDER, store.CONTENTS, store.PROBE = Path("code"), Path("code/contents.json"), Path("code/probe.bin")
if not store.FOLDER.exists():
    building.start_folder(processors.targets())
    building.build_probe()
    building.build_kernel(scale, processors.targets())
print(scale(7), "numba" in sys.modules)
"""


def test_an_edit_to_a_kernel_or_to_what_it_imports_never_runs_old_code(python, tmp_path):
    package = shutil.copytree(
        Path(b8.__file__).parent, tmp_path / "bishop8", ignore=shutil.ignore_patterns("*.nb?", "code")
    )
    kernel, factor = package / "scaling.py", package / "factor.py"
    kernel.write_text(
        "from .factor import FACTOR\nfrom .runtime.compiling.decorators import kernel\n"
        "@kernel\ndef scale(x: int) -> int: return x * FACTOR\n"
    )

    def run():
        return python(EDITED, PYTHONDONTWRITEBYTECODE="1", BISHOP8_KERNELS="")

    factor.write_text("FACTOR = 3")
    assert (run(), run()) == ("21 True", "21 False")
    factor.write_text("FACTOR = 4")
    assert run() == "28 True"
    factor.write_text("FACTOR = 3")
    kernel.write_text(kernel.read_text().replace("*", "+"))
    assert run() == "10 True"


RELOADED = """
import importlib, sys
from pathlib import Path
import bishop8
bishop8.__path__.append(".")
from bishop8 import scaling
before = scaling.scale.digest
Path("settings/factor.py").write_text("FACTOR = 40")
for name in "settings.factor", "settings", "scaling":
    importlib.reload(sys.modules[f"bishop8.{name}"])
print(before, scaling.scale.digest)
"""


@pytest.mark.parametrize("source", [".settings.factor", "bishop8.settings.factor", ".settings"])
def test_an_edit_is_seen_after_a_reload_and_through_any_import(python, tmp_path, write, source):
    (tmp_path / "settings").mkdir()
    write("settings/__init__.py", "from .factor import FACTOR")
    write("settings/factor.py", "FACTOR = 3")
    write(
        "scaling.py",
        f"from {source} import FACTOR\nfrom .runtime.compiling.decorators import kernel\n"
        "@kernel\ndef scale(x: int) -> int: return x * FACTOR\n",
    )
    before, after = python(RELOADED).split()
    assert before != after
    assert python(RELOADED).split() == [after, after]
