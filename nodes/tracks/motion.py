"""Where a source should be next: constant-velocity Kalman filters for each angle, in degrees and seconds."""

import math
from typing import NamedTuple

_SPEED = 25.0  # °/s: the spread of a new track's unknown speed
_AGILE, _STEADY = (
    12.0,
    0.3,
)  # (°/s)² a second: how fast speeds change, from report to report and in the long run
_JITTER = 1.5  # °: the error that a new track's reports have beyond their stated one
_LEAST_JITTER = 0.2


class Sighting(NamedTuple):
    """An angle that the array cannot give is 0."""

    azimuth: float
    azimuth_std: float
    elevation: float
    elevation_std: float
    level: float  # the logarithm of its strength

    @property
    def place(self) -> complex:
        return complex(self.azimuth, self.elevation)


class Axis:
    """One angle `x`, its speed `v`, and their covariance."""

    def __init__(self, angle: float, std: float, agility: float) -> None:
        self.agility, self.jitter = agility, _JITTER**2  # jitter is learnt: echoes add to the stated error
        self.x, self.v = angle, 0.0
        self.xx, self.xv, self.vv = self._noise(std), 0.0, _SPEED**2

    def advance(self, dt: float, scale: float = 1.0) -> None:
        q = self.agility * scale * dt
        self.x += self.v * dt
        self.xx += dt * (2 * self.xv + dt * (self.vv + q / 3))
        self.xv += dt * (self.vv + q / 2)
        self.vv += q

    def surprise(self, angle: float, std: float) -> tuple[float, float]:
        """How far a report is from the prediction, and the variance of that."""
        return turn(angle - self.x), self.xx + self._noise(std)

    def update(self, angle: float, std: float) -> None:
        miss, variance = self.surprise(angle, std)
        excess = miss**2 / variance
        self.jitter = max(self.jitter * (0.9 + 0.1 * min(excess, 9)), _LEAST_JITTER**2)
        variance *= max(excess / 9, 1) ** 0.5  # a stray report pulls no harder than one at three sigmas
        gain, speed_gain = self.xx / variance, self.xv / variance
        self.x += gain * miss
        self.v += speed_gain * miss
        self.vv -= speed_gain * self.xv
        self.xv -= gain * self.xv
        self.xx -= gain * self.xx

    def put(self, angle: float, std: float) -> None:
        self.x, self.xx, self.xv = angle, std**2, 0.0

    def _noise(self, std: float) -> float:
        return self.jitter + (min(std, 180) ** 2 if std >= 0 else 0.0)


class Track:
    """One source. Places and velocities are complex: azimuth + i · elevation."""

    def __init__(self, identity: int, sighting: Sighting, time: float) -> None:
        self.id, self.seen, self.hits, self.level = identity, time, 1, sighting.level
        self._agile = Axis(*sighting[:2], _AGILE), Axis(*sighting[2:4], _AGILE)
        self._steady = Axis(*sighting[:2], _STEADY), Axis(*sighting[2:4], _STEADY)

    @property
    def place(self) -> complex:
        return complex(self._agile[0].x, self._agile[1].x)

    @property
    def course(self) -> complex:
        """The velocity over the last few seconds. An angle whose change is within its errors stands still."""
        return complex(*(axis.v if axis.v**2 > 4 * axis.vv else 0.0 for axis in self._steady))

    def advance(self, dt: float) -> None:
        scale = shrink(self._agile[1].x) ** -2
        for azimuth, elevation in (self._agile, self._steady):
            azimuth.advance(dt, scale)
            elevation.advance(dt)

    def cost(self, sighting: Sighting, reach: float) -> float:
        """−2 log likelihood of a sighting, or infinity if it is more than `reach` beyond what is likely."""
        total, (azimuth, elevation) = 0.0, self._agile
        for (miss, variance), scale, limit in (
            (azimuth.surprise(*sighting[:2]), shrink(elevation.x), reach),
            (elevation.surprise(*sighting[2:4]), 1.0, 2 * reach),  # echoes from floors move it much more
        ):
            if abs(miss) * scale > limit + min(3 * math.sqrt(variance) * scale, 3 * reach):
                return math.inf
            total += 5 * math.log1p(miss**2 / variance / 4) + math.log(variance)  # Student's t, for the tails
        return total + 3 * math.log1p((sighting.level - self.level) ** 2) - sighting.level

    def expects(self, sighting: Sighting) -> bool:
        """False for one that is much fainter or off course, as the filler for a hidden source is."""
        miss, variance = self._steady[0].surprise(*sighting[:2])
        return sighting.level > self.level - 1 and miss**2 < 9 * variance

    def update(self, sighting: Sighting) -> None:
        self.level += max(1 / (self.hits + 1), 0.1) * (sighting.level - self.level)
        for azimuth, elevation in (self._agile, self._steady):
            azimuth.update(*sighting[:2])
            elevation.update(*sighting[2:4])

    def put(self, place: complex, std: float) -> None:
        """Move it, on its course."""
        for agile, steady, angle in zip(self._agile, self._steady, (place.real, place.imag), strict=True):
            agile.put(angle, std)
            steady.put(angle, std)
            agile.v, agile.vv = steady.v, steady.vv


def turn(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


def shrink(elevation: float) -> float:
    """The arc that a degree of azimuth spans."""
    return max(math.cos(math.radians(elevation)), 0.05)


def between(a: complex, b: complex) -> complex:
    """From place b to place a, the short way round."""
    return complex(turn(a.real - b.real), a.imag - b.imag)
