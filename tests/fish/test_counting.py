import dask.array as da
import imageio.v3 as iio
import numpy as np
import pytest
from scipy import ndimage

import napari_tas as nt
from napari_tas.fish.counting import count_field, fish_channels
from napari_tas.fish.detection import channel
from napari_tas.fish.settings import FishSettings
from napari_tas.fish.tally import positions, regions_at
from napari_tas.io.image import RGB, FieldOfView
from napari_tas.simulate.fish import add_dot, fish_field
from support.dots import FWHM, discs, expose, light

LABELS, CENTRES, STAIN = discs()
LEFT, RIGHT, ABOVE, BELOW = (CENTRES + step for step in [(0, -15), (0, 15), (-15, 0), (15, 0)])
WIDTH = 1.4 * FWHM


def probe(*places, **options):
    return light(LABELS.shape, np.vstack([np.empty((0, 2)), *places]), **options)


def count(stain=STAIN, options=None, **probes):
    images = {name: expose(image, seed) for seed, (name, image) in enumerate(probes.items(), 1)}
    return nt.count_dots(expose(stain), images, nuclei=LABELS, **options or {})


def counts(result, name="red"):
    return result.nuclei[f"count_{name}"].tolist()


def reasons(result):
    return result.dots["reason"].value_counts().to_dict()


def test_a_simulated_field_is_counted_exactly_from_the_images_alone():
    field = fish_field(3, counts={"red": range(5), "green": range(5), "aqua": 0})
    result = count_field(field.field(), FishSettings())
    rows = result.nuclei.set_index("label").loc[regions_at(result.labels, positions(field.nuclei))]
    for name in field.probes:
        assert rows[f"count_{name}"].tolist() == field.nuclei[f"count_{name}"].tolist()
    assert (result.dots["label"] == regions_at(result.labels, positions(result.dots))).all()
    assert (result.dots["accepted"] == (result.dots["reason"] == "")).all()


def test_a_signal_on_the_rim_counts_in_our_outlines_but_not_in_given_ones():
    stain = expose(STAIN)
    labels = nt.segment_nuclei(stain)
    rims = [(y, x + np.argmin(labels[y, x:] > 0) + 1) for y, x in CENTRES.astype(int)]
    probes = {"red": expose(probe(LEFT, rims, CENTRES - 30), 1)}
    result = nt.count_dots(stain, probes)
    assert counts(result) == [2] * 6
    assert (result.dots["label"] == regions_at(result.labels, positions(result.dots))).all()
    assert counts(nt.count_dots(stain, probes, nuclei=labels)) == [1] * 6


def test_signals_that_go_on_into_the_cytoplasm_do_not_count_on_the_rim():
    stain = expose(STAIN)
    labels = nt.segment_nuclei(stain)
    centres = CENTRES.astype(int)
    rims = [(y, x + np.argmin(labels[y, x:] > 0) + 1) for y, x in centres]
    beyond = [(y + np.argmin(labels[y:, x] > 0) + 5, x) for y, x in centres]
    assert counts(nt.count_dots(stain, {"red": expose(probe(LEFT, rims, beyond), 1)})) == [1] * 6


def test_a_blank_field_gives_empty_tables():
    result = nt.count_dots(np.zeros((64, 64)), {"red": np.zeros((64, 64))})
    assert result.dots.empty
    assert result.nuclei.empty
    assert {"probe", "label", "accepted"} <= set(result.dots)
    assert {"label", "count_red", "excluded"} <= set(result.nuclei)


def test_unequal_dots_count_and_debris_outside_does_not():
    image = probe(LEFT, height=120) + probe(RIGHT, height=720, background=0)
    for place in (80, 80), (80, 160), (3, 80):
        add_dot(image, place, 2, 30000)
    result = count(red=image, green=probe() + 80 * (LABELS > 0))
    assert (counts(result), counts(result, "green")) == ([2] * 6, [0] * 6)
    assert reasons(result)["outside nuclei"] == 3


@pytest.mark.parametrize(("gap", "expected"), [(0, 1), (0.5, 1), (0.85, 1), (1.2, 2), (2, 2)])
def test_signals_at_most_one_diameter_apart_count_once(gap, expected):
    image = probe(CENTRES, CENTRES + np.array([0.6, 0.8]) * (1 + gap) * WIDTH)
    assert counts(count(red=image)) == [expected] * 6


def test_doublets_are_kept_in_the_table_and_can_be_switched_off():
    image = probe(CENTRES, CENTRES + np.array([0, 5]))
    assert reasons(count(red=image))["doublet"] == 6
    assert counts(count(red=image, options={"merge_doublets": False})) == [2] * 6


def test_signals_of_unlike_size_are_no_doublet():
    image = probe(CENTRES, sigma=2.6) + probe(CENTRES + np.array([0, 7]), sigma=1.1)
    assert counts(count(red=image)) == [2] * 6


def test_a_chain_of_signals_is_a_cluster_in_which_each_counts():
    result = count(red=probe(*(CENTRES + np.array([0, step]) for step in (-5.5, 0, 5.5)), ABOVE))
    assert counts(result) == [4] * 6
    assert result.nuclei["clustered_red"].tolist() == [3] * 6


@pytest.mark.parametrize(("copies", "spread"), [(10, 1.8), (12, 3), (40, 4)])
def test_a_cluster_is_flagged_and_its_signals_are_estimated(copies, spread):
    heap = np.random.default_rng(0).normal(CENTRES[0], spread, (copies, 2))
    result = count(red=probe(heap, LEFT[1:], RIGHT[1:]))
    assert counts(result)[0] == pytest.approx(copies, rel=0.3)
    assert counts(result)[1:] == [2] * 5
    assert set(result.dots.query("cluster")["label"]) == {1}


def test_clusters_in_every_nucleus_are_not_taken_for_single_signals():
    heaps = np.random.default_rng(0).normal(CENTRES.repeat(15, axis=0), 3.5)
    result = count(red=probe(heaps), green=probe(LEFT, RIGHT))
    assert min(counts(result)) >= 6
    assert counts(result, "green") == [2] * 6


@pytest.mark.parametrize(("copies", "spread"), [(15, 2), (30, 3), (80, 7)])
def test_single_signals_stay_the_measure_beside_many_bright_clusters(copies, spread):
    heaps = np.random.default_rng(0).normal(CENTRES.repeat(copies, axis=0), spread)
    result = count(red=probe(heaps, CENTRES + 18))
    assert counts(result) == pytest.approx([copies + 1] * 6, rel=0.2)


def test_a_probe_with_wide_bright_signals_has_no_clusters():
    result = count(red=probe(LEFT, RIGHT, sigma=2.7, height=3000), green=probe(ABOVE, BELOW))
    assert counts(result) == [2] * 6


def test_a_nucleus_full_of_saturated_signal_is_one_large_cluster():
    image = expose(probe(LEFT, RIGHT) + 2000 * (LABELS == 1)).clip(0, 1023)
    result = nt.count_dots(expose(STAIN), {"red": image}, nuclei=LABELS)
    assert counts(result)[0] > 100
    assert counts(result)[1:] == [2] * 5


def test_bright_or_blurred_single_signals_are_no_clusters():
    image = probe(LEFT, RIGHT)
    add_dot(image, ABOVE[0], 1.5, 3600)
    add_dot(image, ABOVE[1], 2.8, 400)
    assert counts(count(red=image)) == [3, 3, 2, 2, 2, 2]


@pytest.mark.parametrize("sigma", [1.4, 2.5])
def test_autofluorescence_is_rejected_and_fusions_are_not(sigma):
    specks = probe(ABOVE, sigma=sigma, height=900, background=0)
    red, green = probe(LEFT, RIGHT) + specks, probe(LEFT, BELOW) + 0.6 * specks
    result = count(STAIN + specks, red=red, green=green)
    assert (counts(result), counts(result, "green")) == ([2] * 6, [2] * 6)
    assert reasons(result)["autofluorescence"] == 12
    kept = count(STAIN + specks, {"reject_crosstalk": False}, red=red, green=green)
    assert counts(kept) == [3] * 6


def test_chromocentres_neither_hide_dots_nor_leak_as_dots():
    stain = STAIN + probe(LEFT, ABOVE, BELOW, sigma=3, height=900, background=0)
    result = count(
        stain, red=probe(LEFT, RIGHT, height=200) + 0.25 * ndimage.gaussian_filter(stain, 1)
    )
    assert counts(result) == [2] * 6


def test_light_that_leaks_from_another_probe_is_rejected():
    red = probe(LEFT, RIGHT, height=2000)
    result = count(red=red, green=probe(ABOVE, BELOW) + 0.06 * red)
    assert (counts(result), counts(result, "green")) == ([2] * 6, [2] * 6)
    assert reasons(result)["bleed-through"] == 12


def test_a_colour_jpeg_counts_a_dot_in_both_probes_only_if_it_is_a_fusion():
    field = fish_field(1, fusions=(0, 1))
    rgb = iio.imread(iio.imwrite("<bytes>", field.rgb(), extension=".jpg", quality=90))
    probes = {"red": rgb[..., 0], "green": rgb[..., 1]}
    table = nt.count_dots(rgb[..., 2], probes, nuclei=field.labels).nuclei
    assert ((table["count_red"] == 2) & (table["count_green"] == 2)).mean() >= 0.9


@pytest.mark.parametrize("flat_nuclei", [True, False])
def test_a_stack_counts_dots_above_one_another(flat_nuclei):
    shape, labels = (16, 80, 80), LABELS[:80, :80]
    places = [(5, 40, 40), (9.5, 40, 40), (8, 25, 30), (8, 25, 35)]
    images = {"red": expose(light(shape, places, (1, 1.4, 1.4)), 1)}
    stain = expose(np.broadcast_to(STAIN[:80, :80], shape))
    given = {"nuclei": labels if flat_nuclei else np.broadcast_to(labels, shape)}
    result = nt.count_dots(stain, images, pixel_size=(0.1, 0.1, 0.1), **given)
    assert counts(result) == [3]
    assert {"z", "z_um"} <= set(result.dots)
    assert counts(nt.count_dots(stain, images, project_z=True, **given)) == [2]


def test_tiles_give_the_counts_of_the_whole_image(monkeypatch):
    labels, centres, stain = discs(5, 6, 73)
    heaps = np.random.default_rng(0).normal(centres[3::7].repeat(20, axis=0), 3)
    image = expose(light(labels.shape, np.vstack([centres - 15, centres + 15, heaps])), 1)
    whole = nt.count_dots(expose(stain), {"red": image}, nuclei=labels)
    monkeypatch.setattr(channel, "TILE", 256)
    lazy = [da.from_array(array, 200) for array in (expose(stain), image, labels)]
    assert counts(nt.count_dots(lazy[0], {"red": lazy[1]}, nuclei=lazy[2])) == counts(whole)
    assert sum(count > 10 for count in counts(whole)) == 4


class RightOfCentre:
    """A model that likes what lies in the right half of a nucleus."""

    def check(self, probes, spacing=None):
        pass

    def dot_probabilities(self, dots, probes, nuclear):
        near = np.abs(dots["y"].to_numpy() % 80 - 40) < 2
        return np.where(near & (np.abs(dots["x"].to_numpy() % 80 - 55) < 2), 0.9, 0.1)


def test_a_model_rejects_bright_dots_and_rescues_faint_ones():
    image = probe(LEFT, ABOVE, height=3000) + probe(RIGHT, height=85, background=0)
    assert counts(count(red=image)) == [2] * 6
    result = count(red=image, options={"model": RightOfCentre()})
    assert counts(result) == [1] * 6
    assert set(result.dots.query("reason == 'classifier'")["probability"]) == {0.1}


def test_the_papers_method_and_features():
    options = {"dot_method": "paper", "paper_features": True}
    result = count(red=probe(LEFT, height=20000) + probe(RIGHT, height=10000), options=options)
    assert counts(result) == [1] * 6
    for table in result.dots, result.nuclei:
        assert table.filter(like="paper_").notna().sum(axis=1).tolist() == [8] * 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"probes": {}}, "by name"),
        ({"probes": [STAIN]}, "by name"),
        ({"probes": {"red": STAIN[1:]}}, "same grid"),
        ({"model": "dots.tasmodel"}, "not a dot classifier"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(nt.InputError, match=message):
        nt.count_dots(STAIN, **{"probes": {"red": STAIN}} | arguments)


def channels(names, **options):
    return fish_channels(FieldOfView(np.zeros((len(names), 4, 4)), names), FishSettings(**options))


def test_default_and_chosen_channels():
    assert channels(RGB) == (2, {"red": 0, "green": 1})
    assert channels(("FITC", "DAPI", "Brightfield", "Cy3")) == (1, {"FITC": 0, "Cy3": 3})
    assert channels(("0", "1", "2"), nuclear="0", probe={"HER2": "2"}) == (0, {"HER2": 2})


@pytest.mark.parametrize(
    ("names", "message"),
    [(("0", "1"), "--nuclear"), (("DAPI",), "one channel"), (("DAPI", "a", "a"), "--probe")],
)
def test_unclear_channels_are_refused(names, message):
    with pytest.raises(nt.InputError, match=message):
        channels(names)
