"""The HDF5 recording format."""
