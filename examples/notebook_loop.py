"""Nodes in a loop of your own: no graph, no threads, no sockets."""

from mainlobe.drivers import Emitter, Simulator
from mainlobe.nodes import Covariance, Directions, Opit

line = [(0.15 * k, 0, 0) for k in range(8)]  # metres: half a wavelength apart at 1 GHz
scene = Simulator(line, [Emitter(60), Emitter(115)], carrier=1e9, seconds=1)

covariance, opit, directions = Covariance(memory=0.1, window=8), Opit(rank=4), Directions(interval=0.5)
for report in directions.run(opit.run(covariance.run(scene))):
    print(report.stop / report.stream.rate, *sorted(report["azimuth"].round(1)))
