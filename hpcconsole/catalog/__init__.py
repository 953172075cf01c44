"""Test files to tests to cases, and the built-in suites."""
