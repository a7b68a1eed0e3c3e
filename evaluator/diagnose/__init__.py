"""The two diagnostics on users' own images or activations."""
