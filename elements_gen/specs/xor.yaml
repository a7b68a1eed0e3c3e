# Can a CBM learn a class that the concepts settle, but no linear head on them can express?
#   elements benchmark xor --out runs/xor
name: xor
description: Two classes, by whether the objects are red or triangles but not both.
image_size: 128
classes:
  odd: {any: [{all: [red, {not: triangle}]}, {all: [triangle, {not: red}]}]}
  even: otherwise
task:
  frequencies: {red: 50%, triangle: 50%}    # so neither concept alone says anything about the class
  splits: {train: 3600, validation: 900, test: 1800, reference: 1800}
