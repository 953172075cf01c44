"""The work of the one process that holds the lease on a run."""
