"""The one trainer: Adam with early stopping. Importing it loads JAX.

An ensemble's members share one compiled loop and run side by side on the cores. Batching them with `vmap`
takes twice as long, since it keeps to one core and every member must run until the last has stopped.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from soilresponse.compiled import side_by_side
from soilresponse.published.network import Architecture, Ensemble, Weights, forward
from soilresponse.records import Bools, Floats, Ints

# Literature: both papers.
HOLDOUT = 0.3  # share of the rows

# Keras' defaults, since the papers give none.
BATCH = 32  # rows
LEARNING_RATE = 1e-3
MOMENTUM = 0.99  # of batch normalisation's running moments
ADAM_EPSILON = 1e-7

# Judgement, mostly for speed.
PATIENCE = 30  # epochs without a better holdout loss
LEAST_ROWS = 8192  # rows are padded to a power of two, at least this one, so that lengths share compiled code
MOST_EPOCH_ROWS = 16384  # of more, each epoch takes another sample, so that long records train no longer
MOST_HELD_ROWS = 8192  # more are thinned: they would not stop the training at a better epoch
HOLDOUT_BLOCK = 256  # rows
STRIDES = 64  # ways of stepping through a member's shuffled rows; each epoch takes the next


class Training(NamedTuple):
    """A trained ensemble, with each member's weights from its best epoch."""

    network: Ensemble
    epochs: Ints  # that each member ran
    holdout_loss: Floats  # each member's best; NaN without a holdout
    holdout: Bools  # (member, row)


class _Rows(NamedTuple):
    """One member's rows: those to learn from, shuffled, then those held out."""

    order: Any
    weight: Any  # in that order; 1 on average while learning, and 1 in all for the holdout
    learning: Any  # how many
    held: Any
    strides: Any
    seed: Any  # of a variational code's noise


def train(
    inputs: Floats,
    targets: Floats,
    layout: Architecture,
    *,
    seed: int | np.random.Generator,
    members: int = 1,
    epochs: int = 1000,
    holdout: float | Bools = HOLDOUT,
    sample_weight: Floats | float = 1.0,
    standardise: bool = True,
    divergence_weight: float = 0.0,
) -> Training:
    """Minimise the squared error, for finite inputs (row, input) and targets (row) or (row, output).

    Missing targets count for nothing. `holdout` is a share, drawn anew for each member, or a mask on
    (member, row); without one, all `epochs` run and the last counts. Weights are positive, one for each row.
    `divergence_weight` is that of a variational code's divergence from the standard normal.
    """
    if not np.isfinite(inputs).all():
        raise ValueError("a network cannot learn from rows with missing inputs")
    rng, count = np.random.default_rng(seed), len(inputs)
    held = draw_holdout(count, members, rng, holdout) if isinstance(holdout, float | int) else holdout
    centre, scale = np.zeros(inputs.shape[1]), np.ones(inputs.shape[1])
    if standardise:
        seen = inputs[~held.all(axis=0)]
        centre[:], scale[:] = seen.mean(axis=0), np.where(np.ptp(seen, axis=0) > 0, seen.std(axis=0), 1)

    size = max(LEAST_ROWS, 1 << (count - 1).bit_length())
    x, y = (jax.device_put(_padded(v, size)) for v in ((inputs - centre) / scale, targets.reshape(count, -1)))
    starts = [layout.initial(inputs.shape[1], rng) for _ in range(members)]
    rows = [_arrange(own, np.broadcast_to(sample_weight, count), size, rng) for own in held]

    def fit(member: int) -> tuple[Weights, int, float]:
        return jax.device_get(_fit(starts[member], x, y, rows[member], epochs, divergence_weight, layout))

    best, ran, lowest = zip(*side_by_side(fit, range(members)), strict=True)
    weights = {name: np.stack([own[name] for own in best]) for name in best[0]}
    network = Ensemble(layout, weights, centre, scale)
    return Training(network, np.array(ran), np.where(held.any(axis=1), lowest, np.nan), held)


def draw_holdout(rows: int, members: int, rng: np.random.Generator, share: float = HOLDOUT) -> Bools:
    """A random share of the rows for each member, on (member, row)."""
    return rng.permuted(np.tile(np.arange(rows) < round(share * rows), (members, 1)), axis=1)


def _padded(values: Any, size: int, dtype: type = np.float32) -> Any:
    padded = np.zeros((size, *values.shape[1:]), dtype)
    padded[: len(values)] = values
    return padded


def _arrange(held: Bools, weight: Floats, size: int, rng: np.random.Generator) -> _Rows:
    """Shuffle once. Stepping through by a stride coprime to the count then reshuffles at no cost."""
    learning, scored = rng.permutation(np.flatnonzero(~held)), np.flatnonzero(held)
    scored, count = scored[:: len(scored) // (MOST_HELD_ROWS + 1) + 1], len(learning)
    order = np.concatenate([learning, scored])
    strides = np.arange(1, min(count + 1, 2**30 // count))  # products must fit 32 bits
    return _Rows(
        _padded(order, size, np.int32),
        _padded(weight[order] / np.where(held[order], weight[scored].sum(), weight[~held].mean()), size),
        np.int32(count),
        np.int32(len(scored)),
        rng.choice(strides[np.gcd(strides, count) == 1], STRIDES).astype(np.int32),
        rng.integers(2**31, dtype=np.int32),
    )


@partial(jax.jit, static_argnames="layout")
def _fit(
    start: Weights, x: Any, y: Any, rows: _Rows, epochs: int, divergence_weight: float, layout: Architecture
) -> tuple[Weights, Any, Any]:
    """All of one member's epochs in one compiled loop.

    Its weights are one vector, so that Adam is one kernel and not one for each layer. Batch normalisation's
    running moments travel in it too: in the place of a slope they get the batch's own moments.
    """
    first, named = ravel_pytree(start)
    entries = np.concatenate([np.repeat(name, start[name].size) for name in sorted(start)])
    running = np.isin(entries, ("mean", "variance"))
    adam = optax.adam(LEARNING_RATE, eps=ADAM_EPSILON)
    steps = (jnp.minimum(rows.learning, MOST_EPOCH_ROWS) + BATCH - 1) // BATCH

    def weighted_loss(weights: Weights, at: Any, weight: Any, training: bool, noise: Any = 0.0) -> Any:
        picked = rows.order[at]
        outputs, code, moments = forward(jnp, layout, weights, x[picked], training=training, noise=noise)
        each = (jnp.where(jnp.isnan(y[picked]), 0, outputs - y[picked]) ** 2).mean(axis=-1)
        if layout.variational:
            mean, log_variance = jnp.split(code, 2, axis=-1)
            divergence = (mean**2 + jnp.exp(log_variance) - log_variance - 1).sum(axis=-1) / 2
            each += divergence_weight * divergence
        return (each * weight).sum(), moments

    def run_step(epoch: Any, step: Any, carried: tuple[Any, Any]) -> tuple[Any, Any]:
        weights, memory = carried
        at = ((step * BATCH + jnp.arange(BATCH)) * rows.strides[epoch % STRIDES] + epoch) % rows.learning
        noise: Any = 0.0
        if layout.variational:
            key = jax.random.fold_in(jax.random.key(rows.seed), epoch * steps + step)
            noise = jax.random.normal(key, (BATCH, layout.hidden[layout.code_layer - 1]))
        slopes, moments = jax.grad(weighted_loss, has_aux=True)(
            named(weights), at, rows.weight[at] / BATCH, True, noise
        )
        slopes, _ = ravel_pytree(slopes | moments)
        moves, memory = adam.update(slopes, memory)
        averaged = MOMENTUM * weights + (1 - MOMENTUM) * slopes
        return jnp.where(running, averaged, weights + moves), memory

    def holdout_loss(weights: Weights) -> Any:
        def add(block: Any, total: Any) -> Any:
            held = block * HOLDOUT_BLOCK + jnp.arange(HOLDOUT_BLOCK)
            at = rows.learning + jnp.minimum(held, rows.held - 1)
            return total + weighted_loss(weights, at, (held < rows.held) * rows.weight[at], False)[0]

        return jax.lax.fori_loop(0, (rows.held + HOLDOUT_BLOCK - 1) // HOLDOUT_BLOCK, add, 0.0)

    def run_epoch(state: tuple[Any, ...]) -> tuple[Any, ...]:
        epoch, waited, weights, memory, best, lowest = state
        weights, memory = jax.lax.fori_loop(0, steps, partial(run_step, epoch), (weights, memory))
        score = holdout_loss(named(weights))
        better = (score < lowest) | (rows.held == 0)
        best, lowest = jnp.where(better, weights, best), jnp.where(better, score, lowest)
        return epoch + 1, jnp.where(better, 0, waited + 1), weights, memory, best, lowest

    def unfinished(state: tuple[Any, ...]) -> Any:
        epoch, waited, *_ = state
        return (epoch < epochs) & (waited < PATIENCE)

    state = (0, 0, first, adam.init(first), first, jnp.inf)
    ran, *_, best, lowest = jax.lax.while_loop(unfinished, run_epoch, state)
    return named(best), ran, lowest
