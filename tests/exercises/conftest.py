"""The 29 exercises of the chapter, one test each. See docs/reference/chapter.md."""

import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(8)


@pytest.fixture
def keep(request, tmp_path):
    """Saves an exercise's figure under the name of its test, in $BISHOP8_FIGURES if that is set."""

    def save(figure):
        folder = Path(os.environ.get("BISHOP8_FIGURES") or tmp_path)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{request.node.name.replace('test', 'exercise', 1)}.png"
        figure.save(path)
        assert path.read_bytes().startswith(b"\x89PNG")

    return save
