"""Schedulers behind one interface."""
