"""What is written beside a batch's results, and the fingerprints that tell runs apart."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from napari_tas.io.atomic import PathLike
from napari_tas.io.documents import Document

# A file in one of our own sub-folders: a later run removes these, so no other path may pass.
OwnFile = Annotated[str, Field(pattern=r"^(labels|overlays|samples/[\w-]+)/[^/\\:]+$")]


class RunRecord(Document):
    """How results were made. `state` sums up the settings and every input that gave rows."""

    KIND: ClassVar[str] = "run record"

    command: str
    settings: dict[str, Any]
    versions: dict[str, str]
    sha256_of_files_used: dict[str, str]
    state: str
    inputs: int = 0
    failures: dict[str, list[str]] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)
    sha256_of_tables: dict[str, str] = Field(default_factory=dict)
    other_files: list[OwnFile] = Field(default_factory=list)


def digest(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def file_digest(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(path: str) -> object:
    """What changes whenever an image does, in any of its files, without reading its pixels."""
    try:
        if path.lower().endswith(".zarr"):
            return digest(sorted((str(file), _stamp(file)) for file in Path(path).rglob("*")))
        return [_stamp(path), *map(_stamp, _ome_parts(path))]
    except OSError:
        return None


def _ome_parts(path: str) -> list[Path]:
    """The files that an OME-TIFF names as holding its planes."""
    if path.lower().endswith((".ome.tif", ".ome.tiff")):
        import tifffile

        with suppress(Exception):  # Reading the image will name the damage.
            names = re.findall(r'FileName="([^"]+)"', str(tifffile.tiffcomment(path)))
            return [*filter(Path.exists, map(Path(path).with_name, sorted({*names})))]
    return []


def _stamp(path: PathLike) -> tuple[int, int, int]:
    status = os.stat(path)  # noqa: PTH116 - ten times as fast as Path.stat, and called for each file
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
