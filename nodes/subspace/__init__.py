"""Covariances, and the subspaces that hold their energy."""

from .covariance import Covariance
from .opit import Opit

__all__ = ["Covariance", "Opit"]
