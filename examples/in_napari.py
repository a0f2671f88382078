"""Count dots and measure the nuclei in a napari window, as the widgets do."""

import napari

import napari_tas as nt
from napari_tas import plugin

field = nt.fish_field()  # For your own file: layers = viewer.open(path, plugin="napari-tas")
viewer = napari.Viewer()
layers = viewer.add_image(
    field.rgb(), channel_axis=-1, name=["red", "green", "DAPI"], colormap=["red", "green", "blue"]
)

counted = plugin.count_fish_dots(viewer, layers)
print(plugin.region_table(counted.nuclei)[["label", "count_red", "count_green", "excluded"]])

napari.run()
