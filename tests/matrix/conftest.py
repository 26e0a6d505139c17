import importlib
import shutil
import sys

import pytest

from tests.helpers import ROOT


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working directory that holds the plug-in `leaning`."""
    shutil.copy(ROOT / "tests/matrix/leaning.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("leaning")
    yield tmp_path
    del sys.modules["leaning"]
