"""Time of a dot model on ten and on a hundred thousand candidates in a real image, on one core."""

import numpy as np
import pandas as pd
from timing import best_time, data_folder, use_one_core

import napari_tas as nt


def main() -> None:
    path = data_folder(__doc__) / "fish" / "cultured" / "SampleFISH.jpg"
    use_one_core()
    red, green, nuclear = next(nt.read_image(path).fields()).data
    probes = {"red": red, "green": green}
    found = nt.count_dots(nuclear, probes).dots
    # The verdicts only have to give a model: its time does not depend on them.
    labels = nt.DotLabels()
    marked = found.groupby("accepted").sample(100, random_state=0)
    verdicts = np.where(marked["accepted"], "real", "artefact")
    labels.mark(nt.DotImage(nuclear, probes), marked, verdicts)
    time = best_time(lambda: nt.train_dots(labels))
    print(f"| Training on 200 marks, with validation | {time:.2f} s |")

    model, random = nt.train_dots(labels), np.random.default_rng(0)
    for count in (10_000, 100_000):
        dots = pd.DataFrame(random.integers(nuclear.shape, size=(count, 2)), columns=["y", "x"])
        dots["probe"] = random.choice(list(probes), count)
        time = best_time(lambda dots=dots: model.dot_probabilities(dots, probes, nuclear))
        print(f"| Probabilities of {count:,} candidates, two probes | {time:.2f} s |")


if __name__ == "__main__":
    main()
