"""The training images, real and simulated, and random views of them."""

from concurrent.futures import ProcessPoolExecutor

import imageio.v3 as iio
import numpy as np
import torch
from scenes import scene
from scipy import ndimage as ndi
from skimage.transform import downscale_local_mean
from split import dsb2018

LEVELS = 6
ANCHORS = 128


def read(path):
    return iio.imread(path), iio.imread(path.parent.parent / "labels" / path.name)


def anchors_of(labels):
    """Places to centre views on, and their total weight. Nuclei that touch count fourfold."""
    pixels = np.argwhere(labels)
    if not len(pixels):
        return np.zeros((ANCHORS, 2)), 0
    higher = ndi.maximum_filter(labels, 5)
    contacts = (labels > 0) & (higher > labels)
    ids = labels[labels > 0]
    touches = np.isin(ids, [labels[contacts], higher[contacts]])
    weights = np.cumsum((1 + 3 * touches) / np.bincount(ids)[ids])
    return pixels[np.searchsorted(weights, np.linspace(0, weights[-1], ANCHORS))], weights[-1]


def pyramid(source):
    """The image of a file or a seed at halving sizes, its labels, and facts about it."""
    image, labels = scene(source) if isinstance(source, int) else read(source)
    areas = np.sort(np.bincount(labels.ravel(), minlength=2)[1:])
    typical_area = max(areas[np.searchsorted(areas.cumsum(), areas.sum() / 2)], 30)
    low, high = np.percentile(image, [1, 99.8])
    image = ((image - low) / max(high - low, 1e-6)).astype("f4")
    anchors, weight = anchors_of(labels)
    facts = np.sqrt(4 * typical_area / np.pi), np.median(image[labels == 0]), *image.shape, weight
    images = [image]
    for _ in range(LEVELS - 1):
        even = np.pad(images[-1], [(0, n % 2) for n in images[-1].shape], mode="edge")
        images.append(downscale_local_mean(even, 2))
    return images, labels.astype(np.int16), [*facts, *anchors.ravel()]


class Sources:
    """Every image in one flat buffer, so that a batch of views is a few gathers."""

    def __init__(self, folder, scenes):
        real = dsb2018(folder, held_out=False)
        with ProcessPoolExecutor() as pool:
            images, labels, facts = zip(
                *pool.map(pyramid, [*real, *range(scenes)], chunksize=4), strict=True
            )
        self.real = len(real)
        self.pixels, self.pixel_starts = self._flatten([i for p in images for i in p])
        self.labels, self.label_starts = self._flatten(labels)
        facts = torch.tensor(np.array(facts, "f4"))
        self.diameter, self.background, self.shape = facts[:, 0], facts[:, 1], facts[:, 2:4]
        self.anchors = facts[:, 5:].unflatten(1, (ANCHORS, 2))
        # The score is pooled over nuclei, so images with many of them are shown more often.
        self.chance = facts[:, 4] ** 0.5

    @staticmethod
    def _flatten(arrays):
        starts = np.cumsum([0, *(array.size for array in arrays)])
        flat = np.concatenate([array.ravel() for array in arrays])
        return torch.tensor(flat), torch.tensor(starts)

    def views(self, diameters, size, real_share):
        """Turned and warped views in which nuclei have the given typical `diameters`.

        Returns images and labels, both (N, 1, size, size), and which views are real.
        """
        count = len(diameters)
        real = torch.rand(count) < real_share
        which = torch.where(
            real,
            torch.multinomial(self.chance[: self.real], count, True),
            torch.multinomial(self.chance[self.real :], count, True) + self.real,
        )
        step, shape = self.diameter[which] / diameters, self.shape[which]
        margin = torch.minimum(0.45 * size * step[:, None], shape / 2)
        centre = margin + torch.rand(count, 2) * (shape - 2 * margin)
        # Small views would seldom hold a nucleus by chance.
        anchor = self.anchors[which, torch.randint(ANCHORS, (count,))]
        anchor = anchor + (torch.rand(count, 2) - 0.5) * 0.6 * size * step[:, None]
        anchor = anchor.clamp(margin, shape - margin)
        centre = torch.where(torch.rand(count, 1) < 0.75, anchor, centre)
        places = centre[..., None, None] + self._warped_grid(count, size) * step.view(-1, 1, 1, 1)
        within = ((places >= 0) & (places < shape[..., None, None])).all(1, keepdim=True)
        labels = self._gather(self.labels, self.label_starts[which], shape, places.floor())

        level = (step.log2() + 0.5).floor().clamp(0, LEVELS - 1)
        starts = self.pixel_starts[which * LEVELS + level.long()]
        shape = (shape / 2 ** level[:, None]).ceil()
        places = places / 2 ** level.view(-1, 1, 1, 1) - 0.5
        image = 0
        for corner in torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]]):
            node = places.floor() + corner.view(2, 1, 1)
            share = (1 - (places - node).abs()).prod(1, keepdim=True)
            image = image + share * self._gather(self.pixels, starts, shape, node)
        image = torch.where(within, image, self.background[which].view(-1, 1, 1, 1))
        return image, labels.long() * within, real

    @staticmethod
    def _warped_grid(count, size):
        axis = torch.arange(size) - size / 2 + 0.5
        grid = torch.stack(torch.meshgrid(axis, axis, indexing="ij"))
        ripple = torch.randn(count, 2, size // 16 + 1, size // 16 + 1)
        ripple *= torch.rand(count, 1, 1, 1) * 1.2
        grid = grid + torch.nn.functional.interpolate(ripple, size, mode="bicubic")
        angle, stretch = torch.rand(count) * 2 * torch.pi, (torch.randn(count) * 0.08).exp()
        y = grid[:, 0] * (stretch * torch.randn(count).sign()).view(-1, 1, 1)
        x = grid[:, 1] / stretch.view(-1, 1, 1)
        cos, sin = angle.cos().view(-1, 1, 1), angle.sin().view(-1, 1, 1)
        return torch.stack([cos * y - sin * x, sin * y + cos * x], 1)

    @staticmethod
    def _gather(flat, starts, shape, places):
        shape = shape.long()[..., None, None]
        y, x = torch.minimum(places.long().clamp(min=0), shape - 1).unbind(1)
        return flat[starts.view(-1, 1, 1) + y * shape[:, 1] + x][:, None]
