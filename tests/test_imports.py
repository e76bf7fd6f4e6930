"""Which folder may import which."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ALLOWED = {
    "pipeline": set(),
    "nodes": {"pipeline"},
    "recordings": {"pipeline"},
    "drivers": {"pipeline", "recordings"},
    "app": {"pipeline", "nodes", "recordings", "drivers"},
}
BARRED = {
    "pipeline": {"numba", "scipy", "h5py", "soundfile", "sounddevice"},  # it knows no signal processing
    "nodes": {"zmq", "socket", "h5py", "soundfile", "sounddevice", "subprocess"},  # it opens nothing
    "recordings": {"numba", "zmq"},
    "drivers": {"bokeh", "cyclopts", "rich"},
    "app": set(),
}


def imports(path):
    """(is it ours, top name) of each import in a file."""
    package = ["mainlobe", *path.relative_to(ROOT).parts[:-1]]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((False, alias.name.partition(".")[0]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            for alias in node.names:
                parts = [*base, *filter(None, (node.module or "").split(".")), alias.name]
                yield bool(node.level), parts[bool(node.level)]


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_imports_only_what_it_may(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    for path in files:
        for ours, name in imports(path):
            assert (
                name in ALLOWED[folder] | {folder} if ours else name not in BARRED[folder] | {"mainlobe"}
            ), path
