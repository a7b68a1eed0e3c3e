"""Dataset folders: writing, reading and sharing them."""
