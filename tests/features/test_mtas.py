import dask.array as da
import imageio.v3 as iio
import numpy as np
import pytest
from scipy import ndimage

from napari_tas.features import mtas, mtas_statistics, tiling
from napari_tas.features.measure import measure
from napari_tas.features.mtas_maps import ZONES, build_pyramid
from napari_tas.learning.classifier import TunedClassifier
from napari_tas.simulate.localisation import DEFAULT_CLASSES, localisation_field

CELL = localisation_field("mitochondria", shape=(90, 101))


def table(image, labels=None, **options):
    return measure(image, labels, features=["mtas"], **options)


def values(image, labels=None, **options):
    return table(image, labels, **options).filter(like="mtas_").to_numpy()


def plain_blur(image, times):
    for _ in range(times):
        image = ndimage.convolve(image, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest")
    return image


def plain_responses(smooth, sharp):
    def stencil(weights):
        return ndimage.correlate(smooth, np.array(weights, float), mode="nearest")

    dx, dy = stencil([[-1, 0, 1]]), stencil([[-1], [0], [1]])
    xx, yy = stencil([[1, -2, 1]]), stencil([[1], [-2], [1]])
    xy = stencil(np.outer([-1, 0, 1], [-1, 0, 1]) / 4)
    hessian = np.moveaxis([[xx, xy], [xy, yy]], (0, 1), (2, 3))
    least, most = np.moveaxis(np.linalg.eigvalsh(-hessian), 2, 0)
    along = np.stack([-dy, dx], axis=-1)
    return {
        "intensity": smooth,
        "detail": sharp - smooth,
        "slope": np.hypot(dx, dy),
        "ridge": most - least,
        "spot": 2 * least,
        "roundness": (most + least) / (abs(most + least) + most - least + 1e-3),
        "bend": -np.einsum("...i,...ij,...j", along, hessian, along) / (dx**2 + dy**2 + 1e-6),
    }


def plain_scale(maps, zones, step):
    """Every value of one scale by name, including some that mtas does not keep."""
    found, inside = {}, zones["foreground"]
    y, x = np.indices(inside.shape)
    for name, response in maps.items():
        rising = np.sort(response[inside & ((x - y) % step == 0)])
        at = {p: rising[len(rising) * p // 100] for p in (3, 10, 30, 50, 70, 90, 97)}
        for p, threshold in at.items():
            white = (response >= threshold + 1e-4 + 0.015 * (at[90] - at[10])) != (p < 50)
            around = ndimage.convolve(white * 1, np.ones((3, 3), int), mode="constant") - 1
            counts = np.bincount(around[white & inside], minlength=9) + 0.1
            shares = counts / counts.sum()
            found |= {f"{name}_p{p}_{count}": shares[count] ** 0.5 for count in range(9)}
            found[f"{name}_p{p}_edge"] = np.log(8 - shares @ np.arange(9))
            found[f"{name}_p{p}_threshold"] = np.arcsinh(100 * threshold)
        overall = response.std() + 1e-3
        for zone, mask in zones.items():
            own, spread = response[mask], response[mask].std() + 1e-3
            found[f"{zone}_{name}_mean"] = own.mean() / np.hypot(response.mean(), overall)
            found[f"{zone}_{name}_spread"] = np.log(spread / (1 if mask is inside else overall))
            for other, second in maps.items():
                product = np.cov(own, second[mask], bias=True)[0, 1]
                found[f"{zone}_{name}_{other}_correlation"] = (
                    product / spread / (second[mask].std() + 1e-3)
                )
    return found


def plain_ties(image, zones):
    found = {}
    for gap in (1, 2):
        padded = np.pad(image, (0, gap), constant_values=np.nan)
        ties = 1 * (image == padded[gap:, :-gap]) + (image == padded[:-gap, gap:])
        for zone, mask in zones.items():
            found[f"mtas_gap{gap}_{zone}_ties"] = np.log(ties[mask].mean() + 3e-3)
    return found


@pytest.mark.parametrize("strip", [20_000, 2_000])
def test_equals_a_plain_reference(strip, monkeypatch):
    monkeypatch.setattr(mtas_statistics, "_STRIP_PIXELS", strip)
    kept = CELL.protein.size // 1000
    low, high = np.sort(CELL.protein, axis=None)[[kept, -kept - 1]].astype(float)
    image = np.clip((CELL.protein - low) / (high - low), 0, 2)
    pyramid = build_pyramid(image.astype("f4"), np.ones(image.shape, bool), all_foreground=False)
    expected, smooth = {}, (image - pyramid.background) / pyramid.unit
    for scale, step, times in [(1, 1, 1), (2, 1, 3), (4, 2, 3), (8, 2, 3)]:
        sharp = smooth[::step, ::step]
        smooth, bits = plain_blur(sharp, times), pyramid.scales[int(np.log2(scale))].zones
        zones = {zone: bits >> bit & 1 > 0 for bit, zone in enumerate(ZONES)}
        diagonals = int((pyramid.area * smooth.size / image.size) ** 0.5 / 24) + 1
        found = plain_scale(plain_responses(smooth, sharp), zones, diagonals)
        expected |= {f"mtas_s{scale}_{name}": value for name, value in found.items()}
        if scale == 1:
            expected |= plain_ties(image, zones)
    row = table(CELL.protein).filter(like="mtas_").iloc[0]
    np.testing.assert_allclose(row, [expected[name] for name in row.index], atol=2e-3)


def test_zones_of_a_disc():
    radius = np.hypot(*(np.indices((80, 80)) - 39.5))
    image = np.where(radius < 20, 1 - radius / 100, 0).astype("f4")
    pyramid = build_pyramid(image, np.ones(image.shape, bool), all_foreground=False)
    zones = {zone: pyramid.scales[0].zones >> bit & 1 > 0 for bit, zone in enumerate(ZONES)}
    reach = {zone: np.sqrt(mask.sum() / np.pi) for zone, mask in zones.items()}
    assert reach["foreground"] == pytest.approx(20.5, abs=1)
    assert reach["core"] == pytest.approx(reach["foreground"] / 2**0.5, abs=0.5)
    assert max(radius[zones["core"]].max(), radius[zones["bright"]].max()) < 16
    np.testing.assert_array_equal(zones["background"], ~zones["foreground"])
    np.testing.assert_array_equal(zones["rim"], (radius >= 26) & (radius < 38))
    assert pyramid.unit == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("labels", [None, CELL.cells], ids=["field", "regions"])
@pytest.mark.parametrize("dimming", [1, 24], ids=["bright", "few grey levels"])
def test_gain_offset_and_number_type_change_nothing(labels, dimming):
    image = CELL.protein // dimming * (CELL.cells > 0)
    expected = values(image, labels)
    for copy in (image * np.uint16(16) + 32768, image / np.float32(255), image * 1e-9 - 5e-8):
        np.testing.assert_allclose(values(copy, labels), expected, atol=1e-3)


def test_a_few_nan_or_hot_pixels_change_little():
    expected = values(CELL.protein)
    other_cell = values(localisation_field("mitochondria", seed=1, shape=(90, 101)).protein)
    for fault in (np.nan, np.inf, 65535):
        image = CELL.protein.astype(np.float32)
        image[[3, 44], [5, 70]] = fault
        change = np.abs(values(image) - expected).mean()
        assert change < np.abs(other_cell - expected).mean() / (3 if fault == 65535 else 20)


@pytest.mark.parametrize("shape", [(64, 64), (200, 301), (3, 48, 48)])
def test_blank_and_noise_get_a_reason_and_no_values(shape):
    rng = np.random.default_rng(0)
    for image, word in [
        (np.full(shape, 7, np.uint8), "blank"),
        (np.full(shape, np.nan, np.float32), "blank"),
        (rng.poisson(2, shape).astype(np.uint8), "noise"),
        (rng.integers(0, 256, shape, np.uint8), "noise"),
        (rng.normal(100, 5, shape) + rng.normal(0, 1.5, (shape[-2], 1)), "noise"),
        (rng.normal(100, 5, shape) + np.arange(shape[-1]) / 25, "noise"),
    ]:
        for labels in (None, np.ones(shape, int)):
            found = table(image, labels, axes="ZYX"[-len(shape) :])
            assert word in found["reason"][0]
            assert found.filter(like="mtas_").isna().all(axis=None)


def test_a_cell_fainter_than_the_noise_is_measured():
    disc = np.hypot(*(np.indices((64, 64)) - 32)) < 18
    for seed in range(10):
        image = np.random.default_rng(seed).normal(20 + 2 * disc, 3).astype(np.uint8)
        assert np.isfinite(values(image)).all()


@pytest.mark.parametrize("form", ["plain", "masked", "jpeg"])
def test_a_tight_crop_of_three_grey_levels_is_measured_in_its_one_lit_colour(form):
    rng = np.random.default_rng(0)
    for shape in rng.integers(30, 110, (20, 2)):
        y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
        inside = np.hypot(y, x) < 1
        image = np.zeros((*shape, 3), np.uint8)
        image[..., 1] = rng.normal(5 + 3 * inside).round() * (inside | (form != "masked"))
        if form == "jpeg":
            image = iio.imread(iio.imwrite("<bytes>", image, extension=".jpg"))
        assert np.isfinite(table(image, channel_axis=-1).filter(like="mtas_green_")).all(axis=None)


def test_an_empty_channel_leaves_the_other_alone():
    found = values(np.stack([CELL.protein, 0 * CELL.protein]), channel_axis=0).reshape(2, -1)
    np.testing.assert_array_equal(found[0], values(CELL.protein)[0])
    assert np.isnan(found[1]).all()


@pytest.mark.parametrize("shape", [(1, 2), (1, 70), (70, 1), (2, 2), (5, 9), (9, 64), (65, 63)])
def test_any_shape_gives_finite_values(shape):
    ramp = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    assert np.isfinite(values(ramp)).all()
    assert np.isfinite(values(ramp, np.ones(shape, int))).all()


def test_what_surrounds_a_region_does_not_count():
    alone = CELL.protein * (CELL.cells > 0)
    image = np.pad(np.where(CELL.cells, alone, 255), ((7, 0), (13, 2)))
    labels = np.pad(CELL.cells, ((7, 0), (13, 2))) * np.int64(4_000_000_000)
    labels[0, 0] = 5
    found = table(image, labels)
    assert found["label"].tolist() == [5, 4_000_000_000]
    assert found["reason"].tolist() == ["the region is no brighter than the background", ""]
    np.testing.assert_array_equal(found.filter(like="mtas_")[1:], values(alone, CELL.cells))


def test_planes_of_a_volume_weigh_by_their_light():
    first = CELL.protein.astype(np.float32)
    second = first[::-1, ::-1] ** 2 / 255
    both = [values(np.stack([gain * first, second, 0 * first]), axes="ZYX") for gain in (1, 3)]
    # The odds of the first plane against the second triple with its gain.
    odds = [abs(mix - values(second)).sum() / abs(mix - values(first)).sum() for mix in both]
    assert odds[1] == pytest.approx(3 * odds[0], rel=1e-3)
    regions = values(np.stack([first] * 2), np.stack([CELL.cells] * 2), axes="ZYX")
    np.testing.assert_allclose(regions, values(first, CELL.cells))


def test_a_lazy_slide_equals_the_same_in_memory(monkeypatch):
    monkeypatch.setattr(mtas, "PIECE", 101)
    noise = np.random.default_rng(0).poisson(8, CELL.protein.shape).astype(np.uint8)
    slide = np.block([[CELL.protein, noise], [CELL.protein, CELL.protein]])
    labels = np.kron([[1, 0], [2, 3]], CELL.cells)
    field, regions = values(slide), values(slide, labels)
    np.testing.assert_allclose(field, values(CELL.protein))
    monkeypatch.setattr(tiling, "TILE_PIXELS", 12_000)
    np.testing.assert_array_equal(values(da.from_array(slide, 64)), field)
    np.testing.assert_array_equal(values(da.from_array(slide, 64), labels), regions)


def test_tells_simulated_organelles_apart_cell_by_cell():
    fields = [localisation_field(DEFAULT_CLASSES, seed, (352, 440)) for seed in (0, 1)]
    training, test = [(values(f.protein, f.cells), list(f.classes.values())) for f in fields]
    assert TunedClassifier().fit(*training).score(*test) == 1
