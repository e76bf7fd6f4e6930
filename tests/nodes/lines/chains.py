from mainlobe.nodes import Fill, Lines, Opit, Project, Waves, Window

CHAINS = {
    "lines": lambda: [Window(256, hop=300), Lines()],
    "fill": lambda: [Fill(longest=64)],
    "waves": lambda: [Window(128, hop=256), Waves()],
    "project": lambda: [Joined([Opit(rank=2, window=8, interval=0.02)], Project(128))],  # noqa: F821 (from the harness)
}
