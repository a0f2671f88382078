import numpy as np
from matplotlib.backend_bases import MouseEvent

import napari_tas as nt
from napari_tas.plugin.widgets.batch import BatchWidget
from support.folders import write_images


def test_from_a_folder_to_a_well_and_to_the_command_line(
    tmp_path, viewer, dock, settle, cli, qtbot
):
    names = [f"{well}_s{s}_w{w}.tif" for well in ("A01", "B03") for s in (1, 2) for w in (1, 2)]
    images = list(write_images(tmp_path / "plate", names).values())
    widget = dock(BatchWidget)
    widget.run_button.click()
    assert "Choose a folder" in widget.message.text()

    widget.images.setText(str(tmp_path / "plate"))
    widget.forms["features"].show_values({"features": ("tas",), "margin": 20})
    widget.preview_button.click()
    assert "8 files, joined to 4" in settle(widget)
    widget.run_button.click()
    assert "plate-features.csv" in settle(widget)
    in_b03 = [nt.tas(images[index], margin=20)[0] for index in (4, 6)]
    np.testing.assert_allclose(widget.plate.means[1, 2], np.mean(in_b03))

    plot = widget.plate.plot
    for first in (4, 6):
        x, y = plot.figure.axes[0].transData.transform((2, 1))
        plot.callbacks.process(
            "button_press_event", MouseEvent("button_press_event", plot, x, y, 1)
        )
        settle(widget)
        np.testing.assert_array_equal(
            [each.data for each in viewer.layers], images[first : first + 2]
        )

    widget.forms["features"].show_values({"margin": 25})
    widget.confirm = lambda _: True
    widget.run_button.click()
    qtbot.waitUntil(lambda: "The results are in" in widget.message.text() and not widget.busy)
    widget.ask_save = widget.ask_open = lambda *_: tmp_path / "saved.json"
    widget.save_settings()
    cli(
        "features",
        tmp_path / "plate",
        "--settings",
        tmp_path / "saved.json",
        "-o",
        tmp_path / "b.csv",
    )
    assert (tmp_path / "b.csv").read_bytes() == (tmp_path / "plate-features.csv").read_bytes()
    widget.forms["features"].show_values({"margin": 1})
    widget.job.setCurrentIndex(2)
    widget.load_settings()
    assert (widget.command, widget.settings().margin) == ("features", 25)
