"""One quick look that spares most models, and most windows of a stream, all the tests of `Pruning`."""

import numpy as np

from ..jit import kernel
from .drift import DRIFTING
from .noise import Noise


def beyond_doubt(noise: Noise) -> bool:
    """Whether the fit is finished, and each line is steady, strong, and far from drift and from an edge."""
    model, samples = noise.model, noise.samples
    if model.damped or samples.dimensions > 1 or not (model.exact or model.tolerance <= samples.fine):
        return False
    slow = 0.0 if model.exact else DRIFTING * noise.ratio * model.level
    weights, variances, needed = model.fit.weights, model.amplitude_variances, noise.at_lines[1]
    return _all_clear(model.poles, model.gain, weights, variances, needed, slow, samples.size, samples.first)


@kernel
def _all_clear(
    poles: np.ndarray,
    gain: np.ndarray,
    weights: np.ndarray,
    variances: np.ndarray,
    needed: np.ndarray,
    slow: float,
    size: int,
    real: int,
) -> bool:
    for k in range(real, len(poles)):
        turn, evidence = poles[k, 0].imag / size, 0.0
        for c in range(len(weights)):
            evidence += abs(weights[c, k]) ** 2 / (variances[0, k, c] + 1e-300)
        strong = gain[k] > needed[k] and evidence > needed[k]
        if (
            not strong
            or gain[k] * (2 * np.sin(turn / 2)) ** 2 < slow
            or (real and abs(np.sin(turn)) * size < 4)
        ):
            return False
    return True
