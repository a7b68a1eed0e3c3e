"""What the caller and the process that runs an ONNX graph agree on: the graph's limits, and their messages.

docs/networks.md states the same limits. A message is a line of JSON, then arrays as bytes. Nothing is pickled.
"""

import json
from typing import IO, Any

import numpy as np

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

Arrays = dict[str, np.ndarray]
Message = tuple[dict[str, Any], Arrays]


def send(pipe: IO[bytes], fields: dict[str, Any], arrays: Arrays) -> None:
    layouts = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    pipe.write(json.dumps([fields, layouts]).encode() + b"\n")
    for array in arrays.values():
        pipe.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Message:
    """The next message. Raises `EOFError` if the other side has ended."""
    line = pipe.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    fields, layouts = json.loads(line)
    arrays = {name: np.empty(shape, dtype) for name, (dtype, shape) in layouts.items()}
    for array in arrays.values():
        if pipe.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:  # type: ignore[attr-defined]
            raise EOFError
    return fields, arrays
