"""The time from a new TAS setting to updated layers on a 2048² image, apart from drawing."""

import itertools

import imageio.v3 as iio
import numpy as np
from napari.components import ViewerModel
from timing import best_time, data_folder, use_one_core

from napari_tas.plugin import threshold_adjacency


def slider_time(pixels):
    viewer, margins = ViewerModel(), itertools.cycle(range(20, 40))
    image = viewer.add_image(pixels)
    return best_time(lambda: threshold_adjacency(viewer, image, margin=next(margins)))


if __name__ == "__main__":
    field = iio.imread(min((data_folder(__doc__) / "nuclei/u2os/images").glob("*.png")))
    slide = np.ascontiguousarray(np.tile(field, (2, 2))[:2048, :2048])
    use_one_core()
    for pixels in (slide, slide.astype(np.uint16) * 16, slide.astype(np.float32) / 255):
        print(f"| TAS slider, 2048² {pixels.dtype} | {slider_time(pixels) * 1e3:.0f} ms |")
