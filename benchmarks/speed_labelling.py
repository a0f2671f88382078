"""From a click to new colours on 1,000 simulated cells, apart from drawing the canvas."""

from napari.components import ViewerModel
from timing import best_time, use_one_core

from napari_tas import plugin
from napari_tas.simulate.localisation import localisation_field


def main() -> None:
    use_one_core()
    viewer, field = ViewerModel(), localisation_field(shape=(2992, 2904))
    image = viewer.add_image(field.data, channel_axis=0)
    labeller = plugin.label_cells(viewer, image, viewer.add_labels(field.cells))
    labelled = 0
    for wanted in (20, 300):
        for row in range(labelled, wanted):
            labeller.mark_row(row, field.classes[row + 1])
        labelled = wanted
        seconds = best_time(lambda: labeller.mark(1, field.classes[1]))
        print(f"| {len(field.classes)} cells, {wanted} labelled | {seconds * 1e3:.0f} ms |")


if __name__ == "__main__":
    main()
