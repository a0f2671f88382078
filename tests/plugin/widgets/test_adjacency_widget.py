import numpy as np
import pytest

import napari_tas as nt
from napari_tas.plugin.widgets.adjacency import AdjacencyWidget
from support.adjacency import TEXTURE, shares


def test_the_widget_follows_its_sliders(viewer, dock, settle, qtbot):
    widget = dock(AdjacencyWidget)
    widget.run_button.click()
    assert "Choose an Image layer" in widget.message.text()
    viewer.add_image(TEXTURE[0])
    widget.run_button.click()
    settle(widget)
    for margin in (5, 10, 15):
        widget.form.controls["margin"].value = margin
    settle(widget)
    expected = nt.tas(TEXTURE[0], margin=15)
    np.testing.assert_allclose(shares(viewer.layers[1:]), expected)

    def bars_follow():
        bars = [bar.get_height() for panel in widget.plot.figure.axes for bar in panel.patches]
        assert bars == pytest.approx(expected)

    qtbot.waitUntil(bars_follow)
