"""Times and frequencies in the units that read best."""

from ...pipeline import Stream


def time_unit(seconds: float) -> tuple[float, str]:
    """The unit for a stretch of this length, in seconds and by name."""
    units = (86_400.0, "days"), (3600.0, "h"), (60.0, "min"), (1.0, "s"), (1e-3, "ms")
    return next((unit for unit in units if seconds > (0.99 if unit[0] <= 1 else 5) * unit[0]), (1e-6, "µs"))


def frequency_unit(hertz: float) -> tuple[float, str]:
    units = (1e9, "GHz"), (1e6, "MHz"), (1e3, "kHz"), (1.0, "Hz"), (1e-3, "mHz")
    return next((unit for unit in units if abs(hertz) >= unit[0]), (1e-6, "µHz") if hertz else (1.0, "Hz"))


def duration(seconds: float) -> str:
    unit, name = time_unit(max(seconds, 1e-3))
    return f"{float(f'{seconds / unit:.3g}'):,g} {name}"


def frequency(hertz: float, digits: int = 6) -> str:
    unit, name = frequency_unit(hertz)
    return f"{hertz / unit:.{digits}g} {name}"


def describe_input(stream: Stream, length: int | None) -> str:
    rate = f"at {frequency(stream.rate)}" if stream.rate >= 1 else f"every {duration(1 / stream.rate)}"
    parts = [f"{stream.channels:,} channel{'s' * (stream.channels > 1)}"]
    if stream.kind != "covariance":
        parts = [f"{parts[0]}, sampled {rate}", *([duration(length / stream.rate)] if length else [])]
    return " · ".join(parts + ([f"carrier {frequency(stream.carrier, 9)}"] if stream.carrier else []))
