"""Solvers, as batched functions of tensors on any device."""
