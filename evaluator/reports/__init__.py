"""Reports: the registry of metrics, the builder, the verdict and comparisons."""
