"""From a program's output to proof and metrics, with no I/O."""
