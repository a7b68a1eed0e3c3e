"""Methods: functions from training data to a projection or a module.

Most take `activations` (n, d) and `labels` (n, K), which are NaN where unknown. Where they ask for them, they also get
the K names as `concepts`, the columns of each exclusive group as `groups`, the `classes` (n,) with -1 where unknown,
the C `class_names`, and the activations (m, d) of `unlabelled` task images.

`handout.OFFERED` lists all that can be asked for. Any other parameter is an option.
"""
