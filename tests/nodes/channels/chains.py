from mainlobe.nodes import Levels

CHAINS = {"levels": lambda: [Levels(interval=0.03)]}
