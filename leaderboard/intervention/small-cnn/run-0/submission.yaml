format: 1
name: small-cnn-task
method: small-cnn
seed: 0
trained_on: task
used_classes: true
scale: logit
network: model.onnx
head: head.onnx
concepts: [square, circle, triangle, plus, red, green, blue, solid]
