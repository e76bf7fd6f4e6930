import os
import signal
from pathlib import Path

import pytest
from rig import cards, rig  # noqa: F401 (fixtures)
from threadpoolctl import threadpool_limits

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which lies beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real recordings in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Test workers already fill the cores."""
    with threadpool_limits(1):
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr}"
    return report
