name: napari-tas
display_name: TAS and FISH
visibility: public
categories: ["Image Processing", "Measurement", "Segmentation", "Annotation"]
contributions:
  commands:
    - id: napari-tas.adjacency
      title: Threshold adjacency (TAS)
      python_name: napari_tas.plugin.widgets.adjacency:AdjacencyWidget
    - id: napari-tas.measure
      title: Measure regions
      python_name: napari_tas.plugin.widgets.measure:MeasureWidget
    - id: napari-tas.classify
      title: Classify phenotypes
      python_name: napari_tas.plugin.widgets.phenotype.widget:ClassifyWidget
    - id: napari-tas.count_dots
      title: Count FISH dots
      python_name: napari_tas.plugin.widgets.fish.widget:CountDotsWidget
    - id: napari-tas.train_dots
      title: Train dot classifier
      python_name: napari_tas.plugin.widgets.dot_training.widget:TrainDotsWidget
    - id: napari-tas.batch
      title: Batch
      python_name: napari_tas.plugin.widgets.batch:BatchWidget
    - id: napari-tas.localisation_sample
      title: Open the simulated localisation field
      python_name: napari_tas.plugin.samples:localisation_sample
    - id: napari-tas.fish_sample
      title: Open the simulated FISH field
      python_name: napari_tas.plugin.samples:fish_sample
    - id: napari-tas.artefacts_sample
      title: Open the simulated FISH field with artefacts
      python_name: napari_tas.plugin.samples:artefacts_sample
    - id: napari-tas.read
      title: Open a microscope file or saved layers
      python_name: napari_tas.plugin.reader:get_reader
    - id: napari-tas.write
      title: Save layers with their tables
      python_name: napari_tas.plugin.writer:write
  readers:
    - command: napari-tas.read
      accepts_directories: true
      filename_patterns:
        ["*.nd2", "*.czi", "*.lif", "*.lsm", "*.zarr", "*.tif", "*.tiff", "*.btf", "*.tf8",
         "*.svs", "*.qptiff", "*.taslayers"]
  writers:
    - command: napari-tas.write
      display_name: Layers with their tables
      layer_types: ["image*", "labels*", "points*"]
      filename_extensions: [".taslayers"]
  widgets:
    - command: napari-tas.adjacency
      display_name: Threshold adjacency (TAS)
      tabify: true
    - command: napari-tas.measure
      display_name: Measure regions
      tabify: true
    - command: napari-tas.classify
      display_name: Classify phenotypes
      tabify: true
    - command: napari-tas.count_dots
      display_name: Count FISH dots
      tabify: true
    - command: napari-tas.train_dots
      display_name: Train dot classifier
      tabify: true
    - command: napari-tas.batch
      display_name: Batch
      tabify: true
  sample_data:
    - command: napari-tas.localisation_sample
      key: localisation
      display_name: Protein localisation (simulated)
    - command: napari-tas.fish_sample
      key: fish
      display_name: Two-colour FISH (simulated)
    - command: napari-tas.artefacts_sample
      key: artefacts
      display_name: FISH with artefacts, to train a dot classifier (simulated)
