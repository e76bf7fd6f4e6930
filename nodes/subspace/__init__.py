"""Covariances, and the subspaces that hold their energy."""

from .beamspace import Beamspace
from .covariance import Covariance
from .opit import Opit
from .projections import Projections
from .theory import published_sparsity, published_window, samples_needed

__all__ = [
    "Beamspace",
    "Covariance",
    "Opit",
    "Projections",
    "published_sparsity",
    "published_window",
    "samples_needed",
]
