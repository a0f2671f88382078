"""The smallest CZI, LIF and OME-Zarr files that hold known pixels."""

import struct

import numpy as np
import zarr


def _segment(name, content):
    return struct.pack("<16sqq", name, len(content), len(content)) + content


def write_czi(path, blocks, channels=("DAPI", "FITC"), metres=2e-7):
    """`blocks` are (uint16 plane, {dimension: start}); X and Y default to 0."""
    body, entries, position = b"", [], 32 + 512
    for plane, starts in blocks:
        sizes = {"X": plane.shape[1], "Y": plane.shape[0]}
        dimensions = {"X": 0, "Y": 0} | starts
        entry = struct.pack("<2siqiiB5xi", b"DV", 1, position + len(body), 0, 0, 0, len(dimensions))
        for name, start in dimensions.items():
            size = sizes.get(name, 1)
            entry += struct.pack("<4siifi", name.encode(), start, size, 0, size)
        header = (struct.pack("<iiq", 0, 0, plane.nbytes) + entry).ljust(256, b"\0")
        body += _segment(b"ZISRAWSUBBLOCK", header + plane.astype("<u2").tobytes())
        entries.append(entry)
    named = "".join(f'<Channel Name="{name}"/>' for name in channels)
    steps = "".join(f'<Distance Id="{axis}"><Value>{metres}</Value></Distance>' for axis in "XY")
    xml = (
        '<ImageDocument><Metadata><Experiment><Channels><Channel Name="unused"/></Channels>'
        f"</Experiment><Information><Image><Dimensions><Channels>{named}</Channels></Dimensions>"
        f"</Image></Information><Scaling><Items>{steps}</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    metadata = _segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml)
    listing = _segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    end = position + len(body)
    head = struct.pack("<ii8x16s16siqqiq", 1, 0, b"", b"", 0, end + len(metadata), end, 0, 0)
    path.write_bytes(_segment(b"ZISRAWFILE", head.ljust(512, b"\0")) + body + metadata + listing)
    return path


def write_lif(path, series, metres=5e-7):
    """`series` maps a name to (uint8 pixels, axes of XYZT and E for wavelength)."""
    elements, blocks = "", b""
    for index, (name, (pixels, axes)) in enumerate(series.items()):
        dimensions = "".join(
            f'<DimensionDescription DimID="{"XYZTE".index(axis) + 1}" NumberOfElements="{length}" '
            f'Origin="0" Length="{(length - 1) * metres}" Unit="m" BytesInc="{stride}" BitInc="0"/>'
            for axis, length, stride in zip(axes, pixels.shape, pixels.strides, strict=True)
        )
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels><ChannelDescription '
            'DataType="0" ChannelTag="0" Resolution="8" NameOfMeasuredQuantity="" Min="0" '
            'Max="255" Unit="" LUTName="Green" IsLUTInverted="0" BytesInc="0" BitInc="0"/>'
            f"</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{pixels.nbytes}" MemoryBlockID="M{index}"/></Element>'
        )
        label = f"M{index}".encode("utf-16-le")
        head = struct.pack("<BQBI", 42, pixels.nbytes, 42, len(label) // 2) + label
        blocks += struct.pack("<II", 0x70, len(head)) + head + pixels.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Children>'
        f"{elements}</Children></Element></LMSDataContainerHeader>"
    ).encode("utf-16-le")
    path.write_bytes(struct.pack("<IIBI", 0x70, len(xml) + 5, 42, len(xml) // 2) + xml + blocks)
    return path


def zarr_group(path, version, **metadata):
    attributes = {"ome": {"version": version, **metadata}} if version == "0.5" else metadata
    return zarr.create_group(path, zarr_format=3 if version == "0.5" else 2, attributes=attributes)


def write_zarr(path, levels, axes, version="0.5", channels=()):
    """`levels` are (pixels, nanometres per pixel), the finest first."""
    kinds = {"c": {"type": "channel"}, "t": {"type": "time"}}
    space = {"type": "space", "unit": "nanometer"}
    datasets = [
        {
            "path": str(index),
            "coordinateTransformations": [
                {"type": "scale", "scale": [1 if axis in kinds else size for axis in axes]}
            ],
        }
        for index, (_, size) in enumerate(levels)
    ]
    pyramid = {"axes": [{"name": a, **kinds.get(a, space)} for a in axes], "datasets": datasets}
    omero = {"channels": [{"label": name, "color": "FF00FF"} for name in channels]}
    group = zarr_group(path, version, multiscales=[pyramid], omero=omero)
    for index, (pixels, _) in enumerate(levels):
        group.create_array(str(index), data=np.asarray(pixels))
    return path


def write_zarr_plate(path, wells):
    """`wells` maps a name such as B/3 to a plane."""
    zarr_group(path, "0.5", plate={"wells": [{"path": name} for name in wells]})
    for name, plane in wells.items():
        zarr_group(path / name, "0.5", well={"images": [{"path": "0"}]})
        write_zarr(path / name / "0", [(plane, 500)], "yx")
    return path
