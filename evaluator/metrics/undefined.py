"""How a metric says that it has no value."""


class Undefined(Exception):
    """A metric has no value for these inputs. The message is the reason that the report gives."""
