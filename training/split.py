"""Which images of dsb2018 serve which purpose."""

from pathlib import Path


def dsb2018(folder: Path, parts: list[str]) -> list[Path]:
    """The images of the parts "train", "validation" and "test".

    File names are hashes, so their remainder is a random split that never changes.
    """
    names = ["test", "validation", *["train"] * 5]
    images = sorted((folder / "nuclei" / "dsb2018" / "images").glob("*.png"))
    return [path for path in images if names[int(path.stem, 16) % len(names)] in parts]
