"""The process that reads and runs one ONNX graph. `graph_process` starts it, and it imports no torch."""

import faulthandler
import os
import queue
import sys
import threading
from typing import IO, Any

import numpy as np
import onnxruntime

from .graph_contents import Refused, checked_model, head_tensors, weights_digest
from .graph_contract import MAX_ANSWER_BYTES, Arrays, Message, receive, send
from .memory import is_out_of_memory

_CUDA = "CUDAExecutionProvider"


class Worker:
    def load(self, fields: dict[str, Any], arrays: Arrays) -> Message:
        providers: list[Any] = ["CPUExecutionProvider"]
        if fields["gpu"] is not None and _CUDA in onnxruntime.get_available_providers():
            onnxruntime.preload_dlls()
            settings = {"device_id": fields["gpu"], "use_tf32": 0, "gpu_mem_limit": fields["memory"]}
            providers.insert(0, (_CUDA, settings))
        elif sys.platform == "linux":  # elsewhere, and with CUDA's vast mappings, the parent's watch alone holds
            import resource

            hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
            most = fields["memory"] if hard == resource.RLIM_INFINITY else min(hard, fields["memory"])
            resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        model = checked_model(arrays.pop("graph").tobytes())
        digest, head, content = weights_digest(model), head_tensors(model), model.SerializeToString()
        del model
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = fields["threads"], 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(content, options, providers)
        inputs, outputs = _ports(self.session.get_inputs()), _ports(self.session.get_outputs())
        cuda = {
            "has_cuda": _CUDA in onnxruntime.get_available_providers(),
            "on_gpu": _CUDA in self.session.get_providers(),
        }
        return {"inputs": inputs, "outputs": outputs, "digest": digest} | cuda, head

    def run(self, arrays: Arrays) -> Message:
        names = [port.name for port in self.session.get_outputs()]
        outputs = dict(zip(names, self.session.run(names, arrays), strict=True))
        for name, values in outputs.items():
            if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
                raise Refused(f"gives {name} that are no tensor of numbers.")
        if sum(values.nbytes for values in outputs.values()) > MAX_ANSWER_BYTES:
            raise Refused(f"gives more for one batch than the memory limit of {MAX_ANSWER_BYTES >> 20} MB for that.")
        return {}, outputs

    def answer(self, fields: dict[str, Any], arrays: Arrays) -> Message:
        try:
            return self.load(fields, arrays) if fields["task"] == "load" else self.run(arrays)
        except Refused as reason:
            return {"problem": str(reason)}, {}
        except Exception as error:  # protobuf, ONNX and ONNX Runtime share no type of error
            if is_out_of_memory(error) or "overflow" in str(error).lower():
                return {"out_of_memory": True}, {}
            fault = "is damaged, or no valid ONNX graph" if fields["task"] == "load" else "fails on its inputs"
            words = "".join(letter if letter.isprintable() else " " for letter in str(error)[:400])
            return {"problem": f"{fault}: {words}"}, {}


def _ports(ports: list[Any]) -> dict[str, Any]:
    return {port.name: [port.type, [size if isinstance(size, int) else None for size in port.shape]] for port in ports}


def _listen(pipe: IO[bytes], requests: "queue.Queue[Message]") -> None:
    """The pipe closes when the parent ends, however that happens. This process then ends too, even in mid-run."""
    try:
        while True:
            requests.put(receive(pipe))
    finally:
        os._exit(0)


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    requests: queue.Queue[Message] = queue.Queue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, requests), daemon=True).start()
    worker = Worker()
    while True:
        fields, arrays = requests.get()
        faulthandler.dump_traceback_later(fields["seconds"] + 5, exit=True)  # it needs no interpreter lock to fire
        send(answers, *worker.answer(fields, arrays))
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
