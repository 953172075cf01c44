"""Runs as text, plots, CSV, JSON, JUnit and HTML."""
