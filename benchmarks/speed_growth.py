"""How the time and memory of each feature set grow, from a usual input to ten times its size."""

import time
import tracemalloc

import numpy as np
from speed_features import mosaic, ours
from timing import data_folder, use_one_core

import napari_tas as nt

SETS = ("tas", "mtas", "pftas", "haralick", "zernike")


def cost(call) -> str:
    """Processor time, and the most memory held beyond the input, the result included."""
    start = time.process_time()
    call()
    seconds = time.process_time() - start
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds * 1e3:,.0f} ms, {peak / 1e6:,.0f} MB"


def inputs(image: np.ndarray):
    """Each kind of work, as a function from a set's name and a size factor to a call."""

    def field(factor):
        return np.tile(image[:1024], (factor, 1)).astype(np.uint16) * 16 + 100

    def regions(name, factor):
        y, x = np.indices((320 * factor, 2048)) // 11
        return ours(name, np.resize(image, y.shape), (y * 187 + x + 1).astype(np.int32))

    def crops(name, factor):
        squares = image.reshape(32, 64, 32, 64).swapaxes(1, 2).reshape(-1, 64, 64)
        many = np.tile(squares[:1000], (factor, 1, 1))
        return lambda: nt.FeatureExtractor([name]).fit_transform(many)

    return {
        "16-bit field of 2 megapixels": lambda name, factor: ours(name, field(factor)),
        "16-bit volume of 8 × 512²": lambda name, factor: ours(
            name, field(factor).reshape(-1, 512, 512)
        ),
        "5,500 regions": regions,
        "1,000 crops of 64²": crops,
    }


if __name__ == "__main__":
    pixels = mosaic(data_folder(__doc__))[0][0]
    use_one_core()
    print("| input | set | once | ten times |\n|---|---|---|---|")
    for work, make in inputs(pixels).items():
        for name in SETS if "field" in work or "volume" in work else SETS[:2]:
            make(name, 1)()
            print(f"| {work} | {name} | {cost(make(name, 1))} | {cost(make(name, 10))} |")
