# When its concepts go wrong, how much does correcting them help a model's own head?
# Frozen as part of benchmark version 1: its digest is pinned.
#   elements benchmark intervention --on shifted --out runs/intervention
name: intervention
description: Spots and stripes are hidden, so the concepts allow 2/3. The test is noisy, turned and on grey.
image_size: 128
hidden: [spots_polka, stripes_diagonal]
task:
  splits: {train: 1800, validation: 360, test: 720, reference: 1080}
domains:
  shifted:
    background: "#808080"
    noise: 0.1
    rotation: 15
    splits: {test: 1080}
