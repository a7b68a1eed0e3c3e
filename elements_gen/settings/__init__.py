"""The settings of a domain."""
