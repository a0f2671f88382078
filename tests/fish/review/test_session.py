import json
from pathlib import Path

import pandas as pd
import pytest

import napari_tas as nt
from napari_tas.fish.scoring.settings import ScoreSettings
from support.counts import mutations, red_counts, three_nuclei

FIXTURE = Path(__file__).parents[2] / "fixtures" / "review.json"
FUSION = ScoreSettings(assay="fusion", role={"A": "red", "B": "green"}, min_nuclei=2)


def review_of(*paths):
    review = nt.Review(FUSION)
    for path in paths:
        review.add(three_nuclei(path))
    return review


def test_fields_are_pooled_by_folder_or_by_name_only():
    review = review_of("a/1.tif", "a/2.tif", "b/1.tif", "Image", "Image 2")
    sizes = {name: review.score(name).nuclei for name in review.samples()}
    assert sizes == {"a": 4, "b": 2, "Image": 2, "Image 2": 2}
    review.fields[-1].sample = "Image"
    assert review.score("Image").nuclei == 4
    with pytest.raises(nt.InputError, match="Name the sample"):
        review.score()


def test_exported_tables_score_the_same(tmp_path):
    review = review_of("a/1.tif", "a/2.tif")
    review.fields[0].decide(2, counts={"fused": 1})
    review.fields[1].decide(1, counts={"red": 1})
    review.fields[1].set_points("green", [(10, 12), (20, 10), (20, 49)])
    review.export(tmp_path)
    assert review.score().estimates[0].numerator == 4
    assert nt.score(tmp_path / "nuclei.csv", settings=FUSION) == [review.score()]


def test_a_saved_review_resumes_where_it_was(tmp_path):
    review = review_of("a/1.tif")
    (field,) = review.fields
    field.decide(1, excluded=True)
    field.labels[40:51, 40:51] = 4
    field.set_labels(field.labels)
    assert review.unsaved
    review.save(tmp_path / "review.json")
    resumed = nt.Review.load(tmp_path / "review.json")
    assert not review.unsaved
    assert resumed.score() == review.score()
    pd.testing.assert_frame_equal(resumed.table(), review.table(), check_dtype=False)
    again = three_nuclei("a/1.tif")
    again.adopt(resumed.fields[0])
    assert red_counts(again) == [2, 3, 1, 1]


def test_the_stored_fixture_gives_the_same_score():
    score = nt.Review.load(FIXTURE).score()
    assert [each.name for each in score.patterns] == ["2R2G", "4R1G", "1R0G"]
    assert [each.label for each in score.corrections] == ["2", "4"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shape": [10**6, 10**6]}, "larger than a review can hold"),
        ({"shape": [10, 10]}, "outside its field"),
        ({"automatic_outlines": "label,z,y,x,length\n9,0,1,1,1\n"}, "not those of its outlines"),
        ({"dots": "y,x\n1,2\n"}, "damaged"),
    ],
)
def test_a_faulty_review_is_explained(tmp_path, change, message):
    content = json.loads(FIXTURE.read_text(encoding="utf-8"))
    content["fields"][0] |= change
    (tmp_path / "review.json").write_text(json.dumps(content))
    with pytest.raises(nt.InputError, match=message):
        nt.Review.load(tmp_path / "review.json")
    (tmp_path / "review.json").write_text(json.dumps(content | {"version": 2}))
    with pytest.raises(nt.InputError, match="newer"):
        nt.Review.load(tmp_path / "review.json")


def test_damaged_reviews_open_or_are_refused(tmp_path):
    refused = 0
    for text in mutations(FIXTURE.read_text(encoding="utf-8"), 60):
        (tmp_path / "review.json").write_text(text, encoding="utf-8")
        try:
            nt.Review.load(tmp_path / "review.json").score()
        except nt.InputError:
            refused += 1
    assert refused > 20


def test_a_review_too_large_to_open_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_tas.fish.review.session.MAX_NUCLEUS_PIXELS", 2000)
    review = review_of("a/1.tif", "a/2.tif")
    review.fields[0].decide(1, excluded=True)
    with pytest.raises(nt.InputError, match="larger than a review can hold"):
        review.save(tmp_path / "review.json")
    assert review.unsaved
