"""Methods: functions from training activations and labels to a projection."""
