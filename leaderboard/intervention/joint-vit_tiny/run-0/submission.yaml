format: 1
name: joint-task
method: joint
seed: 0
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
used_classes: true
scale: logit
projection: projection.safetensors
concepts: [square, circle, triangle, plus, red, green, blue, solid]
classes:
- square red solid
- square red spots_polka
- square red stripes_diagonal
- square green solid
- square green spots_polka
- square green stripes_diagonal
- square blue solid
- square blue spots_polka
- square blue stripes_diagonal
- circle red solid
- circle red spots_polka
- circle red stripes_diagonal
- circle green solid
- circle green spots_polka
- circle green stripes_diagonal
- circle blue solid
- circle blue spots_polka
- circle blue stripes_diagonal
- triangle red solid
- triangle red spots_polka
- triangle red stripes_diagonal
- triangle green solid
- triangle green spots_polka
- triangle green stripes_diagonal
- triangle blue solid
- triangle blue spots_polka
- triangle blue stripes_diagonal
- plus red solid
- plus red spots_polka
- plus red stripes_diagonal
- plus green solid
- plus green spots_polka
- plus green stripes_diagonal
- plus blue solid
- plus blue spots_polka
- plus blue stripes_diagonal
run:
  method: joint
  built_in: true
  code: 779bfefc9241fbacb9474cff731d6862
  options: {concept_weight: 1.0}
  seed: 0
  dataset: intervention
  dataset_digest: 7a39f3c02cee59ae8a24decbac97da18869bb99ce7c437fb590cbb4e583e52ad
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
