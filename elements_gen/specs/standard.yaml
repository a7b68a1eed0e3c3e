# The questions of `quick` at full size. Frozen as part of benchmark version 1: its digest is pinned.
extends: quick
name: standard
description: The task, three auxiliary domains and two label sets, at 256 px.
image_size: 256
task:
  splits: {train: 18000, validation: 1800, test: 3600, reference: 3600}
domains:
  near_forall: {splits: {train: 4000, test: 1000}}
  near_exists: {splits: {train: 4000, test: 1000}}
  ood: {splits: {train: 2880, test: 720}}
