format: 1
name: network
method: method
seed: 0
trained_on: task
used_classes: true
scale: logit
network: model.onnx
head: head.onnx
concepts: [square, circle, red, blue]
