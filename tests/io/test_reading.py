import json
import struct
import subprocess
import sys

import dask.array as da
import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image as Picture

from napari_tas import InputError, read_image
from napari_tas.io.formats import common, registry
from napari_tas.io.reading import read_fields, read_labels
from napari_tas.io.writing import write_labels
from support.folders import cut, pixels, texture
from support.vendor_files import write_czi, write_lif, write_zarr, write_zarr_plate, zarr_group

same = np.testing.assert_array_equal


@pytest.fixture(params=["in memory", "lazy"])
def array_type(request, monkeypatch):
    if request.param == "lazy":
        monkeypatch.setattr(common, "LAZY_BYTES", 0)
    return da.Array if request.param == "lazy" else np.ndarray


def tiff(tmp_path, data, name="image.tif", **options):
    tifffile.imwrite(tmp_path / name, data, **options)
    return tmp_path / name


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"bigtiff": True, "tile": (16, 16), "compression": "zstd"},
        {"compression": "lzw", "rowsperstrip": 5},
        {"compression": "packbits"},
    ],
)
def test_tiff_pixels(tmp_path, array_type, options):
    data = pixels(2, 5, 40, 50, dtype=np.uint16)
    image = read_image(tiff(tmp_path, data, metadata={"axes": "CZYX"}, **options))
    assert isinstance(image.data, array_type)
    assert (image.axes, image.pixel_size, image.channel_names) == ("CZYX", None, ("0", "1"))
    same(image.data, data)
    same(image.data[1, ::-2, 7:33, 41], data[1, ::-2, 7:33, 41])


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((40, 50, 3), {"compression": "jpeg", "tile": (16, 32)}),
        ((3, 40, 50), {"planarconfig": "separate", "compression": "zlib", "predictor": True}),
    ],
)
def test_colour_tiles_and_strips(tmp_path, array_type, shape, options):
    path = tiff(tmp_path, pixels(*shape), photometric="rgb", **options)
    same(read_image(path).data[1:, 17:, 1:], tifffile.imread(path)[1:, 17:, 1:])


@pytest.mark.parametrize("axes", ["ZCYX", "CZYX", "TCZYX"])
def test_fields_follow_the_axes_of_the_file(tmp_path, axes):
    truth = pixels(4, 2, 3, 8, 9)
    stored = np.einsum(f"{'TCZYX'[-len(axes) :]}->{axes}", truth if "T" in axes else truth[0])
    stated = {"axes": axes, "Channel": {"Name": ["GFP", "DAPI"]}, "PhysicalSizeZ": 0.5}
    stated |= {
        f"PhysicalSize{axis}{key}": v for axis in "XY" for key, v in (("", 80), ("Unit", "nm"))
    }
    fields = list(read_fields(tiff(tmp_path, stored, "a.ome.tif", photometric=1, metadata=stated)))
    assert [field.source.get("time", 0) for field in fields] == list(range(4 if "T" in axes else 1))
    same([field.channel("dapi") for field in fields], truth[: len(fields), 1])
    assert fields[0].spacing == pytest.approx((0.5, 0.08, 0.08))


def test_imagej_scale_and_names(tmp_path):
    stated = {"axes": "ZCYX", "unit": "micron", "spacing": 0.4, "Labels": ["Hoechst", "Cy5"] * 3}
    path = tiff(tmp_path, pixels(3, 2, 8, 9), imagej=True, resolution=(8, 8), metadata=stated)
    image = read_image(path)
    assert image.pixel_size == {"Z": 0.4, "Y": 0.125, "X": 0.125}
    assert image.channel_names == ("Hoechst", "Cy5")
    assert read_image(path, pixel_size=2).pixel_size == {"Z": 0.4, "Y": 2, "X": 2}


@pytest.mark.parametrize(
    ("dots", "unit", "size"),
    [
        (72, 2, None),
        (96, 2, None),
        (300, 2, None),
        (2400, 2, None),
        (37.8, 3, None),
        (5, 1, None),
        (40_000, 3, 0.25),
        (4, 5, 0.25),
    ],
)
def test_screen_and_print_resolutions_are_no_pixel_size(tmp_path, dots, unit, size):
    path = tiff(tmp_path, pixels(8, 9), resolution=(dots, dots), resolutionunit=unit)
    assert read_image(path).pixel_size == (size and {"Y": size, "X": size})


def test_unnamed_axes_name_the_option_that_settles_them(tmp_path):
    path = tiff(tmp_path, pixels(5, 8, 9))
    with pytest.raises(InputError, match=r"image.tif.*5 × 8 × 9.*--axes"):
        read_image(path)
    with pytest.raises(InputError, match="do not fit"):
        read_image(path, axes="TZYX")
    assert len(list(read_fields(path, axes="tyx"))) == 5


def test_rgb_is_colour_unless_named_a_volume(tmp_path):
    path = tiff(tmp_path, pixels(3, 8, 9), photometric="rgb", planarconfig="separate")
    assert read_image(path).channel_names == ("red", "green", "blue")
    assert read_image(path, axes="ZYX").sizes == {"Z": 3, "Y": 8, "X": 9}


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "LA", "grey as RGB"])
def test_colour_modes(tmp_path, suffix, mode):
    is_grey = mode in ("LA", "grey as RGB")
    source = Picture.fromarray(pixels(8, 9) if is_grey else pixels(8, 9, 3))
    picture = source.quantize(16) if mode == "P" else source.convert(mode.split()[-1])
    picture.save(tmp_path / f"a{suffix}")
    same(read_image(tmp_path / f"a{suffix}").data, picture.convert("L" if is_grey else "RGB"))


@pytest.mark.parametrize("shape", [(8, 9), (8, 9, 3)])
def test_bmp(tmp_path, shape):
    Picture.fromarray(pixels(*shape)).save(tmp_path / "a.bmp")
    same(read_image(tmp_path / "a.bmp").data, pixels(*shape))


def test_a_blank_colour_image_keeps_its_channels(tmp_path):
    assert read_image(tiff(tmp_path, np.zeros((8, 9, 3), np.uint8))).axes == "YXC"


def test_a_fourth_stain_is_not_transparency(tmp_path):
    data = pixels(8, 9, 4, dtype=np.uint16)
    same(read_image(tiff(tmp_path, data)).data, data)


def test_a_look_up_table_keeps_intensities(tmp_path):
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    same(read_image(tiff(tmp_path, pixels(8, 9), colormap=green)).data, pixels(8, 9))


def test_16_bit_colour_png_keeps_its_bits(tmp_path):
    data = pixels(8, 9, 3, dtype=np.uint16) * 16
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(data))
    same(read_image(tmp_path / "a.png").data, data)


def test_a_pyramid_gives_full_resolution(tmp_path, array_type):
    data = pixels(64, 96)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(data, tile=(16, 16), subifds=1)
        file.write(data[::2, ::2], tile=(16, 16), subfiletype=1)
    image = read_image(tmp_path / "a.ome.tif")
    same(image.data, data)
    assert [level.shape for level in image.coarser] == [(32, 48)] * (array_type is da.Array)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_with_labels_of_a_finer_grid(tmp_path, array_type, version):
    data, labels = pixels(2, 8, 9), pixels(16, 18)
    path = write_zarr(tmp_path / "a.zarr", [(data, 500)], "cyx", version, ["Lamin", "Dapi"])
    zarr_group(path / "labels", version, labels=["cells"])
    write_zarr(path / "labels/cells", [(labels, 250), (labels[::2, ::2], 500)], "yx", version)
    image = read_image(path)
    assert isinstance(image.data, array_type)
    assert (image.pixel_size, image.channel_names) == ({"Y": 0.5, "X": 0.5}, ("Lamin", "Dapi"))
    same(image.data, data)
    same(read_labels(path)["cells"].data, labels[::2, ::2])


def test_the_fields_of_a_zarr_plate_know_their_wells(tmp_path):
    path = write_zarr_plate(
        tmp_path / "p.zarr", {"B/3": pixels(8, 9), "C/10": pixels(8, 9, seed=1)}
    )
    assert [field.source["well"] for field in read_fields(path)] == ["B03", "C10"]


def test_a_zarr_that_asks_for_a_pickle_is_refused(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=pixels(8, 9), zarr_format=2)
    header = tmp_path / "a.zarr/.zarray"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"compressor": {"id": "pickle"}}))
    with pytest.raises(InputError, match="pickle"):
        read_image(tmp_path / "a.zarr")


def test_czi_scenes_and_mosaics(tmp_path, array_type):
    pytest.importorskip("czifile")
    data = pixels(2, 2, 8, 12, dtype=np.uint16)
    blocks = [
        (data[s, c, :, x : x + 6], {"X": 9000 * s + x, "Y": 70 * s, "C": c, "S": s, "M": x // 6})
        for s, c, x in np.ndindex(2, 2, 7)
        if x % 6 == 0
    ]
    image = read_image(write_czi(tmp_path / "a.czi", blocks))
    assert isinstance(image.data, array_type)
    assert (image.axes, image.channel_names) == ("PCYX", ("DAPI", "FITC"))
    assert image.pixel_size == pytest.approx({"Y": 0.2, "X": 0.2})
    same(image.data, data)


def test_a_czi_whose_plane_has_a_wild_index_is_not_filled_with_blanks(tmp_path):
    pytest.importorskip("czifile")
    path = write_czi(tmp_path / "a.czi", [(pixels(8, 9, dtype="u2"), {"Z": z}) for z in (0, 900)])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


def test_lif_series_with_unusual_axes_do_not_cost_the_others(tmp_path, array_type):
    pytest.importorskip("liffile")
    stack = pixels(3, 8, 9)
    series = {"sweep": (stack, "EYX"), "cut": (stack[0], "ZX"), "cells": (stack, "ZYX")}
    path, fields = write_lif(tmp_path / "a.lif", series), []
    with pytest.raises(InputError, match=r"sweep.*wavelength.*1 more"):
        fields.extend(read_fields(path))
    with pytest.raises(InputError, match="XZ scan"):
        read_image(path, series=1)
    assert [field.source for field in fields] == [
        {"path": str(path), "position": 2, "series": "cells"}
    ]
    assert fields[0].spacing == pytest.approx((0.5, 0.5, 0.5))
    same(fields[0].data[0], stack)


def test_a_missing_extra_is_named_with_its_command(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda _: None)
    (tmp_path / "a.nd2").write_bytes(b"data")
    with pytest.raises(InputError, match=r'pip install "napari-tas\[nd2\]"'):
        read_image(tmp_path / "a.nd2")


STACK = np.stack([texture(seed) for seed in range(5)])
WRITERS = {
    "plain.tif": lambda path: tifffile.imwrite(path, STACK[0]),
    "tiled.tif": lambda path: tifffile.imwrite(path, STACK[0], tile=(16, 16), compression="zlib"),
    "imagej.tif": lambda path: tifffile.imwrite(path, STACK, imagej=True, metadata={"axes": "ZYX"}),
    "a.ome.tif": lambda path: tifffile.imwrite(
        path, STACK, compression="lzw", metadata={"axes": "ZYX"}
    ),
    "pages.tif": lambda path: tifffile.imwrite(path, STACK, compression="zlib", metadata=None),
    "a.png": lambda path: Picture.fromarray(STACK[0]).save(path),
    "a.jpg": lambda path: Picture.fromarray(STACK[0]).save(path),
    "a.bmp": lambda path: Picture.fromarray(STACK[0]).save(path),
    "a.czi": lambda path: write_czi(
        path, [(p.astype("u2"), {"Z": z}) for z, p in enumerate(STACK)]
    ),
    "a.lif": lambda path: write_lif(path, {"one": (STACK, "ZYX")}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_never_gives_other_numbers(tmp_path, array_type, name):
    path = tmp_path / name
    WRITERS[name](path)
    whole = np.asarray(read_image(path, axes="ZYX").data)
    refused = 0
    for _ in range(14):
        try:
            same(read_image(cut(path, 0.87), axes="ZYX").data, whole)
        except InputError as error:
            refused += name in str(error)
    assert refused >= 13


@pytest.mark.skipif(sys.platform != "linux", reason="The memory cap is Linux's.")
def test_tiny_files_that_claim_huge_shapes_are_refused_under_a_memory_cap(tmp_path):
    for side in (40_000, 2**31 - 1):
        for name, options in {"plain": {}, "packed": {"compression": "zlib"}}.items():
            path = tiff(tmp_path, pixels(8, 8), f"{name}{side}.tif", metadata=None, **options)
            with tifffile.TiffFile(path, mode="r+") as file:
                for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                    file.pages[0].tags[tag].overwrite(side)
        png = bytearray(imagecodecs.png_encode(pixels(8, 8)))
        struct.pack_into(">II", png, 16, side, side)
        (tmp_path / f"{side}.png").write_bytes(png)
        zarr.create_array(
            tmp_path / f"{side}.zarr", shape=(side, side), dtype="u1", chunks=(64, 64)
        )
        far = [(pixels(8, 8, dtype="u2"), {"X": at, "Y": at}) for at in (0, side - 8)]
        write_czi(tmp_path / f"{side}.czi", far)
    script = """
import pathlib, resource, sys
import napari_tas as nt
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        print(path, nt.read_image(path).axes)
    except nt.InputError as error:
        print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True, timeout=60)
    assert [line for line in said.splitlines() if "claims" not in line] == []
    assert len(said.splitlines()) == 10


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_written_labels_reopen_with_their_ids_and_scale(tmp_path, wrap):
    labels = pixels(2, 5, 1100, dtype=np.uint32) * 1000
    write_labels(tmp_path / "labels.tif", wrap(labels), (0.3, 0.1, 0.1))
    image = read_image(tmp_path / "labels.tif")
    assert image.pixel_size == {"Z": 0.3, "Y": 0.1, "X": 0.1}
    same(image.data, labels)
