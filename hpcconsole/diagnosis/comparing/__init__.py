"""What changed between two runs, and over the runs before them."""

from hpcconsole.base.numpy_loading import load_numpy

load_numpy()
