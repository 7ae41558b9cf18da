"""Trains a small classifier with Keras 3.

KERAS_BACKEND=jax python examples/keras_fit.py
"""

import os

os.environ.setdefault("KERAS_BACKEND", "torch")

import keras
import numpy as np

from reporting.integrations.keras import ReportingCallback

keras.utils.set_random_seed(0)
x = np.random.randn(800, 4).astype("float32")
y = (x.sum(1) > 0).astype("float32")

model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(8, "relu"), keras.layers.Dense(1, "sigmoid")])
model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])

callback = ReportingCallback(hooks=["console"], base_dir="out", every=5)
model.fit(x[:640], y[:640], epochs=3, validation_split=0.2, callbacks=[callback], verbose=0)
model.evaluate(x[640:], y[640:], callbacks=[callback], verbose=0)
callback.reporter.done()
