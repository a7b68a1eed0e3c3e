# Can a CBM tell a red square from a red thing beside a square?
# Its concepts say what an image holds, but not which object has which. So they do not settle the class.
#   elements benchmark binding --out runs/binding
name: binding
description: Two classes, by whether one of four mixed objects is a red square.
image_size: 128
classes:
  red_square: {color: red, shape: square}
  no_red_square: otherwise
task:
  mixed: true
  frequencies: {red: 40%, square: 40%}      # so half of the images hold a red square
  splits: {train: 3600, validation: 900, test: 1800, reference: 1800}
