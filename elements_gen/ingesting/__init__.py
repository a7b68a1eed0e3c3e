"""From users' own images and labels to a dataset folder."""
