import numpy as np
import pytest
from references.lines import cvxpy_emac, keep, nuclear_norm, random_lines

from mainlobe.nodes import emac


@pytest.mark.parametrize(
    ("shape", "lines", "seen", "noise"),
    [((31,), 2, 16, 0), ((31,), 8, 12, 0), ((32,), 3, 20, 0.5), ((7, 6), 3, 20, 0), ((4, 3, 5), 2, 30, 0.2)],
)
def test_reaches_the_objective_of_cvxpy(shape, lines, seen, noise):
    rng = np.random.default_rng(0)
    x = keep(rng, random_lines(rng, shape, lines)[0], seen)
    done = emac(x, noise)
    assert done.converged
    assert np.sqrt(np.nansum(abs(done.filled - x) ** 2)) <= noise + 1e-8
    assert nuclear_norm(done.filled) == pytest.approx(nuclear_norm(cvxpy_emac(x, noise, eps=1e-7)), rel=1e-4)
