"""How often the permutation test finds a difference where there is none, and where there is."""

import itertools
from dataclasses import replace

import numpy as np
from timing import data_folder

import napari_tas as nt
from napari_tas.phenotype.sets import MeasuredSet

HALVINGS = 100


def false_positives(measured: MeasuredSet, halved: str, tested: str) -> list[bool]:
    """Split each class at random by the columns `halved`, and test by the columns `tested`."""
    rng, found = np.random.default_rng(0), []
    for name in measured.table["class"].unique():
        one = measured.only((measured.table["class"] == name).to_numpy())
        units = one.groups(halved)
        for _ in range(HALVINGS):
            half = rng.permutation(units.max() + 1) % 2
            halves = replace(one, table=one.table.assign(half=half[units]))
            result = nt.difference(halves, by="half", group=tested, permutations=199)
            found.append(result.p_value <= 0.05)
    return found


def main() -> None:
    measured = nt.measure_set(data_folder(__doc__) / "phenotypes" / "bbbc021" / "images.csv")
    print("| halves of one class, by | tested by | p ≤ 0.05 |\n|---|---|---|")
    for halved, tested in [("path", "path"), ("plate,well", "plate,well"), ("plate,well", "path")]:
        found = false_positives(measured, halved, tested)
        print(f"| {halved} | {tested} | {np.mean(found):.1%} of {len(found)} |")
    pairs = list(itertools.combinations(measured.table["class"].unique(), 2))
    differing = sum(nt.difference(measured, between=pair).p_value <= 0.05 for pair in pairs)
    print(f"\nDifferent classes, tested by well: p ≤ 0.05 for {differing} of {len(pairs)} pairs.")


if __name__ == "__main__":
    main()
