"""Scenes as data, and how they are sampled and changed."""
