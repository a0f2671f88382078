"""Time dot detection and whole FISH fields beside Big-FISH, on one core.

The nuclei are real. Their probe channels are simulated, as no public set has both at this size.
"""

import os
import subprocess
import sys
import tempfile

import imageio.v3 as iio
import numpy as np
import pandas as pd
from bigfish.detection import detect_spots
from planted_dots import plant
from scipy import ndimage
from skimage import feature, filters, measure, segmentation
from timing import compare, data_folder, use_one_core

import napari_tas as nt
from napari_tas.simulate.fish import add_dot

SIGMA = 1.4
FIRST_CALL = """
import time
import napari_tas as nt
from napari_tas.simulate.fish import fish_field
field, detect_dots, count_dots = fish_field(), nt.detect_dots, nt.count_dots
start = time.process_time()
{}
print(time.process_time() - start)
"""


def big_fish(image):
    sizes = (100,) * image.ndim
    return detect_spots(image, voxel_size=sizes, spot_radius=tuple(SIGMA * n for n in sizes))


def usual_recipe(nuclear, probes):
    """Otsu's threshold, a watershed, Big-FISH and regionprops."""
    smooth = filters.gaussian(nuclear, 2)
    mask = smooth > filters.threshold_otsu(smooth)
    distance = ndimage.distance_transform_edt(mask)
    peaks = feature.peak_local_max(distance, min_distance=25, exclude_border=False)
    seeds = np.zeros(mask.shape, np.int32)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    labels = segmentation.watershed(-distance, seeds, mask=mask)
    table = pd.DataFrame(
        measure.regionprops_table(labels, properties=("label", "area", "centroid"))
    )
    for name, image in probes.items():
        counts = np.bincount(labels[tuple(big_fish(image).T)], minlength=labels.max() + 1)
        table[name] = counts[table["label"]]
    return table


def scattered(shape, count, rng):
    light = np.full(shape, 100.0)
    for centre in rng.uniform(0, shape, (count, len(shape))):
        add_dot(light, centre, SIGMA, rng.uniform(200, 800))
    return rng.poisson(light).astype(np.uint16)


def time_dots(work, image):
    compare(work, lambda: nt.detect_dots(image), {"Big-FISH": lambda: big_fish(image)})


def time_field(work, nuclear, probes):
    recipe = {"Otsu + watershed + Big-FISH + regionprops": lambda: usual_recipe(nuclear, probes)}
    compare(work, lambda: nt.count_dots(nuclear, probes), recipe)


def time_first_call(work, call):
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", FIRST_CALL.format(call)]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        fresh, cached = (float(subprocess.check_output(command, env=environment)) for _ in range(2))
    print(f"| {work} | {fresh:.1f} s | {cached:.2f} s |")


def planted_field(path, rng):
    nuclear, labels = iio.imread(path), iio.imread(path.parents[1] / "labels" / path.name)
    return nuclear, {name: plant(nuclear, labels, rng)[0] for name in ("red", "green")}


def main():
    data, rng = data_folder(__doc__), np.random.default_rng(0)
    use_one_core()
    fields = {
        name: planted_field(min((data / "nuclei" / name / "images").glob("*.png")), rng)
        for name in ("u2os", "nih3t3")
    }
    print("| work | napari-tas | peer | its time | ratio |\n" + "|---" * 5 + "|")
    time_dots("Dots, 1.4 megapixels, planted in u2os", fields["u2os"][1]["red"])
    cells = iio.imread(data / "dots/smfish_cells/image.png")
    time_dots("Dots, 1.3 megapixels, smfish_cells 2 × 2", np.tile(cells, (2, 2)))
    time_dots("Dots, 1.2 megapixels, γH2AX", iio.imread(data / "fish/speckles/1-162hrh2ax2.tif"))
    time_dots("Dots, 1.4 megapixels of noise", scattered((1030, 1349), 0, rng))
    time_dots("100,000 simulated dots in 4096²", scattered((4096, 4096), 100_000, rng))
    time_dots("1,000 simulated dots in 30 × 384²", scattered((30, 384, 384), 1000, rng))
    for name, field in fields.items():
        time_field(f"Whole field, 1.4 megapixels, {name}", *field)
    print("\n| first call | after installing | in a new process |\n" + "|---" * 3 + "|")
    time_first_call("`detect_dots`", "detect_dots(field.probes['red'])")
    time_first_call("`count_dots`", "count_dots(field.nuclear, field.probes)")


if __name__ == "__main__":
    main()
