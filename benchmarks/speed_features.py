"""Time the feature sets beside their peers, on one core and on real images.

cp_measure and nyxus are left out if they are not installed.
"""

import importlib.util
from pathlib import Path

import cv2
import imageio.v3 as iio
import mahotas
import numpy as np
from scipy import ndimage
from skimage.segmentation import expand_labels
from timing import best_time, compare, data_folder, use_one_core

import napari_tas as nt
from napari_tas.features.adjacency import neighbour_labels


def opencv_tas(image):
    """The paper's 27 statistics with OpenCV calls."""
    mean = cv2.mean(image, cv2.inRange(image, 30, 255))[0]
    low, high, middle = np.ceil(mean - 30), np.floor(mean + 30), np.ceil(mean)
    values = []
    for bounds in [(low, high), (low, 255), (middle, 255)]:
        white = cv2.inRange(image, *bounds) & 1
        sums = cv2.boxFilter(white, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
        counts = cv2.calcHist([sums], [0], white, [9], [1, 10]).ravel().astype(float)
        values.append(counts / max(counts.sum(), 1))
    return np.concatenate(values)


def paper_field(data: Path):
    """A real field of the paper's size."""
    return iio.imread(data / "nuclei/u2os/images/dna-0.png")[200:712, 300:1068].copy()


def read_nuclei(folder: Path, path: Path):
    return iio.imread(path), iio.imread(next((folder / "labels").glob(f"{path.stem}.*")))


def mosaic(data: Path):
    """Real 256 × 256 fields with their true nuclei: 64 in a square, and the most crowded one."""
    folder = data / "nuclei/dsb2018"
    fields = (read_nuclei(folder, path) for path in sorted((folder / "images").glob("*.png")))
    fields = [(image, labels) for image, labels in fields if image.shape == (256, 256)]
    chosen = [field for field in fields if 8 <= field[1].max() <= 25][:64]
    numbered = [(labels + np.int32(100 * i)) * (labels > 0) for i, (_, labels) in enumerate(chosen)]
    image, labels = (
        np.block([parts[row : row + 8] for row in range(0, 64, 8)])
        for parts in ([image for image, _ in chosen], numbered)
    )
    labels = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    return (image, labels), max(fields, key=lambda field: field[1].max())


def on_each_region(function, image, labels):
    return lambda: [
        function(image[box] * (labels[box] == label))
        for label, box in enumerate(ndimage.find_objects(labels), 1)
        if box
    ]


def ours(name, image, labels=None):
    return lambda: nt.measure(image, labels, features=[name])


def time_fields(field):
    np.testing.assert_allclose(nt.tas(field), opencv_tas(field), atol=1e-9)
    compare(
        "TAS, 768×512 field",
        lambda: nt.tas(field),
        {
            "mahotas (54 values)": lambda: mahotas.features.tas(field),
            "OpenCV calls": lambda: opencv_tas(field),
            "the limit: one pass over the memory": field.max,
        },
    )
    deep, crop = field.astype(np.uint16) * 16 + 100, field[200:264, 300:364].copy()
    floats, volume = (field / 255).astype(np.float32), field.reshape(24, 128, 128)
    for work, image in [("16-bit field", deep), ("float32 field", floats), ("volume", volume)]:
        peer = {"mahotas": lambda image=image: mahotas.features.tas(image)}
        compare(f"TAS, {work}", lambda image=image: nt.tas(image), peer)
    peer = {"mahotas": lambda: mahotas.features.tas(crop)}
    compare("TAS, 64×64 crop", lambda: nt.tas(crop), peer)
    compare("TAS, 64×64 crop to a table", ours("tas", crop), peer)
    for name in ("pftas", "haralick"):
        peer = {"mahotas": lambda name=name: getattr(mahotas.features, name)(field)}
        compare(f"{name}, 768×512 field", ours(name, field), peer)


def time_regions(image, labels, kind):
    where = f"{labels.max()} {kind} in {len(image)}²"
    for name, peer in [("tas", mahotas.features.tas), ("pftas", mahotas.features.pftas)]:
        peers = {"mahotas on each region": on_each_region(peer, image, labels)}
        compare(f"{name}, {where}", ours(name, image, labels), peers)
    if importlib.util.find_spec("cp_measure"):
        from cp_measure.core.measuretexture import get_texture

        floats = image / 255
        peers = {"cp_measure": lambda: get_texture(labels, floats)}
        compare(f"haralick, {where}", ours("haralick", image, labels), peers)
    if importlib.util.find_spec("nyxus"):
        from nyxus import Nyxus

        nyxus = Nyxus(["ZERNIKE2D"], n_feature_calc_threads=1)
        peers = {"nyxus (30 values, ours 49)": lambda: nyxus.featurize(image, labels)}
        compare(f"zernike, {where}", ours("zernike", image, labels), peers)


def time_alone(image):
    y, x = np.indices(image.shape) // 9
    many = (y * 228 + x + 1).astype(np.int32)
    calls = {"neighbour_labels, 2048²": lambda: neighbour_labels(image)}
    for name in ("tas", "haralick", "zernike", "intensity"):
        calls[f"{name}, {many.max():,} regions"] = ours(name, image, many)
    for work, call in calls.items():
        print(f"| {work} | {best_time(call, 0.3) * 1e3:.3g} ms | | | |")


def main():
    data = data_folder(__doc__)
    use_one_core()
    cv2.setNumThreads(1)
    large, small = mosaic(data)
    print("| work | napari-tas | peer | its time | ratio |\n|---|---|---|---|---|")
    time_fields(paper_field(data))
    time_regions(*large, "nuclei")
    time_regions(large[0], expand_labels(large[1], 20), "cells")
    time_regions(*small, "nuclei")
    time_alone(large[0])


if __name__ == "__main__":
    main()
