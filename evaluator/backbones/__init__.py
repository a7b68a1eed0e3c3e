"""Frozen networks that turn images into activations."""

DEFAULT_BACKBONE = "timm/resnet18.a1_in1k"
"""It stands here, and not in `spec`, so that `--help` can show it without importing pydantic."""
