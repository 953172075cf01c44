"""The output of the OSU Micro-Benchmarks."""
