"""The outside world: sound cards, files, tables, geometry and the simulator."""
