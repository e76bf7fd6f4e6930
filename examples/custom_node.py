"""A node of your own. `pipeline.toml` puts it in front of the built-in ones."""

import numpy as np

from mainlobe.pipeline import Message, Node


class Limiter(Node):
    """Marks samples above `level` as lost, so that impulses stay out of the covariance."""

    level: float = 1.0
    changeable = ("level",)

    def prepare(self, stream):
        return stream  # the output looks like the input

    def process(self, message):
        data = message["data"]
        return message.derive(**{**message.arrays, "data": np.where(abs(data) > self.level, np.nan, data)})


if __name__ == "__main__":
    (limited,) = Limiter(level=2)(Message.of_samples([1.0, 9.0, -1.0]))
    print(*limited["data"].ravel())
