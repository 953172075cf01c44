"""Slurm, from 20.11."""
