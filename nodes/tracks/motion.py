"""Where a source should be next: a constant-velocity Kalman filter for each angle, in degrees and seconds."""

import math

_SPEED = 25.0  # °/s: the spread of a new track's unknown speed
_AGILITY = 12.0  # (°/s)² a second: how fast speeds change
_JITTER = 1.5  # °: the error that a new track's reports have beyond their stated one
_LEAST_JITTER = 0.2

Sighting = tuple[float, float, float, float]  # azimuth, its standard error, elevation, its standard error


class Axis:
    """One angle `x`, its speed `v`, and their covariance."""

    def __init__(self, angle: float, std: float) -> None:
        self.jitter = _JITTER**2  # learnt, because echoes and motion add to the stated error
        self.x, self.v = angle, 0.0
        self.xx, self.xv, self.vv = self._noise(std), 0.0, _SPEED**2

    def advance(self, dt: float, agility: float) -> None:
        q = _AGILITY * agility * dt
        self.x += self.v * dt
        self.xx += dt * (2 * self.xv + dt * (self.vv + q / 3))
        self.xv += dt * (self.vv + q / 2)
        self.vv += q

    def surprise(self, angle: float, std: float) -> tuple[float, float]:
        """How far a report is from the prediction, and the variance of that."""
        return turn(angle - self.x), self.xx + self._noise(std)

    def update(self, angle: float, std: float, doubt: float) -> None:
        """`doubt` is a further variance, for this report alone."""
        miss, variance = self.surprise(angle, std)
        if not doubt:
            self.jitter = max(self.jitter * (0.9 + 0.1 * min(miss**2 / variance, 9)), _LEAST_JITTER**2)
        gain, speed_gain = self.xx / (variance + doubt), self.xv / (variance + doubt)
        self.x += gain * miss
        self.v += speed_gain * miss
        self.vv -= speed_gain * self.xv
        self.xv -= gain * self.xv
        self.xx -= gain * self.xx

    def _noise(self, std: float) -> float:
        return self.jitter + (min(std, 180) ** 2 if std >= 0 else 0.0)


class Track:
    """One source. An angle that the array cannot give (NaN) stays at 0."""

    def __init__(self, identity: int, sighting: Sighting, time: float) -> None:
        self.id, self.born, self.seen, self.hits = identity, time, time, 1
        self.azimuth, self.elevation = Axis(*sighting[:2]), Axis(*sighting[2:])

    @property
    def shrink(self) -> float:
        """The arc that a degree of azimuth spans at this elevation."""
        return max(math.cos(math.radians(self.elevation.x)), 0.05)

    def advance(self, dt: float) -> None:
        self.azimuth.advance(dt, self.shrink**-2)
        self.elevation.advance(dt, 1.0)

    def cost(self, sighting: Sighting, reach: float) -> float:
        """−2 log likelihood of a sighting, or infinity if it is more than `reach` beyond what is likely."""
        total = 0.0
        for (miss, variance), scale in (
            (self.azimuth.surprise(*sighting[:2]), self.shrink),
            (self.elevation.surprise(*sighting[2:]), 1.0),
        ):
            if abs(miss) * scale > reach + min(3 * math.sqrt(variance) * scale, 3 * reach):
                return math.inf
            total += 5 * math.log1p(miss**2 / variance / 4) + math.log(
                variance
            )  # Student's t: errors have tails
        return total

    def update(self, sighting: Sighting, doubt: float = 0.0) -> None:
        self.azimuth.update(*sighting[:2], doubt)
        self.elevation.update(*sighting[2:], doubt)

    def apart(self, other: "Track") -> float:
        across = turn(self.azimuth.x - other.azimuth.x) * self.shrink
        return math.hypot(across, self.elevation.x - other.elevation.x)


def turn(degrees: float) -> float:
    return (degrees + 180) % 360 - 180
