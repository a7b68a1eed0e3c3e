# Does a CBM pass the class on by something other than its concepts?
# No model is given the texture, so the concepts allow an accuracy of 1/3. Anything above that has leaked.
#   elements benchmark incomplete --out runs/incomplete
name: incomplete
description: The 36 object types as classes, with the texture hidden from the concepts.
image_size: 128
hidden: [texture]
task:
  splits: {train: 3600, validation: 900, test: 1800, reference: 1800}
