# Which CBMs learn the concepts, and why do the others not? The main job, in minutes on a laptop.
name: quick
description: The task, three auxiliary domains and two label sets, at 128 px.
seed: 0
image_size: 128
concepts:
  shape: [square, circle, triangle, plus]
  color: [red, green, blue]
  texture: [solid, spots_polka, stripes_diagonal]
task:
  objects: 4              # all of one type, so there are 4 x 3 x 3 = 36 classes
  splits: {train: 3600, validation: 900, test: 1800, reference: 1800}
domains:                  # each starts from `task` and overrides what differs
  near_forall: {probe: forall, splits: {train: 2000, test: 600}}   # in a positive, every object carries the concept
  near_exists: {probe: exists, splits: {train: 2000, test: 600}}   # in a positive, exactly one does
  ood: {objects: 1, size: [0.5, 0.8], background: "#282828", noise: 0.1, splits: {train: 1440, test: 360}}
labels:                   # surrogate labels for the task domain: steps applied in order
  random25:
    - {kind: flip, rate: 0.25}
  systematic15:           # 14.7% errors
    - {kind: swap, concepts: [square, circle], when: {color: red}}
    - {kind: swap, concepts: [triangle, plus], when: {color: green}}
    - {kind: swap, concepts: [spots_polka, stripes_diagonal], when: {color: blue}}
    - {kind: add, concepts: [plus], when: {texture: stripes_diagonal}}
    - {kind: add, concepts: [green], when: {shape: square}}
