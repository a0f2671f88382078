from .adjacency import threshold_adjacency as threshold_adjacency
from .batch import open_well as open_well
from .measure import measure_regions as measure_regions
from .outputs import export_table as export_table
from .outputs import region_table as region_table
from .writer import save_layers as save_layers
