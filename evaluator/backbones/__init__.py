"""Frozen networks that turn images into activations."""
