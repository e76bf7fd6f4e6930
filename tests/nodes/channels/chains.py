from mainlobe.nodes import Calibration, Covariance, Health, Levels, Offsets

ERRORS = {"order": (1, 0, 2, 3, 5, 4), "gain": (1, -2, 0, 0, 3, 0), "phase": (0, 180, 0, 0, 0, 0)}

CHAINS = {
    "levels": lambda: [Levels(interval=0.03)],
    "health": lambda: [Health()],
    "offsets": lambda: [Offsets()],
    "calibration": lambda: [Calibration(**ERRORS)],
    "calibration-delay": lambda: [Calibration(**ERRORS, delay=(0, 1e-5, -3e-4, 0, 0, 1e-3))],
    "calibration-covariance": lambda: [Covariance(window=8, interval=0.02), Calibration(**ERRORS)],
}
