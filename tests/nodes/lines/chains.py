from mainlobe.nodes import Fill, Lines, Waves, Window

CHAINS = {
    "lines": lambda: [Window(256, hop=300), Lines()],
    "fill": lambda: [Fill(longest=64)],
    "waves": lambda: [Window(128, hop=256), Waves()],
}
