format: 1
name: pcbm-task
method: pcbm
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
scale: logit
projection: projection.safetensors
concepts: [square, circle, triangle, plus, red, green, blue, solid]
run:
  method: pcbm
  built_in: true
  code: 6f00b408ca288926eb26c035ea743dc1
  options: {penalty: 0.01}
  seed: 2
  dataset: intervention
  dataset_digest: 7a39f3c02cee59ae8a24decbac97da18869bb99ce7c437fb590cbb4e583e52ad
  trained_on: task
  labels: null
  unlabelled: true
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
