# At the same error rate, how much more do systematic label errors hurt than random ones?
#   elements benchmark label_ladder --out runs/labels
name: label_ladder
description: Random and systematic label errors, each at 2%, 5% and 10%.
image_size: 128
task:
  splits: {train: 3600, validation: 900, test: 1800, reference: 1800}
labels:
  random:                   # becomes random_1 to random_3
    sweep: &rates {error_rate: [2%, 5%, 10%]}
    steps:
      - {kind: flip}
  systematic:
    sweep: *rates
    steps:
      - {kind: swap, concepts: [square, circle], when: {color: red}}
      - {kind: swap, concepts: [triangle, plus], when: {any: [green, {texture: spots_polka}]}}
      - {kind: swap, concepts: [solid, spots_polka], when: {color: blue, not: {shape: plus}}}
