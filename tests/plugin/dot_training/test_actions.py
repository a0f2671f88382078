import numpy as np
import pytest
from napari.components import ViewerModel

import napari_tas as nt
from napari_tas import plugin
from napari_tas.fish.learning.labels import DotLabels
from napari_tas.plugin.dot_training.marking import Marking
from support.dot_marks import add_field, marked_field, true_verdicts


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
