"""Nikon ND2."""

from pathlib import Path

import nd2

from napari_tas.io.formats import common
from napari_tas.io.image import Image


def open_series(path: Path) -> list[Image]:
    with nd2.ND2File(path) as file:
        axes = "".join(file.sizes)
        common.check_shape(file.shape, axes)
        data = file.to_dask() if common.are_large([file], path.stat().st_size) else file.asarray()
        channels = file.metadata.channels or []
        colours = [each.channel.color for each in channels]
        # An axis that was never calibrated reads as 1 µm.
        sizes = {
            axis: size
            for each in channels[:1]
            for axis, size, known in zip(
                "XYZ", each.volume.axesCalibration, each.volume.axesCalibrated, strict=True
            )
            if known
        }
        return [
            Image(
                data,
                axes,
                common.micrometres(sizes, "µm"),
                tuple(each.channel.name for each in channels),
                tuple(common.hex_color(each.r, each.g, each.b) for each in colours),
            )
        ]
