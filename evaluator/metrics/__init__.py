"""The metrics: pure functions of tensors, which know no file, model or scenario."""


class Undefined(Exception):
    """A metric has no value for these inputs. The message is the reason that the report gives."""
