"""The versions that are recorded beside results."""

from importlib.metadata import version

__version__ = version("napari-tas")

_RECORDED = ("napari-tas", "numpy", "numba", "scipy", "scikit-image", "scikit-learn")


def versions() -> dict[str, str]:
    """Versions of this package and of the libraries that its numbers depend on."""
    return {name: version(name) for name in _RECORDED}
