"""Records what TensorFlow's kernels do with small generated graphs."""
