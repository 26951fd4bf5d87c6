"""The 20 runs of aunn-dnn, here and in Keras: same network, days, batches and epochs, compiling included.

python benchmarks/keras_ensemble.py DATA [--keras-runs 20] [--backend tensorflow]

Keras needs h5py, which has no wheel for Python 3.15 and is built from source. On Debian, first run
`apt-get install libhdf5-dev pkg-config`.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np

import soilresponse as sr
from soilresponse.published.autoencoder import Autoencoder
from soilresponse.published.dnn import LAYOUT, daily_inputs, training_days
from soilresponse.published.training import BATCH, LEARNING_RATE, train
from soilresponse.records import to_sites

RUNS = 20
PAPERS_SITES = ("bellach", "etziken", "stuesslingen")


def training_table(folder):
    sites = to_sites(sr.read(folder / "solothurn"))
    autoencoder, inputs, suction = Autoencoder.fit(sites), [], []
    for site in sites:
        if site.name in PAPERS_SITES:
            days = training_days(site, clean=True)
            inputs.append(
                np.column_stack([daily_inputs(site)[days], np.full(len(days), autoencoder.value(site))])
            )
            suction.append(site.suction_kpa[days])
    both = np.column_stack([np.concatenate(inputs), np.concatenate(suction)])
    both = ((both - both.mean(axis=0)) / both.std(axis=0)).astype(np.float32)
    return both[:, :-1], both[:, -1]


def keras_run(keras, x, y, held, epochs):
    """The best holdout loss of one run."""
    layers = [keras.layers.Dense(width, activation="relu") for width in LAYOUT.hidden]
    layers.insert(LAYOUT.normalise_after, keras.layers.BatchNormalization())
    model = keras.Sequential([keras.Input(x.shape[1:]), *layers, keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(LEARNING_RATE), "mse")
    keep_best = keras.callbacks.EarlyStopping(patience=epochs, restore_best_weights=True)
    options = {"batch_size": BATCH, "epochs": epochs, "callbacks": [keep_best], "verbose": 0}
    return min(
        model.fit(x[~held], y[~held], validation_data=(x[held], y[held]), **options).history["val_loss"]
    )


def timed(work):
    start = np.array([time.perf_counter(), time.process_time()])
    outcome = work()
    return outcome, np.array([time.perf_counter(), time.process_time()]) - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keras-runs", type=int, default=2, choices=range(1, RUNS + 1), metavar="1..20")
    parser.add_argument("--backend", default="jax", choices=("jax", "tensorflow"))
    options = parser.parse_args()
    os.environ["KERAS_BACKEND"] = options.backend
    import keras

    x, y = training_table(options.data)
    ours, our_seconds = timed(lambda: train(x, y, LAYOUT, seed=0, members=RUNS))
    typical = np.argsort(np.abs(ours.epochs - ours.epochs.mean()))[: options.keras_runs]
    keras.utils.set_random_seed(0)
    losses, seconds = timed(
        lambda: [keras_run(keras, x, y, ours.holdout[i], int(ours.epochs[i])) for i in typical]
    )
    seconds *= RUNS / len(typical)

    print(f"{len(x)} days; {RUNS} runs of {ours.epochs.min()} to {ours.epochs.max()} epochs")
    if len(typical) < RUNS:
        print(f"Keras' time is scaled from the {len(typical)} runs nearest to the average length.")
    print(f"{'':28}{'wall s':>8}{'CPU s':>8}  holdout loss of the runs compared")
    for name, (wall, cpu), loss in (
        ("soilresponse", our_seconds, ours.holdout_loss[typical]),
        (f"Keras {keras.__version__} on {options.backend}", seconds, losses),
    ):
        print(f"{name:28}{wall:8.1f}{cpu:8.1f}  {np.mean(loss):.4f}")
    print("{:28}{:8.0f}{:8.0f}".format("times faster", *(seconds / our_seconds)))


if __name__ == "__main__":
    main()
