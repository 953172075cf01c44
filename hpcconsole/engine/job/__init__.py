"""Writes job scripts. The .sh files here make the runner that each one sources."""
