"""Drawing channels, outlines and dots into RGB pictures."""

import functools
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from PIL import Image, ImageColor, ImageDraw, ImageFont

from napari_tas.core.arrays import Array, LazyArray, middle, read_plane
from napari_tas.fish.report.styles import Style, probe_styles

_NUCLEAR_TINT = (70, 85, 150)
_OUTLINE, _EXCLUDED_OUTLINE = (255, 255, 255), (230, 159, 0)
_LONGEST_NUCLEUS = 2048
# The numbers of more nuclei would cover an overlay.
_MOST_NUMBERS = 200
Window = tuple[slice, slice]


class Marks(NamedTuple):
    """The counted dots of a field, as arrays: a table is slow to cut up for each thumbnail."""

    places: Array
    labels: Array
    probes: Array
    signals: Array

    @classmethod
    def of(cls, dots: pd.DataFrame) -> Self:
        rows = dots[dots["signals"].to_numpy() > 0]
        others = (rows[name].to_numpy() for name in ("label", "probe", "signals"))
        return cls(rows[["y", "x"]].to_numpy(float), *others)

    def within(self, label: int) -> Self:
        own = self.labels == label
        return type(self)(*(part[own] for part in self))


class Painter:
    """Pictures of one field, all with the same contrast. Stacks are shown as their maximum.

    Images may be lazy: only what a picture shows is read. Without images it draws on black.
    """

    def __init__(
        self,
        nuclear: LazyArray | None,
        images: Mapping[str, LazyArray],
        marks: Marks,
        probes: Iterable[str],
    ) -> None:
        self.styles = probe_styles(probes)
        self._channels: list[tuple[LazyArray, float, float, tuple[int, ...]]] = []
        if nuclear is not None:
            low, high = np.percentile(_sample(nuclear), [1, 99.8])
            self._channels.append((nuclear, low, high, _NUCLEAR_TINT))
        for name, image in images.items():
            limits = _dot_limits(image, marks.places[marks.probes == name])
            self._channels.append((image, *limits, ImageColor.getrgb(self.styles[name].colour)))

    def field(self, labels: LazyArray, marks: Marks, excluded: Collection[int]) -> Array:
        """The whole field, its nuclei numbered. Excluded ones have a dashed orange outline."""
        height, width = labels.shape[-2:]
        step = -(-max(height, width) // 1600)
        window = (slice(0, height, step), slice(0, width, step))
        regions = read_plane(labels, window)
        side = max(*regions.shape, 640)
        return self._draw(window, regions, marks, excluded, side, side // 160, numbered=True)

    def nucleus(
        self, labels: LazyArray, nucleus: Mapping[Any, Any], marks: Marks, side: int = 128
    ) -> Array:
        """A square round one row of a nuclei table, with its own dots marked."""
        label = int(nucleus["label"])
        window, inside = _frame(labels, label, round(nucleus["y"]), round(nucleus["x"]))
        own = marks.within(label)
        excluded = [1] if nucleus["excluded"] else []
        drawn = self._draw(window, inside.astype(np.uint8), own, excluded, side, side // 18)
        gaps = [side - length for length in drawn.shape[:2]]
        return np.pad(drawn, [*((gap // 2, gap - gap // 2) for gap in gaps), (0, 0)])

    def _draw(
        self,
        window: Window,
        regions: Array,
        marks: Marks,
        excluded: Collection[int],
        side: int,
        radius: int,
        numbered: bool = False,
    ) -> Array:
        zoom = side / max(regions.shape)
        height, width = (max(round(length * zoom), 1) for length in regions.shape)
        picture = Image.fromarray(self._composite(window, regions.shape))
        rgb = np.array(picture.resize((width, height), Image.Resampling.BICUBIC))
        rows, columns = (
            ((np.arange(new) + 0.5) * old / new).astype(int)
            for new, old in zip((height, width), regions.shape, strict=True)
        )
        tops = _outline(rgb, regions[rows][:, columns], excluded)
        origin, step = [span.start for span in window], window[0].step or 1
        centres = (((marks.places - origin) / step + 0.5) * zoom).astype(int)
        for probe, style in self.styles.items():
            _mark(rgb, centres[marks.probes == probe], style, radius)
        picture, signals = Image.fromarray(rgb), marks.signals
        pen, font = ImageDraw.Draw(picture), _font(max(side // 70, 10))
        for (y, x), count in zip(centres[signals > 1], signals[signals > 1], strict=True):
            pen.text((x + radius, y), f"~{count}", "white", font)
        for label, y, x in tops if numbered and len(tops) <= _MOST_NUMBERS else ():
            pen.text((x, max(y, font.size + 2)), f"#{label}", "white", font, anchor="md")
        return np.array(picture)

    def _composite(self, window: Window, shape: tuple[int, ...]) -> Array:
        light = np.zeros((3, *shape), np.float32)
        for image, low, high, tint in self._channels:
            values = read_plane(image, window).astype(np.float32)
            # fmax and fmin also turn NaN pixels black.
            level = np.fmin(np.fmax((values - np.float32(low)) / np.float32(high - low or 1), 0), 1)
            for plane, part in zip(light, tint, strict=True):
                plane += level * part
        return np.dstack(list(light.clip(max=255).astype(np.uint8)))


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def _sample(image: LazyArray) -> Array:
    """Some 60,000 finite values from the middle of the image."""
    step = max(min(max(image.shape[-2:]), 4096) // 256, 1)
    values = read_plane(image, middle(image, 4096, step)).astype(np.float32)
    return values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)


def _dot_limits(image: LazyArray, dots: Array) -> tuple[float, float]:
    """From the background to a usual dot; an empty channel stays dark."""
    values = _sample(image)
    low, bright = np.percentile(values, [50, 99.9])
    places = dots[:: len(dots) // 16 + 1].round().astype(int)
    inside = places[((places >= 0) & (places < image.shape[-2:])).all(axis=1)]
    peaks = [read_plane(image, (slice(y, y + 1), slice(x, x + 1))).item() for y, x in inside]
    usual = np.median(np.nan_to_num(peaks)) if peaks else low
    return float(low), float(usual if usual > low else low + 4 * (bright - low))


def _frame(labels: LazyArray, label: int, y: int, x: int) -> tuple[Window, Array]:
    """A square window with a margin round a nucleus, and the nucleus's mask in it."""

    def look(centre: Iterable[int], reach: int) -> tuple[Window, Array]:
        rows, columns = (slice(max(at - reach, 0), at + reach + 1) for at in centre)
        inside = np.asarray(labels[..., rows, columns]) == label
        return (rows, columns), inside.any(axis=0) if inside.ndim == 3 else inside

    reach = 48
    while True:
        window, inside = look((y, x), reach)
        found = np.argwhere(inside) + np.array([span.start for span in window])
        if len(found) and np.abs(found - (y, x)).max() < reach:
            low, high = found.min(axis=0), found.max(axis=0)
            return look((low + high) // 2, int(0.56 * (high - low).max()) + 3)
        if reach > _LONGEST_NUCLEUS // 2:
            return window, inside
        reach *= 2


def _mark(rgb: Array, centres: Array, style: Style, radius: int) -> None:
    y, x = (centres[:, None] + _stamp(style, radius)).reshape(-1, 2).T
    inside = (y >= 0) & (y < rgb.shape[0]) & (x >= 0) & (x < rgb.shape[1])
    rgb[y[inside], x[inside]] = ImageColor.getrgb(style.colour)


@functools.cache
def _stamp(style: Style, radius: int) -> Array:
    """The pixels of a probe's shape, from its centre."""
    reach = radius if style.corners > 4 else round(1.3 * radius)
    stamp = Image.new("1", (2 * reach + 2,) * 2)
    circle = (reach + 0.5, reach + 0.5, reach)
    ImageDraw.Draw(stamp).regular_polygon(circle, style.corners, style.turn, outline=1)
    return np.argwhere(np.asarray(stamp)) - reach


def _outline(rgb: Array, regions: Array, excluded: Collection[int]) -> Array:
    """Draw the outlines, and give each one's label with the row and column of its top."""
    edge = np.zeros(regions.shape, bool)
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        differs = regions[one] != regions[other]
        edge[one] |= differs
        edge[other] |= differs
    y, x = np.divmod(np.flatnonzero(edge & (regions != 0)), regions.shape[1])
    left_out = np.isin(regions[y, x], list(excluded))
    rgb[y[~left_out], x[~left_out]] = _OUTLINE
    dashes = left_out & ((y // 4 + x // 4) % 2 == 0)
    rgb[y[dashes], x[dashes]] = _EXCLUDED_OUTLINE
    labels, first = np.unique(regions[y, x], return_index=True)
    return np.column_stack([labels.astype(np.int64), y[first], x[first]])
