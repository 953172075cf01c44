"""Writes job scripts. The .sh files here are pasted into each one."""
