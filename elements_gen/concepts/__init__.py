"""The shapes, colours and textures, and a scenario's vocabulary of them."""
