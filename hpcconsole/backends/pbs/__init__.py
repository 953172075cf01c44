"""OpenPBS and PBS Pro, from 19."""
