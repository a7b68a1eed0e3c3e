# Does a CBM still read faint, correlated concepts in combinations that it never saw?
# Frozen as part of benchmark version 1: its digest is pinned.
#   elements benchmark hard --on unseen --out runs/hard
name: hard
description: Fainter and correlated concepts, tested on 12 object types that training never shows.
image_size: 128
task:
  color_contrast: [0.25, 0.5]
  texture_contrast: [0.15, 0.4]
  rotation: 15
  hold_out: &unseen [[square, red], [circle, green], [triangle, blue], [plus, stripes_diagonal]]
  correlations:
    - {given: red, then: triangle, rate: 70%}
    - {given: green, then: square, rate: 70%}
    - {given: circle, then: stripes_diagonal, rate: 70%}
    - {given: plus, then: spots_polka, rate: 70%}
  splits: {train: 3600, validation: 900, test: 900, reference: 1800}
domains:
  unseen:
    hold_out: []
    correlations: []
    only: *unseen
    splits: {test: 1800}
