format: 1
name: sae-task
method: sae
seed: 2
backbone:
  source: timm
  name: resnet18.a1_in1k
  revision: 491b427b45c94c7fb0e78b5474cc919aff584bbf
  sha256: 80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
  preprocessing:
    size: 128
    interpolation: bicubic
    mean: [0.485, 0.456, 0.406]
    std: [0.229, 0.224, 0.225]
trained_on: task
match: true
scale: unscaled
projection: projection.safetensors
top_k: 16
run:
  method: sae
  built_in: true
  code: a21c91760aaeddaf663a0d02d4a244de
  options: {width: 128, active: 16, steps: 1000}
  seed: 2
  dataset: hard
  dataset_digest: d3c489bee8a0dc42a1192a3fe9b210fd9d7d550990596100248b4bf352726dd5
  trained_on: task
  labels: null
  unlabelled: false
  classes: true
  head: false
  backbone:
    source: timm
    name: resnet18.a1_in1k
    revision: 491b427b45c94c7fb0e78b5474cc919aff584bbf
    sha256: 80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
    preprocessing:
      size: 128
      interpolation: bicubic
      mean: [0.485, 0.456, 0.406]
      std: [0.229, 0.224, 0.225]
  precision: fp32
  version: "0.1.0+g0dd0905babe0"
