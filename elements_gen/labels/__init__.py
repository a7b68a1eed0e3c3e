"""Conditions on scenes, and the labels and label errors that follow from them."""
