import dask.array as da
import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManager

import napari_tas as nt
from napari_tas.plugin import (
    count_fish_dots,
    count_in_layers,
    fish_review,
    open_fish_review,
    region_table,
    save_layers,
)
from napari_tas.plugin.fish.channels import channels_of, likely_nuclear
from napari_tas.plugin.fish.images import field_layers
from support.counts import simulated, three_nuclei

FIELD = simulated()
CENTRE = FIELD.nuclei.loc[0, ["y", "x"]].to_numpy(float)


def red(shown):
    return region_table(shown.nuclei)["count_red"].tolist()


@pytest.fixture
def counted():
    viewer = ViewerModel()
    image = viewer.add_image(FIELD.rgb(), rgb=True, scale=(0.5, 0.5), translate=(7, -3))
    return viewer, image, count_fish_dots(viewer, image)


@pytest.fixture
def borrowed():
    viewer, field = ViewerModel(), three_nuclei(ids=(1, 2, 4_000_000))
    labels = viewer.add_labels(field.labels, scale=(2, 2), translate=(100, 0))
    places = field.dots.loc[field.dots["probe"] == "red", ["y", "x"]].to_numpy() * 2 + (100, 0)
    points = viewer.add_points(places, name="red", features={"mine": range(7)})
    return viewer, labels, points, count_in_layers(viewer, labels, [points])


def test_layers_lie_on_the_source_and_agree_with_the_array_function(counted):
    _, image, shown = counted
    rgb = FIELD.rgb()
    expected = nt.count_dots(rgb[..., 2], {"red": rgb[..., 0], "green": rgb[..., 1]})
    assert red(shown) == expected.nuclei["count_red"].tolist() == [4] * 6
    for layer in shown.layers:
        assert layer.data_to_world((5, 9)) == pytest.approx(image.data_to_world((5, 9)))
    assert list(shown.counts.text.values) == ["4R2G"] * 6


def test_lazy_multiscale_channels_are_counted_at_full_resolution():
    viewer = ViewerModel()
    layers = [
        viewer.add_image([da.from_array(data, 128), data[::2, ::2]], name=name)
        for name, data in {"DAPI": FIELD.nuclear, **FIELD.probes}.items()
    ]
    assert red(count_fish_dots(viewer, layers)) == [4] * 6


def test_each_time_point_is_a_field_of_its_own():
    viewer = ViewerModel()
    frames = np.stack([FIELD.rgb(), FIELD.rgb()[..., [1, 0, 2]]])
    image = viewer.add_image(frames, rgb=True, axis_labels=("t", "y", "x"))
    for time, expected in enumerate((4, 2)):
        viewer.dims.set_point(0, time)
        assert red(count_fish_dots(viewer, image)) == [expected] * 6
    assert fish_review(viewer).table()["time"].tolist() == [0] * 6 + [1] * 6


def test_corrections_survive_a_second_run_and_deleted_layers(counted):
    viewer, image, shown = counted
    label = shown.nuclei.data[tuple(CENTRE.astype(int))]
    shown.dots["red"].add(CENTRE)
    assert shown.dots["red"].features["label"].iloc[-1] == label
    corrected, layers = red(shown), list(viewer.layers)
    assert sum(corrected) == 25
    assert red(count_fish_dots(viewer, image)) == corrected
    assert list(viewer.layers) == layers
    viewer.layers.clear()
    assert red(count_fish_dots(viewer, viewer.add_image(FIELD.rgb(), rgb=True))) == corrected
    assert len(fish_review(viewer).fields) == 1


def test_a_run_that_would_lose_a_correction_is_refused(counted):
    viewer, image, shown = counted
    shown.dots["red"].add(CENTRE)
    with pytest.raises(nt.InputError, match="1 of your corrections"):
        count_fish_dots(viewer, image, probe={"green": "green"})
    assert sum(red(shown)) == 25


def test_rejected_dots_stay_visible_with_their_probability(counted):
    class AgainstRed:
        def check(self, probes, spacing):
            pass

        def dot_probabilities(self, dots, probes, nuclear):
            return np.where((dots["probe"] == "green") & (dots["reason"] == ""), 0.9, 0.25)

    viewer, image, _ = counted
    shown = count_fish_dots(viewer, image, model=AgainstRed())
    assert red(shown) == [0] * 6
    assert shown.rejected.visible
    assert len(shown.rejected.data) >= 24
    assert set(shown.rejected.text.values) == {"0.25"}


def test_a_review_resumes_with_or_without_its_image(counted, tmp_path):
    viewer, _, shown = counted
    shown.dots["red"].remove([0])
    corrected = red(shown)
    fish_review(viewer).save(tmp_path / "review.json")
    for other in (viewer, ViewerModel()):
        (resumed,) = open_fish_review(other, tmp_path / "review.json")
        assert red(resumed) == corrected
        assert bool(resumed.field.images) == (other is viewer)
    assert red(count_fish_dots(other, other.add_image(FIELD.rgb(), rgb=True))) == corrected


def test_own_points_are_followed_on_another_grid(borrowed):
    _, _, points, shown = borrowed
    assert red(shown) == [2, 3, 1]
    points.add((130, 150))
    assert red(shown) == [2, 3, 2]
    points.remove([0])
    assert red(shown) == [1, 3, 2]
    points.data = np.vstack([(130, 90), points.data[1:]])
    assert red(shown) == [0, 4, 2]
    assert list(shown.counts.text.values) == ["0R", "4R", "2R"]
    assert points.features["mine"].tolist()[:3] == [1, 2, 3]
    assert points.features["nucleus"].tolist()[-2:] == [0, 4_000_000]


def test_the_columns_of_own_labels_are_kept():
    viewer, mine = ViewerModel(), {"area": [0, 5, 6, 7], "excluded": list("-abc")}
    labels = viewer.add_labels(three_nuclei().labels, features=mine)
    for name in ("first", "second"):
        count_in_layers(viewer, labels, {name: viewer.add_points([(10, 10)])})
    table = region_table(labels)
    assert (table["area"].tolist(), table["own_excluded"].tolist()) == ([5, 6, 7], list("abc"))
    assert table.filter(like="count_").to_dict("list") == {"count_second": [1, 0, 0]}


def test_painting_and_undo_are_followed(borrowed):
    _, labels, _, shown = borrowed
    labels.paint((45, 45), 3)
    assert red(shown) == [2, 3, 1, 1]
    labels.undo()
    assert red(shown) == [2, 3, 1]


def test_decisions_stay_with_their_nuclei_when_labels_are_replaced(borrowed):
    _, labels, _, shown = borrowed
    shown.decide(1, counts={"red": 9})
    labels.data = three_nuclei(ids=(2, 1, 3)).labels
    assert red(shown) == [3, 9, 1]


def test_empty_layers_and_flat_labels_under_a_stack():
    viewer = ViewerModel()
    labels, points = viewer.add_labels(np.zeros((20, 20), int)), viewer.add_points(ndim=3)
    shown = count_in_layers(viewer, labels, {"red": points})
    assert fish_review(viewer).score().verdict == "insufficient"
    points.add([(0, 10, 10), (5, 10, 10)])
    labels.paint((10, 10), 1)
    assert red(shown) == [2]


def test_missing_layers_get_a_plain_message():
    viewer = ViewerModel()
    with pytest.raises(nt.InputError, match="Choose an Image layer"):
        count_fish_dots(viewer, None)
    with pytest.raises(nt.InputError, match="Choose a Labels layer"):
        count_in_layers(viewer, None, [])


@pytest.mark.parametrize(
    "fields",
    [
        [["f1_Cy3", "f1_DAPI"], ["f2_Cy3", "f2_DAPI"]],
        [["a_R", "a_G", "a_B"], ["b_R", "b_G", "b_B"]],
        [["a_w1", "a_w2"], ["b_w1", "b_w2"]],
        [["onedapi", "oneprobe"], ["twodapi", "twoprobe"]],
    ],
)
def test_channel_layers_are_grouped_into_fields(fields):
    viewer = ViewerModel()
    for name in (*fields[0], *fields[1]):
        viewer.add_image(np.zeros((8, 8)), name=name)
    viewer.add_image(np.zeros((8, 8, 3)), name="f3", rgb=True)
    names = [[layer.name for layer in group] for group in field_layers(viewer)]
    assert names == [*fields, ["f3"]]


def test_channel_files_get_the_names_that_the_command_gives_them():
    viewer = ViewerModel()
    layers = [
        viewer.add_image(FIELD.rgb()[..., index], name=f"cell 1_{end}", metadata={"channel": "0"})
        for index, end in enumerate("RGB")
    ]
    assert red(count_fish_dots(viewer, layers)) == [4] * 6
    assert red(count_fish_dots(viewer, layers, probe={"red": "cell 1_G"})) == [2] * 6


@pytest.mark.parametrize("turn", range(3))
def test_a_nameless_nuclear_stain_is_suggested_by_its_look(turn):
    stack = np.roll([FIELD.nuclear, *FIELD.probes.values()], turn, axis=0)
    layer = ViewerModel().add_image(stack)
    assert likely_nuclear(channels_of([layer], "C"), "C") == turn


def test_a_review_opens_nothing_but_images(counted, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    review = fish_review(counted[0])
    review.fields[0].notes["origin"]["layers"][0] |= {"path": str(script), "reader": "napari"}
    review.save(tmp_path / "review.json")
    (resumed,) = open_fish_review(ViewerModel(), tmp_path / "review.json")
    assert red(resumed) == [4] * 6
    assert not (tmp_path / "ran").exists()


def test_own_labels_painted_and_counted_again_can_be_resumed(borrowed, tmp_path):
    viewer, labels, points, _ = borrowed
    labels.paint((45, 45), 3)
    count_in_layers(viewer, labels, [points])
    fish_review(viewer).save(tmp_path / "review.json")
    assert nt.Review.load(tmp_path / "review.json").score() == fish_review(viewer).score()


def test_fields_saved_in_one_file_of_layers_stay_apart(tmp_path):
    viewer, reopened = ViewerModel(), ViewerModel()
    for path in ("anna/1.nd2", "ben/1.nd2"):
        for name, data in {"DAPI": FIELD.nuclear, **FIELD.probes}.items():
            viewer.add_image(data, name=name, metadata={"path": path, "channel": name})
    PluginManager.instance().discover()
    reopened.open(save_layers(tmp_path / "all.taslayers", viewer.layers), plugin="napari-tas")
    for layers in field_layers(reopened):
        count_fish_dots(reopened, layers)
    assert list(fish_review(reopened).samples()) == ["anna", "ben"]


def test_pictures_are_not_pooled_for_being_saved_in_one_file(tmp_path):
    viewer, reopened = ViewerModel(), ViewerModel()
    layers = [viewer.add_image(simulated(n).rgb(), rgb=True, name=f"case {n}") for n in (0, 1)]
    PluginManager.instance().discover()
    for layer in reopened.open(save_layers(tmp_path / "a.taslayers", layers), plugin="napari-tas"):
        count_fish_dots(reopened, layer)
    assert list(fish_review(reopened).samples()) == ["case 0", "case 1"]


def test_labels_of_another_size_are_counted_again_before_saving(borrowed, tmp_path):
    viewer, labels, points, _ = borrowed
    labels.data = labels.data[:, :60].copy()
    with pytest.raises(nt.InputError, match="Count them again"):
        fish_review(viewer).save(tmp_path / "review.json")
    count_in_layers(viewer, labels, [points])
    fish_review(viewer).save(tmp_path / "review.json")
    assert nt.Review.load(tmp_path / "review.json").score().nuclei == 2
