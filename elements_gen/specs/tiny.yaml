# Does my code run? The layout of `quick` in seconds. Too small for figures worth quoting.
extends: quick
name: tiny
description: The layout of quick at 64 px, for tests.
image_size: 64
task:
  splits: {train: 288, validation: 72, test: 144, reference: 144}
domains:
  near_forall: {splits: {train: 160, test: 60}}
  near_exists: {splits: {train: 160, test: 60}}
  ood: {splits: {train: 108, test: 36}}
