"""Devices, torch's settings, the cache, output files, users' code, and the process that runs a graph."""
