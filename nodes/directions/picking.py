"""Picks sources from the cells' votes, one by one, until the next could be luck or an echo."""

import math
from typing import Any

import numpy as np

from ..jit import kernel
from .sphere import LINE, SPACE
from .votes import climb, tally

_EVIDENCE = 14.0  # −ln of the chance that cells pointing anywhere would give a direction this gain
_SHARE = 0.025  # of all the votes to be had
_BESIDE_FIRST = 0.1  # of the first source's gain: echoes get less
_NEAREST = 0.26  # radians between two talkers; a small array sees one talker that wide
F: Any = np.float32


@kernel
def pick(
    V: np.ndarray,
    turns: np.ndarray,
    times: np.ndarray,
    slots: np.ndarray,
    w: np.ndarray,
    late: np.ndarray,
    chance: np.ndarray,
    votes: np.ndarray,
    grid: np.ndarray,
    p: np.ndarray,
    shape: int,
    level: bool,
    lobe: float,
    given: bool,
    U: np.ndarray,
    C: np.ndarray,
    strength: np.ndarray,
) -> int:
    """Fill the first rows of U, C and `strength`, and return how many: all, if their number is `given`.

    The weights `w` decide which sources there are, and `late`, which fade faster, where they are now.
    """
    cells, nearest = len(w), min(_NEAREST, 6 * lobe)
    gain, luck = np.empty(len(grid), F), np.empty((2, cells), F)
    base, vote = np.empty(cells, F), np.empty((len(U), cells), F)
    room = late_room = 1e-30
    for c in range(cells):
        base[c] = chance[c]
        room += w[c] * (1 - chance[c])
        late_room += late[c] * (1 - chance[c])
    count, first = 0, 0.0
    while count < len(U) and cells:
        tally(votes, slots, w, base, gain, luck)
        best = -1
        for g in range(len(grid)):
            if (best < 0 or gain[g] > gain[best]) and _apart(grid[g], U, count, shape, level, nearest):
                best = g
        if best < 0:
            break
        for steps in (2, 0):  # stay on the grid if the way up leads to an earlier source
            for axis in range(3):
                U[count, axis] = grid[best, axis]
            climb(V, turns, times, w, base, p, shape, steps, U[count], vote[count], C[count])
            if _apart(U[count], U, count, shape, level, nearest):
                break
        won = mean = variance = squares = 1e-30
        for c in range(cells):
            part = w[c] * max(vote[count, c] - base[c], F(0))
            won += part
            squares += part * part
            mean += w[c] * luck[0, c]
            variance += w[c] ** 2 * (luck[1, c] - luck[0, c] ** 2)
            base[c] = max(base[c], vote[count, c])
        excess = max(won - mean, 0.0)
        first = max(first, excess)
        evidence = excess**2 / (2 * (variance + squares / won * excess / 3))  # Bernstein's inequality
        real = evidence > _EVIDENCE and excess > max(_SHARE * room, _BESIDE_FIRST * first)
        if not (real or (given and count)):
            break
        count += 1
    kept = 0
    for k in range(count):
        for c in range(cells):
            base[c] = chance[c]
        for other in range(count):
            for c in range(cells if other != k else 0):
                base[c] = max(base[c], vote[other, c])
        climb(V, turns, times, late, base, p, shape, 2, U[k], vote[k], C[kept])
        won = lately = 1e-30
        for c in range(cells):
            won += w[c] * max(vote[k, c] - base[c], F(0))
            lately += late[c] * max(vote[k, c] - base[c], F(0))
        strength[kept] = lately / late_room
        # A source that pauses is held for a while, but not once others have all the recent votes.
        if given or lately > won * (0.07 if strength[kept] < 0.15 else 0.01):
            for axis in range(3):
                U[kept, axis] = U[k, axis]
            kept += 1
    return kept


@kernel
def _apart(u: np.ndarray, U: np.ndarray, count: int, shape: int, level: bool, nearest: float) -> bool:
    """Whether u is far enough from the first rows of U to be another source, and not one's echo or width."""
    for k in range(count):
        x, y, z = u[0] - U[k, 0], u[1] - U[k, 1], u[2] - U[k, 2]
        if shape == LINE:
            close = abs(x) < 0.6 * nearest
        else:
            close = x * x + y * y + (shape == SPACE) * z * z < (0.8 * nearest) ** 2
        if level and nearest == _NEAREST:  # the floor and the ceiling echo from a talker's own azimuth
            radii = math.sqrt((1 - u[2] ** 2) * (1 - U[k, 2] ** 2))
            close |= u[0] * U[k, 0] + u[1] * U[k, 1] > math.cos(nearest) * radii
        if close:
            return False
    return True
