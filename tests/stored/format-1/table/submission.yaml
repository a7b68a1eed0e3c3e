format: 1
name: oracle
method: oracle
backbone:
  source: builtin
  name: synthetic
  preprocessing: {interpolation: bicubic}
trained_on: none
scale: probability
scores: scores.parquet
