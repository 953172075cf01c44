"""A terminal console for testing HPC clusters."""

__version__ = "0.2.0"
