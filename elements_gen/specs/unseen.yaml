# Do concepts compose? Training shows no red square and no striped circle; the test shows nothing else.
#   elements benchmark unseen --on held_out --out runs/unseen
# A head fitted on the task cannot name a class that it never saw, so h is 0 there. The true rule can.
name: unseen
description: Two combinations of concepts are held out of the task and tested alone.
image_size: 128
task:
  hold_out: &pairs [[red, square], [stripes_diagonal, circle]]
  splits: {train: 1800, validation: 360, test: 720, reference: 1080}
domains:
  held_out: {hold_out: [], only: *pairs, splits: {test: 720}}
