"""A function for each event, which applies it to a run. `state.py` has their table."""
