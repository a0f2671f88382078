import re
from html.parser import HTMLParser

import dask.array as da
import numpy as np
import pytest

from napari_tas.fish.report.html import PICTURED_FIELDS, write_report
from napari_tas.fish.report.painter import Marks, Painter
from napari_tas.fish.report.pictures import summarise_field
from napari_tas.fish.report.styles import probe_styles
from napari_tas.fish.review.session import Review
from support.counts import three_nuclei


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text = re.sub(r"\s+", " ", f"{self.text} {data}")


def test_report_is_complete_and_self_contained(tmp_path):
    review = Review()
    review.add(field := three_nuclei())
    field.decide(2, counts={"red": 2})
    review.report(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    for expected in (
        "FISH report: slide",
        "For research use",
        "2R2G 1 50.0% 1.3–98.7%",
        "out of focus 1",
        " 1.tif 2 3R1G 2R1G",
        "✎#2 2R1G",
        "slide/1.tif 3 2 pixels",
        "merge doublets: True",
        "numpy:",
    ):
        assert expected in page.text
    assert [link[:23] for link in page.links] == ["data:image/jpeg;base64,"] * 4


def test_names_stay_text(tmp_path):
    review = Review()
    review.add(three_nuclei("</style><i>{{ 7*7 }}/<script>.tif", probes=("<video>", '"><u>')))
    review.report(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert not page.tags & {"i", "script", "video", "u"}
    assert "<i>{{ 7*7 }}/<script>.tif" in page.text


def test_every_field_is_listed_but_pictures_are_bounded(tmp_path):
    review = Review()
    review.add(field := three_nuclei())
    summary = summarise_field(field.result, field.nuclear, field.images, "")
    fields = (summary.model_copy(update={"name": f"f{n}.tif"}) for n in range(30))
    write_report(tmp_path / "report.html", review.score(), fields, failures=["bad.tif: cut off"])
    page = Page(tmp_path / "report.html")
    assert len(page.links) == 4 * PICTURED_FIELDS
    assert "f29.tif" in page.text
    assert "bad.tif: cut off" in page.text


def test_lazy_stacks_with_nan_are_drawn_like_their_projection():
    field = three_nuclei()
    stacks = {
        name: da.from_array(np.stack([image, image * np.nan]), chunks=40)
        for name, image in field.images.items()
    }
    flat = summarise_field(field.result, field.nuclear, field.images, "")
    assert summarise_field(field.result, field.nuclear, stacks, "") == flat
    assert summarise_field(field.result, field.nuclear, {}, "") != flat


def test_a_thumbnail_marks_its_own_dots_where_they_are():
    field = three_nuclei()
    marks = Marks.of(field.dots)
    painter = Painter(None, {}, marks, field.probes)
    picture = painter.nucleus(field.labels, field.nuclei.iloc[2], marks)
    marked = np.argwhere((picture == (0xFF, 0x4D, 0x94)).all(axis=-1))
    assert marked.mean(axis=0) == pytest.approx([64, 64], abs=1)
    assert np.ptp(marked) < 20


def test_probes_differ_in_shape_and_keep_the_colour_of_their_name():
    styles = probe_styles(["HER2", "Green", "red", "other"])
    assert len({style.symbol for style in styles.values()}) == 4
    assert styles["Green"] == probe_styles(["green"])["green"] == probe_styles(["a_FITC"])["a_FITC"]
