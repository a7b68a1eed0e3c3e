# How much noise in the auxiliary images does it take to spoil a probe, and do the divergences see it coming?
#   elements benchmark look_ladder --out runs/look
name: look_ladder
description: The same auxiliary scenes at five levels of pixel noise.
image_size: 128
task:
  splits: {train: 1800, validation: 360, test: 720, reference: 1080}
domains:
  noise:                    # becomes noise_1 to noise_5
    sweep: {noise: [0.02, 0.05, 0.1, 0.2, 0.4]}
    splits: {train: 1080, test: 360}
