from pathlib import Path

import pytest

import napari_tas as nt
from napari_tas.fish.scoring.assay import built_in_assays, load_assay
from support.counts import counts, mutations

FIXTURE = Path(__file__).parents[2] / "fixtures" / "assay.toml"
HER2 = built_in_assays()["her2"].read_text(encoding="utf-8")


def test_a_labs_own_assay():
    (score,) = nt.score(counts("CEP8", (5, 3), (9, 4), (186, 2)), assay=str(FIXTURE))
    assert score.summary == "Positive: 2.5% of nuclei are abnormal (cut-off 2.5%)"


@pytest.mark.parametrize("name", built_in_assays())
def test_built_in_assays_survive_saving(name, tmp_path):
    load_assay(name).save(tmp_path / "copy.toml")
    assert load_assay(tmp_path / "copy.toml") == load_assay(name)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "newer"),
        ("min = 4, below = 6", "min = 4, below = 5", "ratio 0 with mean 5 lies in 0 groups"),
        ("min_nuclei", "min_nucleus", "min_nucleus: there is no such name"),
        ('"HER2", "CEP17"', '"HER2"', "exactly two probes"),
        ("[rule]", "[rule", "not an assay file"),
    ],
)
def test_a_faulty_assay_is_explained(tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text(HER2.replace(old, new), encoding="utf-8")
    with pytest.raises(nt.InputError, match=message):
        load_assay(tmp_path / "mine.toml")


def test_damaged_assays_score_or_are_refused(tmp_path):
    refused = 0
    for text in mutations(HER2, 100):
        (tmp_path / "mine.toml").write_text(text, encoding="utf-8")
        try:
            nt.score(counts("HER2 CEP17", (20, 4, 2)), assay=str(tmp_path / "mine.toml"))
        except nt.InputError:
            refused += 1
    assert refused > 30
