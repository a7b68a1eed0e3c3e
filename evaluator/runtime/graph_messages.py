"""Messages to and from the process that runs a graph: a line of JSON, then arrays as bytes. Nothing is pickled."""

import json
from typing import IO, Any

import numpy as np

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
