# If faint stripes always come on a dark ground, does a probe learn the stripes or the ground?
# Frozen as part of benchmark version 1: its digest is pinned.
#   elements benchmark shortcut --on untied --out runs/shortcut
# Compare pcbm-task with pcbm-untied, then run it again with --on reversed.
name: shortcut
description: Faint stripes tied to a dark ground, with an untied control and a reversed test.
image_size: 128
task:
  texture_contrast: 0.15    # bold stripes are so easy that a probe has no use for the shortcut
  ties:
    - {when: stripes_diagonal, look: &dark {background: "#404040"}}
  splits: {train: 1800, validation: 360, test: 720, reference: 1080}
domains:
  untied:                   # the task's very scenes and as many dark grounds, but dealt at random
    scenes_of: task
    ties:
      - {when: stripes_diagonal, look: *dark, rate: 33.3%, otherwise: 33.3%}
    splits: {train: 1800, test: 720}
  reversed:                 # as many again, and never under stripes
    scenes_of: task
    ties:
      - {when: stripes_diagonal, look: *dark, rate: 0, otherwise: 50%}
    splits: {test: 720}
