"""Whole jobs: the main job and the studies."""
