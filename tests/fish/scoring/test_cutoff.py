import pytest

import napari_tas as nt
from support.counts import counts


def test_a_control_whose_probe_failed_sets_no_cutoff():
    normal = counts("target control", (195, 2, 2), (5, 1, 2))
    failed = counts("target control", (40, 2, 2), (160, 1, 2))
    with pytest.raises(nt.InputError, match=r"80\.0% .* abnormal"):
        nt.derive_cutoff([normal, failed], assay="deletion")
