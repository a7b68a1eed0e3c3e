"""Devices, torch's settings, the cache and output files."""
