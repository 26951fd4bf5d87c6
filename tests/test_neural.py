import subprocess
import sys

import numpy as np
import pytest

from soilresponse.published import training
from soilresponse.published.network import Architecture, Ensemble
from soilresponse.published.training import LEARNING_RATE, PATIENCE, train

LAYOUT = Architecture((16, 16, 8), normalise_after=2)
NOISE = 0.1


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.normal([10_000, 0], [20, 0.01], (1500, 2))
    truth = np.sin((x[:, 0] - 10_000) / 20) * x[:, 1] * 100
    return x, truth + rng.normal(0, NOISE, len(x)), truth


@pytest.fixture(scope="module")
def trained(table):
    return train(*table[:2], LAYOUT, seed=1, members=3)


def test_it_learns_a_known_function_from_badly_scaled_inputs(table, trained):
    """Another processor's rounding acts like another seed: the error runs from 0.05 to 0.08 over seeds."""
    x, _, truth = table
    members = trained.network.predict(x)[..., 0]
    assert np.sqrt(np.mean((members.mean(axis=0) - truth) ** 2)) < NOISE
    assert not np.allclose(members[0], members[1])


def test_numpy_gives_the_holdout_loss_of_the_best_epoch(table, trained):
    x, y, _ = table
    errors = (trained.network.predict(x)[..., 0] - y) ** 2
    assert trained.holdout.sum(axis=1).tolist() == [450] * 3
    np.testing.assert_allclose(errors.mean(axis=1, where=trained.holdout), trained.holdout_loss, rtol=1e-3)


def test_a_long_table_is_sampled_throughout():
    x = np.linspace(-2, 2, 8 * training.MOST_EPOCH_ROWS)[:, None]
    long = train(x, np.sin(2 * x[:, 0]), LAYOUT, epochs=20, seed=0)
    errors = (long.network.predict(x)[0, :, 0] - np.sin(2 * x[:, 0])) ** 2
    assert errors.mean() < 0.01
    assert long.holdout_loss[0] == pytest.approx(errors.mean(), rel=0.05)


def test_training_stops_a_patience_after_the_best_epoch(table):
    full = train(*table[:2], LAYOUT, seed=2)
    best = int(full.epochs[0]) - PATIENCE
    losses = [train(*table[:2], LAYOUT, epochs=n, seed=2).holdout_loss[0] for n in (best - 1, best)]
    assert losses[0] > losses[1] == full.holdout_loss[0]


def test_the_first_step_is_adams(table):
    """Adam's first step moves every weight that has a slope by the learning rate."""
    x, y = table[0][:32], table[1][:32]
    before, after = (train(x, y, LAYOUT, epochs=n, seed=0, holdout=0).network for n in (0, 1))
    np.testing.assert_allclose(np.abs(after.weights["w1"] - before.weights["w1"]), LEARNING_RATE, rtol=1e-2)


def test_other_lengths_and_member_counts_compile_nothing(table, trained):
    compiled = training._fit._cache_size()
    train(table[0][:777], table[1][:777], LAYOUT, epochs=1, seed=0, members=5)
    assert training._fit._cache_size() == compiled


def test_held_out_rows_are_not_learnt_from(table):
    x, y, _ = table
    held = np.arange(len(x))[None] % 3 == 0
    one, other = (
        train(x, target, LAYOUT, epochs=1, seed=0, holdout=held).network.predict(x)
        for target in (y, np.where(held[0], 1e6, y))
    )
    np.testing.assert_array_equal(one, other)


def test_weights_tilt_the_mean():
    y = np.arange(2000) % 2.0
    run = train(
        np.ones((2000, 2)),
        y,
        LAYOUT,
        epochs=60,
        seed=0,
        holdout=0,
        sample_weight=1 + 2 * y,
    )
    assert run.network.predict(np.ones((1, 2))).item() == pytest.approx(0.75, abs=0.05)


def test_a_missing_input_gives_no_answer_and_cannot_be_learnt_from(trained):
    x = np.array([[10_000, 0], [np.nan, 0]])
    assert np.isnan(trained.network.predict(x)[0, :, 0]).tolist() == [False, True]
    with pytest.raises(ValueError, match="missing inputs"):
        train(x, np.zeros(2), LAYOUT, seed=0)


def test_a_stored_network_predicts_the_same_and_a_damaged_one_is_refused(table, trained):
    header, arrays = trained.network.stored("a_")
    again = Ensemble.restored(header, arrays, "a_")
    np.testing.assert_array_equal(again.predict(table[0]), trained.network.predict(table[0]))
    with pytest.raises(ValueError):
        Ensemble.restored(header, arrays | {"a_w2": arrays["a_w2"][:, 1:]}, "a_")


def test_predicting_loads_no_jax():
    code = "import sys, soilresponse.published.dnn; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
