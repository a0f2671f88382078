import numpy as np
import pytest
from napari.components import ViewerModel
from scipy.spatial import KDTree

import napari_tas as nt
from napari_tas import plugin
from napari_tas.fish.learning.labels import DotLabels
from napari_tas.plugin.dot_training_state import Marking
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.widgets.dot_training.widget import TrainDotsWidget
from support.dot_marks import marked_field


def add_field(viewer, seed, **placement):
    image, _ = marked_field(seed)
    return [
        viewer.add_image(data, metadata={"channel": name, "path": f"field{seed}.tif"}, **placement)
        for name, data in {"DAPI": image.nuclear, **image.probes}.items()
    ]


def true_verdicts(points, seed):
    real = marked_field(seed)[1].query("real")
    return np.where(KDTree(real[["y", "x"]]).query(points.data)[0] < 1.5, "real", "artefact")


def test_a_script_gets_the_model_of_python_on_layers_that_lie_on_the_image():
    viewer, expected = ViewerModel(), DotLabels()
    for seed in range(3):
        layers = add_field(viewer, seed, scale=(2, 2), translate=(5, 9))
        points = plugin.dot_candidates(viewer, layers)
        verdicts = true_verdicts(points, seed)
        plugin.mark_dots(viewer, verdicts, range(len(verdicts)))
        expected.mark(marked_field(seed)[0], points.features, verdicts)
    model = plugin.train_dot_classifier(viewer)
    assert model.validation == nt.train_dots(expected).validation
    assert ((points.features["probability"] >= 0.5) == (verdicts == "real")).mean() > 0.85
    assert points.data_to_world((3, 4)) == layers[0].data_to_world((3, 4))
    assert [layer for layer in viewer.layers if layer.visible] == [*layers, points]


def test_marks_survive_a_new_count_and_deleted_points_and_layers():
    viewer = ViewerModel()
    layers = add_field(viewer, 0)
    points = plugin.dot_candidates(viewer, layers)
    row = int(points.features["paper_mean_intensity"].idxmax())
    place = points.data[row]
    points.selected_data = {row}
    plugin.mark_dots(viewer, "real")
    plugin.mark_dots(viewer, "artefact")
    plugin.undo_dot_marks(viewer)
    points.remove_selected()
    assert np.array_equal(points.data[row], place)
    viewer.layers.remove(points)
    counted = plugin.count_fish_dots(viewer, layers, dot_sensitivity=0.5).field
    again = plugin.dot_candidates(viewer, layers)
    assert again.features["accepted"].sum() == counted.dots["accepted"].sum()
    assert again.data[again.features["verdict"] == "real"] == pytest.approx(place[None], abs=1)


def test_in_a_stack_a_click_reaches_only_dots_of_the_plane_in_view():
    viewer, (image, _) = ViewerModel(), marked_field(0)
    focus = np.exp(-((np.arange(7) - 3.0) ** 2) / 3)[:, None, None]
    rng = np.random.default_rng(0)
    layers = [
        viewer.add_image(rng.poisson(60 + focus * data), name=name, axis_labels=tuple("zyx"))
        for name, data in {"DAPI": image.nuclear, **image.probes}.items()
    ]
    points = plugin.dot_candidates(viewer, layers)
    row = int(points.features["paper_mean_intensity"].idxmax())
    _, y, x = points.data[row]
    marking = Marking.of(viewer)
    assert (marking.nearest((3, y, x)), marking.nearest((0, y, x))) == (row, None)
    assert marking.candidates.picture(row)[13, 13].max() > 200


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
