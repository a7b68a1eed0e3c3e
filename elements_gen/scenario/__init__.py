"""A scenario: its file, its guards and its sweeps."""
