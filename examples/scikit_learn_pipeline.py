"""Use the features in a scikit-learn pipeline, with a classifier of your choice."""

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import napari_tas as nt

classes = ["golgi", "vesicles"] * 6
images = [
    nt.localisation_field([name], seed, shape=(96, 96)).protein for seed, name in enumerate(classes)
]

pipeline = make_pipeline(
    nt.FeatureExtractor(["tas", "haralick"]), StandardScaler(), LogisticRegression()
)
print("Accuracy on simulated images:", cross_val_score(pipeline, images, classes, cv=3).mean())
