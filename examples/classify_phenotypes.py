"""Train on class folders, look at the errors, and classify a folder of new images."""

import pandas as pd

import napari_tas as nt

# Simulated stand-ins for your own folders.
classes = ["golgi", "vesicles"]
training = nt.write_training_set("training-images", classes, per_class=6, shape=(96, 96))
unseen = nt.write_training_set("new-images", classes, per_class=2, shape=(96, 96), seed=100)

model = nt.train(training)
print(model.evaluation)
model.save("organelles.tasmodel")

result = nt.predict_files("organelles.tasmodel", unseen, "predictions.csv", overwrite=True)
print(pd.read_csv(result.table)[["path", "prediction", "confidence"]])
