import subprocess
import sys

import pytest

import napari_tas
import napari_tas.plugin


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    return set(output.decode().split())


def test_measuring_loads_no_gui_and_no_learning_library():
    code = "import napari_tas as nt, numpy as np; nt.tas(np.eye(9, dtype='u1')); nt.measure"
    assert not loaded_by(code) & {"napari", "qtpy", "sklearn", "matplotlib"}


def test_help_loads_no_numerical_library():
    assert not loaded_by("from napari_tas.cli.app import build_app; build_app()") & {"numpy"}


@pytest.mark.parametrize("package", [napari_tas, napari_tas.plugin])
def test_every_public_name_exists(package):
    assert all(getattr(package, name) is not None for name in package.__all__)
