"""A terminal console for testing HPC clusters."""

__version__ = "0.1.0"
