"""Which images of dsb2018 are for training, and which for measuring."""

from pathlib import Path


def dsb2018(folder: Path, held_out: bool) -> list[Path]:
    """The seventh of the images that is held out, or the rest.

    File names are hashes, so their remainder is a random split that never changes.
    """
    images = sorted((folder / "nuclei" / "dsb2018" / "images").glob("*.png"))
    return [path for path in images if (int(path.stem, 16) % 7 == 0) == held_out]
