name: napari-tas
display_name: TAS and FISH
