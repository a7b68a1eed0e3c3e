"""The built-in scenarios, installed as `elements_gen.specs`."""
