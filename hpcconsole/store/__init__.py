"""Runs on disk: their events, the journal, replay and look-up."""
