"""Case generators, one module for each family of ops."""
