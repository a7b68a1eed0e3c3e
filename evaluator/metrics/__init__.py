"""The metrics: pure functions of tensors, which know no file, model or scenario."""
