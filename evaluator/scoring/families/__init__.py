"""A function for each metric in `reports/built_in.py`. None depends on another having run first."""
