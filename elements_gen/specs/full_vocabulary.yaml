# Which of the original's 20 concepts does a backbone confuse?
#   elements benchmark full_vocabulary --out runs/full
name: full_vocabulary
description: All 5 shapes, 6 colours and 9 textures, which make 270 classes.
image_size: 192             # fine textures need more pixels than `quick` has
concepts:
  shape: [square, circle, triangle, plus, cross]
  color: [red, green, blue, yellow, cyan, magenta]
  texture: [solid, spots_random, spots_regular, spots_polka, spots_chequerboard,
            stripes_horizontal, stripes_vertical, stripes_diagonal, stripes_diagonal_alt]
task:
  splits: {train: 2700, validation: 540, test: 1080, reference: 1350}
