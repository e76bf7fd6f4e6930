"""The mathematics: Numba kernels and the nodes around them. Opens no socket and no file."""

from . import channels, directions, lines, subspace, tracks, tuning
from .channels import *  # noqa: F403
from .directions import *  # noqa: F403
from .lines import *  # noqa: F403
from .score import Score
from .spectrum import Spectrum
from .subspace import *  # noqa: F403
from .tracks import *  # noqa: F403
from .tuning import *  # noqa: F403
from .window import Window

__all__ = ["Score", "Spectrum", "Window"]
__all__ += directions.__all__
__all__ += lines.__all__
__all__ += subspace.__all__
__all__ += channels.__all__
__all__ += tracks.__all__
__all__ += tuning.__all__
