"""What `recover_lines` returns."""

from dataclasses import dataclass

import numpy as np

POLES = "frequency", "frequency_std", "damping", "damping_std"
WEIGHTS = "amplitude", "amplitude_std", "phase", "phase_std"


@dataclass(frozen=True)
class LineSpectrum:
    """Lines amplitude · exp((−damping + 2πi · frequency) t + i · phase), strongest first.

    Real data gives each tone once, with the cosine's full amplitude. Each `_std` is a standard error.
    """

    frequency: np.ndarray
    """(lines,), or (lines, dimensions), in the unit of `rate`."""
    frequency_std: np.ndarray
    damping: np.ndarray
    """Like `frequency`, in nepers a unit of time. It is 0 where the data shows none."""
    damping_std: np.ndarray
    amplitude: np.ndarray
    """(lines,), or (lines, channels). NaN for a channel without samples."""
    amplitude_std: np.ndarray
    phase: np.ndarray
    """Like `amplitude`, in radians at the first sample."""
    phase_std: np.ndarray
    resolved: np.ndarray
    """(lines,): False for a line that the data cannot tell from a neighbour, or from an alias."""
    offset: np.ndarray
    """Real data's baseline at the first sample: a number, or (channels,). 0 for complex data."""
    trend: np.ndarray
    """The baseline's slope, with a last axis of dimensions if there are several."""
    noise: np.ndarray
    """The root mean square of what the lines leave over, like `offset`."""
    filled: np.ndarray
    """The input with its gaps filled."""
    method: str
    """What filled them: "fit", "emac", "reweighted" or "blend"."""
    converged: bool
    doubts: tuple[str, ...]
    """Why the data cannot decide on these lines; empty if it can."""

    @property
    def decided(self) -> bool:
        return not self.doubts

    def __len__(self) -> int:
        return len(self.frequency)
