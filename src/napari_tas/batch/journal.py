"""Finished results on disk, so that a broken run loses none and memory holds none."""

import zlib
from pathlib import Path
from typing import Self

from napari_tas.core.errors import InputError


class Journal:
    """An append-only file of lines: checksum, key, payload.

    A line that a crash or a full disk cut short fails its checksum, and counts as not written.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: dict[str, int] = {}
        self._file = path.open("a+b")
        self._file.seek(0)
        offset = 0
        for line in self._file:
            if entry := _parse(line):
                self._offsets[entry[0]] = offset
            offset += len(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def add(self, key: str, payload: bytes) -> None:
        """Store `payload`, which holds no line break. Once this returns, a kill cannot lose it."""
        entry = b"%s %s" % (key.encode(), payload)
        line = b"%08x %s\n" % (zlib.crc32(entry), entry)
        self._file.write(b"\n" + line)  # The first break ends a line that was cut short.
        self._file.flush()
        self._offsets[key] = self._file.tell() - len(line)

    def __getitem__(self, key: str) -> bytes:
        self._file.seek(self._offsets[key])
        entry = _parse(self._file.readline())
        if entry is None or entry[0] != key:
            raise InputError(f"{self._path} changed during the run. Run one job for each output.")
        return entry[1]


def _parse(line: bytes) -> tuple[str, bytes] | None:
    checksum, _, entry = line.removesuffix(b"\n").partition(b" ")
    key, _, payload = entry.partition(b" ")
    return (key.decode(), payload) if key and checksum == b"%08x" % zlib.crc32(entry) else None
