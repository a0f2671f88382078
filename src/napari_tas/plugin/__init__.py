"""What the widgets do, as plain functions from layers to layers.

They work on a ``napari.Viewer`` and on a headless ``ViewerModel``. The names are listed in
``__init__.pyi`` and load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
