"""Directions from the subspaces of many frequency bins, such as those of talkers in a room."""

import math

import numpy as np

from ...pipeline import InputError, Message
from ..jit import kernel
from .cells import Cells, gather
from .geometry import NOTHING, Found, Geometry
from .picking import pick
from .votes import FINE_BINS, cast, match

MOST_COUNTED = 8  # sources found without being asked for
_VOTES = 2**24  # cells kept × directions searched
F = np.float32
Array = np.ndarray


class Wideband:
    """Keeps the cells of the last few `memory` samples; without a memory, an even sample of all."""

    def __init__(self, geometry: Geometry, turns: np.ndarray, memory: float | None) -> None:
        """`turns` are the bins' cycles a metre."""
        step = (turns[-1] - turns[0]) / max(len(turns) - 1, 1)
        if abs(np.diff(turns) - step).max(initial=0) > 1e-3 * step:
            raise InputError("the frequency bins must be evenly spaced, as Spectrum gives them")
        self.geometry, self.memory, self._turns = geometry, memory, np.array([turns[0], step])
        n, tables = len(geometry.points), len(turns) // FINE_BINS + 1 + FINE_BINS
        self._grid = geometry.grid(min(0.6 * geometry.lobe, 0.15), n * tables)
        leads = geometry.points @ self._grid.T
        self._coarse = _steering(turns[::FINE_BINS], leads)
        self._fine = _steering(step * np.arange(FINE_BINS), leads)
        capacity = max(min(2**14 if memory is None else 2**12, _VOTES // len(self._grid)), 256)
        self._cells = Cells.empty(capacity, n)
        self._votes, self._chance = np.zeros((capacity, len(self._grid)), F), np.zeros(capacity, F)
        self._past = np.zeros((3, len(turns)))
        self._total = self._cast = self._first = 0  # cells gathered, cells that have voted, the oldest kept
        self._fresh = Cells.empty(len(turns), n)
        self._stride, self._skip = 1, 0
        self.bins: tuple[int, int] = 0, len(turns)

    def take(self, message: Message, rows: slice) -> None:
        frames = self._frames(message, rows)
        if self.memory is not None:
            self._total = gather(*frames, *self.bins, self._past, *self._cells, self._total)
            return
        capacity = len(self._chance)
        if len(self._fresh.bins) < (room := len(frames[0]) * self._past.shape[1]):
            self._fresh = Cells.empty(room, len(self.geometry.points))
        count = gather(*frames, *self.bins, self._past, *self._fresh, 0)
        while self._skip < count:  # keep every stride-th cell, and thin them out whenever the ring is full
            chosen = np.arange(self._skip, count, self._stride)[: capacity - self._total]
            for kept, fresh in zip(self._cells, self._fresh, strict=True):
                kept[self._total : self._total + len(chosen)] = fresh[chosen]
            self._total, self._skip = self._total + len(chosen), int(chosen[-1]) + self._stride
            if self._total == capacity:
                for kept in self._cells:
                    kept[: capacity // 2] = kept[1::2].copy()
                self._total, self._skip, self._stride = (
                    capacity // 2,
                    self._skip + self._stride,
                    2 * self._stride,
                )
        self._skip -= count

    @staticmethod
    def _frames(message: Message, rows: slice) -> tuple[Array, Array, Array, Array, Array]:
        basis, values, power = message["basis"], message["eigenvalues"], message["power"]
        return basis[rows], values[rows], power[rows], message["snapshots"][rows], message["sample"][rows]

    def locate(self, now: int, sources: int | None) -> Found:
        first = max(self._first, self._total - len(self._chance))
        cells, voters = self._cells, (self._votes, self._chance)
        cast(
            cells.vectors, cells.bins, max(self._cast, first), self._total, self._coarse, self._fine, *voters
        )
        self._cast = self._total
        memory = self.memory or math.inf
        recent = _recent(*cells, self._chance, first, self._total, now, memory, self._turns)
        self._first, self._heard = recent[0], recent[1:]
        most = sources or MOST_COUNTED
        U, C, strength = np.empty((most, 3)), np.empty((most, 2, 2)), np.empty(most)
        geometry = self.geometry
        array = geometry.points, geometry.shape, geometry.level, geometry.lobe
        count = pick(*self._heard, self._votes, self._grid, *array, bool(sources), U, C, strength)
        if count < 2:
            return Found(U[:1], C[:1], strength[:1]) if count else NOTHING
        order = np.argsort(-strength[:count])
        return Found(U[order], C[order], strength[order])

    def spectrum(self, directions: np.ndarray) -> np.ndarray:
        """The mean vote for each direction, among the cells of the last `locate`."""
        V, turns, _, _, w, _, _ = self._heard
        return _mean_votes(V, turns, w, self.geometry.points, directions)


def _steering(turns: np.ndarray, leads: np.ndarray) -> np.ndarray:
    phase = (-2 * np.pi * (turns[:, None, None] * leads % 1)).astype(F)
    return np.stack([np.cos(phase), np.sin(phase)], axis=2)


@kernel
def _recent(
    vectors: np.ndarray,
    bins: np.ndarray,
    weights: np.ndarray,
    samples: np.ndarray,
    chance: np.ndarray,
    first: int,
    stop: int,
    now: int,
    memory: float,
    scale: np.ndarray,
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The oldest cell still in memory, and all from it on, laid side by side with their faded weights."""
    capacity, _, n = vectors.shape
    while first < stop and now - samples[first % capacity] > 2.5 * memory:
        first += 1
    count = stop - first
    V, slots, times = np.empty((2, n, count), F), np.empty(count, np.int64), np.empty(count, np.int64)
    turns, w, late, base = np.empty(count, F), np.empty(count, F), np.empty(count, F), np.empty(count, F)
    fade = 1.0
    for c in range(count):
        slot = slots[c] = (first + c) % capacity
        times[c] = samples[slot]
        if c == 0 or times[c] != times[c - 1]:
            fade = math.exp((times[c] - now) / memory)
        turns[c], base[c] = scale[0] + scale[1] * bins[slot], chance[slot]
        w[c], late[c] = weights[slot] * fade, weights[slot] * fade**4
        for i in range(n):
            V[0, i, c], V[1, i, c] = vectors[slot, 0, i], vectors[slot, 1, i]
    return first, V, turns, times, slots, w, late, base


@kernel
def _mean_votes(V: np.ndarray, turns: np.ndarray, w: np.ndarray, p: np.ndarray, U: np.ndarray) -> np.ndarray:
    T, Y, out = np.zeros((2, 3)), np.empty((6, len(w)), F), np.zeros(len(U))
    for g in range(len(U)):
        match(V, turns, p, U[g], T, Y)
        total, weight = F(0), F(1e-30)
        for c in range(len(w)):
            m = Y[0, c] ** 2 + Y[1, c] ** 2
            total += w[c] * (m * m) * (m * m)
            weight += w[c]
        out[g] = total / weight
    return out
