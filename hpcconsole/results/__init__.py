"""Verdicts, metrics, outliers and comparisons. Nothing here does I/O."""
