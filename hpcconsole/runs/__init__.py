"""Plan cases into jobs, drive them, and store what happened."""
