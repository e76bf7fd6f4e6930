from mainlobe.nodes import Lines, Window

CHAINS = {"lines": lambda: [Window(256, hop=128), Lines()]}
