"""Runs the chain that `mainlobe locate` builds, on samples in memory."""

from references.directions import LIGHT

from mainlobe.app.locating import locating_chain
from mainlobe.pipeline import Message


def reports(samples, rate, positions, carrier=None, **settings):
    messages = [Message.of_samples(samples, rate, positions=positions, carrier=carrier)]
    for node in locating_chain(messages[0].stream, **settings).values():
        messages = node.run(messages)
    return list(messages)


def summary(samples, rate, positions, carrier=None, **settings):
    (report,) = reports(samples, rate, positions, carrier, summary=True, **settings)
    return report


def radio(samples, wavelengths, **settings):
    """The summary of narrowband samples, for positions in wavelengths."""
    return summary(samples, 10_000, wavelengths, LIGHT, **settings)
