import numpy as np
import pytest
from scipy.spatial import KDTree

from napari_tas import InputError
from napari_tas.fish.tally import positions, regions_at
from napari_tas.simulate.fish import ARTEFACTS, fish_field


def test_the_seed_decides_the_field():
    first, again, other = (fish_field(seed, (160, 160), nuclei=2).rgb() for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_truth_describes_the_images():
    field = fish_field(0, counts={"red": 3, "green": 2}, fusions=1, artefacts=1)
    assert set(field.dots["kind"]) == {"real", *ARTEFACTS}
    assert field.nuclei[["count_red", "count_green"]].to_numpy().tolist() == [[3, 2]] * 20
    assert (regions_at(field.labels, positions(field.dots)) == field.dots["label"]).all()
    red, green = (positions(field.dots.query(f"real and probe == '{n}'")) for n in field.probes)
    assert field.probes["red"][*red.round().astype(int).T].min() > 500
    assert np.count_nonzero(KDTree(red).query(green)[0] <= 1.5) == 20


def test_nuclei_that_cannot_fit_are_refused():
    with pytest.raises(InputError, match="larger shape"):
        fish_field(0, (40, 40))
