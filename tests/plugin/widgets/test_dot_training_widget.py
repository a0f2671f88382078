from types import SimpleNamespace

import numpy as np
import pytest

import napari_tas as nt
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.widgets.dot_training.widget import TrainDotsWidget
from support.dot_marks import add_field, true_verdicts


def test_the_widget_from_first_click_to_saved_model(viewer, dock, settle, qtbot, tmp_path):
    widget = dock(TrainDotsWidget)
    marking, gallery = widget.marking, widget.marker.gallery
    widget.find_button.click()
    assert "Choose an Image layer" in settle(widget)
    widget.marker.buttons["Real"].click()
    assert "press Find candidates" in settle(widget)

    add_field(viewer, 0)
    widget.find_button.click()
    settle(widget)
    first = marking.selected
    qtbot.keyClicks(gallery, "raz")
    assert (marking.verdicts[first].tolist(), len(marking.labels)) == (["real"], 1)
    assert gallery.current == 1
    assert viewer.scene.camera.center[-2:] == pytest.approx(marking.layer.data[marking.selected[0]])
    widget.train_button.click()
    assert "Mark at least 5" in settle(widget)

    widget.tabs.setCurrentWidget(widget.plots)
    settle(widget)
    widget.plots.select_within([(600, -1), (9999, -1), (9999, 999), (600, 999)])
    bright = marking.layer.features["paper_mean_intensity"] > 600
    assert marking.layer.selected_data == set(np.flatnonzero(bright))
    widget.tabs.setCurrentIndex(0)

    verdicts = true_verdicts(marking.layer, 0)
    marking.mark(range(len(verdicts)), verdicts)
    widget.comparison.rank_button.click()
    settle(widget)
    assert widget.comparison.table.model().rowCount() == 56
    widget.train_button.click()
    settle(widget)
    doubt = (marking.layer.features["probability"] - 0.5).abs()
    assert marking.selected == [doubt.idxmin()]
    assert "correct" in widget.accuracy.text()

    widget.confirm = lambda question: False
    widget.clear_marks()
    assert len(marking.labels) == len(verdicts)
    widget.ask_save = lambda title, name, pattern: tmp_path / name
    widget.save_marks()
    widget.save_model()
    assert nt.load_model(Session.of(viewer).model).validation == marking.model.validation
    widget.clear_marks()
    assert set(marking.layer.features["verdict"]) == {""}
    widget.ask_open = lambda *_: tmp_path / "marks.tasdots"
    widget.open_marks()
    settle(widget)
    assert marking.layer.features["verdict"].tolist() == verdicts.tolist()
    assert dock(TrainDotsWidget).marking is marking


@pytest.mark.parametrize(
    ("button", "drag", "verdict"), [(1, 0, "real"), (2, 3, "artefact"), (1, 20, "")]
)
def test_a_click_marks_a_dot_and_a_drag_does_not(viewer, dock, settle, button, drag, verdict):
    add_field(viewer, 0)
    widget = dock(TrainDotsWidget)
    widget.find_button.click()
    settle(widget)
    layer = widget.marking.layer
    event = SimpleNamespace(
        pos=np.zeros(2), button=button, position=layer.data[5], dims_displayed=(0, 1)
    )
    steps = layer.mouse_drag_callbacks[-1](layer, event)
    for event.type in ("mouse_press", "mouse_move", "mouse_release"):
        next(steps, None)
        event.pos = np.full(2, drag)
    assert widget.marking.verdicts[5] == verdict
