import json
import re
from dataclasses import dataclass

import pytest

from mainlobe.app.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def records(self):
        """The JSON lines of a command that succeeded."""
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def refusal(self):
        """The one message of a command that failed."""
        assert self.status != 0
        assert "Traceback" not in self.err
        assert len(re.findall(r"\bError\b", self.err)) == 1, self.err
        return self.err[self.err.index("Error") :]


@pytest.fixture(scope="module")
def browser():
    from browsing import CHROMIUM, chromium

    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in an empty folder. Text is split at spaces, and paths are not."""
    monkeypatch.chdir(tmp_path)

    def run(*parts):
        capsys.readouterr()
        try:
            status = main([word for p in parts for word in (p.split() if isinstance(p, str) else [str(p)])])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
