"""The one dense network. Its forward pass runs on NumPy or JAX, so that predicting needs no JAX."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from soilresponse.records import Floats

Weights = Mapping[str, Any]  # NumPy or JAX arrays by name
VARIANCE_FLOOR = 1e-3  # of batch normalisation; the value in Keras
BLOCK_ROWS = 2048  # of all members together; predicting in blocks keeps activations in the processor's cache


@dataclass(frozen=True)
class Architecture:
    """The shape of a network. Hidden layers are ReLU and count from 1; the output layer is linear."""

    hidden: tuple[int, ...]
    outputs: int = 1
    normalise_after: int = 0  # batch normalisation follows this hidden layer; 0 for none
    code_layer: int = 0  # this hidden layer is an autoencoder's linear bottleneck; 0 for none
    variational: bool = False  # the bottleneck gives a mean and a log variance

    def initial(self, inputs: int, rng: np.random.Generator) -> dict[str, Floats]:
        """One member's weights before training: uniform after Glorot and Bengio (2010), biases zero."""
        weights: dict[str, Floats] = {}
        for layer, width in enumerate((*self.hidden, self.outputs), 1):
            units = 2 * width if self.variational and layer == self.code_layer else width
            limit = np.sqrt(6 / (inputs + units))
            weights[f"w{layer}"] = rng.uniform(-limit, limit, (inputs, units))
            weights[f"b{layer}"] = np.zeros((1, units))
            if layer == self.normalise_after:
                weights |= {name: np.ones((1, width)) for name in ("gain", "variance")}
                weights |= {name: np.zeros((1, width)) for name in ("shift", "mean")}
            inputs = width
        return weights


class Pass(NamedTuple):
    """What a forward pass gives."""

    outputs: Any
    code: Any  # the bottleneck's values; if variational, their means and then their log variances
    moments: dict[str, Any]  # the batch's own mean and variance, while training


def forward(
    xp: ModuleType,
    layout: Architecture,
    weights: Weights,
    x: Any,
    *,
    training: bool = False,
    noise: Any = 0.0,
) -> Pass:
    """Run standardised rows through the layers. `xp` is numpy or jax.numpy; `noise` samples the code.

        a hidden layer:       x = max(x W + b, 0)
        batch normalisation:  x = gain (x - mean) / sqrt(variance + 0.001) + shift
        a variational code:   x = its mean + noise · exp(its log variance / 2)

    The moments are the batch's own while `training`, and else their running means.
    """
    code, moments = None, {}
    for layer, width in enumerate((*layout.hidden, layout.outputs), 1):
        x = x @ weights[f"w{layer}"] + weights[f"b{layer}"]
        if layer == layout.code_layer:
            code = x
            if layout.variational:
                x = code[..., :width] + noise * xp.exp(code[..., width:] / 2)
        elif layer <= len(layout.hidden):
            x = x * (x > 0)
        if layer == layout.normalise_after:
            if training:
                mean = x.mean(axis=-2, keepdims=True)
                moments = {"mean": mean, "variance": ((x - mean) ** 2).mean(axis=-2, keepdims=True)}
            seen = moments or weights
            gain = weights["gain"] * (seen["variance"] + VARIANCE_FLOOR) ** -0.5
            x = (x - seen["mean"]) * gain + weights["shift"]
    return Pass(x, code, moments)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """An ensemble of trained networks of one layout. Every weight has the member as its first axis."""

    layout: Architecture
    weights: Mapping[str, Floats]
    centre: Floats  # of each input, taken off before the first layer
    scale: Floats

    def predict(self, inputs: Floats) -> Floats:
        """Outputs on (member, row, output), for inputs on (row, input). NaN in a row gives NaN."""
        return self._run(inputs, "outputs")

    def encode(self, inputs: Floats) -> Floats:
        """The bottleneck on (member, row, unit)."""
        return self._run(inputs, "code")

    def _run(self, inputs: Floats, part: str) -> Floats:
        x = (np.asarray(inputs, float) - self.centre) / self.scale
        rows = BLOCK_ROWS // len(self.weights["w1"]) + 1
        blocks = np.split(x, range(rows, len(x), rows))
        values = np.concatenate([getattr(forward(np, self.layout, self.weights, b), part) for b in blocks], 1)
        values[:, np.isnan(x).any(axis=1)] = np.nan
        return values

    def stored(self, prefix: str = "") -> tuple[dict[str, Any], dict[str, Floats]]:
        """A JSON header, and arrays whose names start with `prefix`."""
        arrays = {**self.weights, "centre": self.centre, "scale": self.scale}
        return asdict(self.layout), {prefix + name: values for name, values in arrays.items()}

    @classmethod
    def restored(cls, header: Mapping[str, Any], arrays: Mapping[str, Any], prefix: str = "") -> Self:
        """The inverse of `stored`. Raises KeyError, TypeError or ValueError for parts that do not fit."""
        layout = Architecture(**{**header, "hidden": tuple(header["hidden"])})
        centre, scale = arrays[prefix + "centre"], arrays[prefix + "scale"]
        names = [f"{kind}{layer}" for layer in range(1, len(layout.hidden) + 2) for kind in "wb"]
        names += ["gain", "variance", "shift", "mean"] if layout.normalise_after else []
        network = cls(layout, {name: arrays[prefix + name] for name in names}, centre, scale)
        if network.predict(centre[None]).shape[1:] != (1, layout.outputs):
            raise ValueError("the weights do not fit the network's layout")
        return network
