import subprocess
import sys

SYMBOL = """
from napari_tas.core.jit import kernel
one = kernel()(lambda: 1)
one()
print(one.overloads[()].fndesc.mangled_name)
"""


def test_kernels_compiled_in_two_processes_never_share_a_symbol():
    first, second = (subprocess.check_output([sys.executable, "-c", SYMBOL]) for _ in range(2))
    assert first != second
