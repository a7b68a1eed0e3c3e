"""A dataset seen through a backbone."""
