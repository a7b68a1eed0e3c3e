format: 1
name: pcbm-noisy
method: pcbm
backbone:
  source: builtin
  name: synthetic
  preprocessing: {interpolation: bicubic}
trained_on: task
labels: noisy
scale: logit
projection: projection.safetensors
concepts: [square, circle, red, blue, solid]
classes: [square red solid, square blue solid, circle red solid, circle blue solid]
