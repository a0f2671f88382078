"""Stand-ins for small, dim, single-cell immunofluorescence images."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
from scipy import ndimage

from napari_tas.simulate.localisation import CLASSES, localisation_field

NUCLEAR_PATTERNS = ("even", "speckled", "nucleolar", "dots", "envelope", "cap")


def real_nuclei(data: Path) -> list[np.ndarray]:
    """Tight crops of real nuclei at least 26 pixels wide, each scaled to a mean of 1."""
    folder, crops = data / "nuclei" / "dsb2018", []
    for path in sorted((folder / "images").glob("*.png"))[::3]:
        image, labels = iio.imread(path), iio.imread(next(folder.glob(f"labels/{path.stem}.*")))
        boxes = enumerate(ndimage.find_objects(labels), 1)
        large = [(label, box) for label, box in boxes if box and min(labels[box].shape) >= 26]
        crops += [image[box] / image[box][labels[box] == label].mean() for label, box in large[:6]]
    return crops


def dimmed(crop: np.ndarray, levels: float, rng: np.random.Generator) -> np.ndarray:
    """A crop at so many grey levels of 8 bits, with noise of one level."""
    return rng.normal(4 + levels * crop).clip(0, 255).round().astype(np.uint8)


def organelle_cells(per_class: int, seed: int) -> tuple[list[np.ndarray], list[str]]:
    """The package's nine organelles at 40 to 64 pixels and a few grey levels, half on black."""
    rng = np.random.default_rng(seed)
    images = []
    for name in CLASSES:
        for index in range(per_class):
            field = localisation_field(name, seed * per_class + index, (96, 96))
            zoom = rng.uniform(0.42, 0.67)
            light = ndimage.zoom(
                ndimage.gaussian_filter(field.protein / 255, rng.uniform(0.6, 1.8)), zoom, order=1
            )
            image = rng.poisson(light * rng.uniform(3, 20) + rng.uniform(0.5, 3))
            if rng.random() < 0.5:
                image *= ndimage.zoom(field.cells, zoom, order=0) > 0
            images.append(image.astype(np.uint8))
    return images, np.repeat(CLASSES, per_class).tolist()


def nuclear_cells(per_class: int, seed: int) -> tuple[list[np.ndarray], list[str]]:
    """Tight crops of stained nuclei. Ten cells share a slide's focus, gain, noise and contrast."""
    rng = np.random.default_rng(seed)
    images = []
    for pattern in NUCLEAR_PATTERNS:
        for index in range(per_class):
            if index % 10 == 0:
                slide = rng.random(7)
            images.append(_nucleus(pattern, slide, rng))
    return images, np.repeat(NUCLEAR_PATTERNS, per_class).tolist()


def _nucleus(pattern: str, slide: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    focus, gain, noise, contrast, grain, size, cytoplasm = slide
    shape = ((52 + 25 * size) * rng.uniform(0.8, 1.25, 2)).astype(int)
    y, x = np.meshgrid(*(np.linspace(-1.12, 1.12, length) for length in shape), indexing="ij")

    def texture(width: float) -> np.ndarray:
        smooth = ndimage.gaussian_filter(rng.standard_normal(shape), width, mode="wrap")
        return smooth / smooth.std()

    def spots(count: int, width: float) -> np.ndarray:
        marks = np.zeros(shape)
        marks[tuple((rng.uniform(0.17, 0.83, (count, 2)) * shape).astype(int).T)] = rng.uniform(
            0.5, 1, count
        )
        return np.minimum(ndimage.gaussian_filter(marks, width) * 9 * width**2, 1)

    radius = np.hypot(y + rng.normal(0, 0.15) * x, x) + 0.03 * texture(8)
    inside = 1 / (1 + np.exp((radius - 0.95) * 25))
    nucleoli = spots(rng.integers(1, 6), 2.5 + 2 * grain)
    marking = {
        "even": lambda: -0.15 * nucleoli,
        "speckled": lambda: 0.13 * texture(1 + grain) - 0.5 * nucleoli,
        "nucleolar": lambda: 0.9 * nucleoli,
        "dots": lambda: 1.2 * spots(rng.integers(15, 45), 0.9 + 0.5 * grain),
        "envelope": lambda: 0.45 * np.exp(-(((radius - 0.87) / 0.1) ** 2)) * (1 + 0.3 * texture(3)),
        "cap": lambda: spots(25, 1.8) * (x * rng.normal() + y * rng.normal() > 0.4),
    }[pattern]()
    body = 1 + 0.04 * texture(1.5) + 0.05 * texture(6) + (0.35 + contrast) * marking
    light = inside * body + (1 - inside) * (0.2 + 0.5 * cytoplasm) * (1 + 0.2 * texture(5))
    light = ndimage.gaussian_filter(light, 0.7 + focus * rng.uniform(0.7, 1.3))
    light = light * 6 * 10**gain * rng.uniform(0.8, 1.2) + 5
    return (
        (light + (0.6 + noise) * texture(0.5) * np.sqrt(light / 12))
        .clip(0, 255)
        .round()
        .astype(np.uint8)
    )
