"""The console."""

SCREENS = ("tests", "results", "queue", "logs", "plots", "nodes", "history")
