format: 1
name: pattern-cav-task
method: pattern-cav
seed: 1
backbone:
  source: timm
  name: vit_tiny_patch16_224.augreg_in21k_ft_in1k
  revision: 7d3afdd0cf93ad84d986eb2d6bcc5812ebd0b106
  sha256: fecf81b492bd13ee7a5297cb74d1d417aac8bf7e1b7d96aed89c4691984587ed
  preprocessing:
    size: 128
    interpolation: bicubic
    mean: [0.5, 0.5, 0.5]
    std: [0.5, 0.5, 0.5]
trained_on: task
scale: logit
projection: projection.safetensors
concepts:
- square
- circle
- triangle
- plus
- red
- green
- blue
- solid
- spots_polka
- stripes_diagonal
run:
  method: pattern-cav
  built_in: true
  code: 6f00b408ca288926eb26c035ea743dc1
  options: {}
  seed: 1
  dataset: hard
  dataset_digest: d3c489bee8a0dc42a1192a3fe9b210fd9d7d550990596100248b4bf352726dd5
  trained_on: task
  labels: null
  unlabelled: false
  classes: true
  head: false
  backbone:
    source: timm
    name: vit_tiny_patch16_224.augreg_in21k_ft_in1k
    revision: 7d3afdd0cf93ad84d986eb2d6bcc5812ebd0b106
    sha256: fecf81b492bd13ee7a5297cb74d1d417aac8bf7e1b7d96aed89c4691984587ed
    preprocessing:
      size: 128
      interpolation: bicubic
      mean: [0.5, 0.5, 0.5]
      std: [0.5, 0.5, 0.5]
  precision: fp32
  version: "0.1.0+g0dd0905babe0"
