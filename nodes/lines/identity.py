"""Gives a line the same number from one window to the next."""

import numpy as np

_PATIENCE = 3  # windows for which a lost line keeps its number


class Identities:
    def __init__(self) -> None:
        self._known: dict[int, tuple[np.ndarray, int]] = {}  # frequency, and the window that last had it
        self._window = self._issued = 0

    def __call__(self, turns: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """Number lines (lines, dimensions), in cycles a sample. The nearest within `widths` match."""
        self._window += 1
        known = {k: line for k, line in self._known.items() if line[1] >= self._window - 1 - _PATIENCE}
        ids, unclaimed = [-1] * len(turns), dict(enumerate(known))
        if known and ids:
            moved = turns[:, None] - np.array([line[0] for line in known.values()])
            distance = (abs(moved - moved.round()) / widths[:, None]).max(2).ravel()
            for pair in distance.argsort()[: np.count_nonzero(distance < 1)].tolist():
                new, old = divmod(pair, len(known))
                if ids[new] < 0 and old in unclaimed:
                    ids[new] = unclaimed.pop(old)
        for new, frequency in enumerate(turns):
            if ids[new] < 0:
                ids[new], self._issued = self._issued, self._issued + 1
            known[ids[new]] = frequency, self._window
        self._known = known
        return np.array(ids, np.int64)
