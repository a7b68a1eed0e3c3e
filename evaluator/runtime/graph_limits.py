"""What an ONNX graph may use. docs/networks.md states the same figures."""

MAX_FILE_BYTES = 512 << 20
MAX_MEMORY_BYTES = 4 << 30
"""Of the process that runs it, and also of what it gives for one split."""
MAX_ANSWER_BYTES = 512 << 20
"""Of what it gives for one batch."""
SECONDS_TO_LOAD = 60.0
SPARE_SECONDS = 20.0
"""How far a graph may fall behind its rate."""
SECONDS_PER_IMAGE = 1.0
HEAD_SECONDS_PER_IMAGE = 0.002
