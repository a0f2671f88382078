"""Count a two-colour FISH sample of several fields, score it, and write its report."""

from pathlib import Path

import imageio.v3 as iio

import napari_tas as nt

# A simulated stand-in for your own folder: one sample, with five red signals to two green.
sample = Path("case-1")
sample.mkdir(exist_ok=True)
for seed in range(2):
    field = nt.fish_field(seed, nuclei=16, counts={"red": 5, "green": 2})
    iio.imwrite(sample / f"field-{seed}.png", field.rgb())

probes = {"HER2": "red", "CEP17": "green"}
nt.fish_files(sample, "results", probe=probes, assay="her2", overwrite=True)

(score,) = nt.score("results/nuclei.csv", assay="her2")
print(score, "The report is results/report.html.", sep="\n")
