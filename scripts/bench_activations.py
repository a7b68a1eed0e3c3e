"""Images to activations, against a plain loop, against the backbone alone, and on the CPU against ONNX Runtime."""

import tempfile
import time
from functools import partial
from typing import Any

import datasets
import onnxruntime
import timm
import torch
from measuring import options, race, show
from torchvision import transforms

from elements_gen import generate
from evaluator import Bench, evaluate, fit
from evaluator.backbones.exported import FEWEST_PIXELS
from evaluator.backbones.loading import load_network
from evaluator.backbones.pipeline import batch_size
from evaluator.backbones.spec import DEFAULT_BACKBONE
from evaluator.runtime.devices import choose_device, computing_in

MODELS = (DEFAULT_BACKBONE, "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k", "timm/mobilenetv3_large_100.ra_in1k")


class Rows(torch.utils.data.Dataset):
    def __init__(self, rows: Any, transform: Any) -> None:
        self.rows, self.transform = rows.select_columns(["image"]), transform

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> torch.Tensor:
        return self.transform(self.rows[row]["image"])


def png_rows(data: Any, model: Any, folder: str) -> Rows:
    steps = [transforms.ToTensor(), transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])]
    return Rows(datasets.load_dataset(str(data.path), cache_dir=f"{folder}/hf")["train"], transforms.Compose(steps))


def runtime_alone(model: Any, count: int) -> dict[str, Any]:
    """ONNX Runtime on ready tensors, with the model exported as its manual says, at two batch sizes."""
    example = (torch.randn(8, 3, 128, 128),)
    program = torch.onnx.export(model, example, dynamic_shapes=({0: "batch"},), verbose=False)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), settings)

    def run(ready: Any) -> None:
        for start in range(0, count, len(ready)):
            session.run(None, {session.get_inputs()[0].name: ready[: count - start]})

    return {f"runtime {size}": partial(run, torch.randn(size, 3, 128, 128).numpy()) for size in (8, 32)}


def against_runtime(name: str, data: Any, folder: str) -> None:
    count, found = data.split("task", "train").rows, {}
    network = load_network(name, 128, torch.device("cpu"))
    size = {"img_size": 128} if "vit" in name else {}
    model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0, **size).eval()
    rows = png_rows(data, model, folder)

    def plain() -> None:
        with torch.no_grad():
            found["plain"] = torch.cat([model(batch) for batch in torch.utils.data.DataLoader(rows, 64)])

    def ours() -> None:
        found["ours"] = network.encode(data.images("task", "train"), count)

    ours()  # exports it
    contenders = {"plain": plain, "ours": ours} | runtime_alone(model, count)
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    seconds = dict.fromkeys(contenders, float("inf"))
    for _ in range(3):
        for contender, work in contenders.items():
            start = clock()
            work()
            seconds[contender] = min(seconds[contender], clock() - start)
    gap = float((found["ours"] - found["plain"]).abs().max())
    print(f"  {name}: {count / seconds['ours']:,.0f} images a second; largest gap {gap:.0e}")
    show("share of ONNX Runtime's rate", min(seconds["runtime 8"], seconds["runtime 32"]) / seconds["ours"], "0.95")
    show("times a plain timm and DataLoader loop", seconds["plain"] / seconds["ours"], "2")


def on_the_cpu(scale: float) -> None:
    """With OMP_NUM_THREADS=1 it counts CPU time, which other work on the machine disturbs less."""
    count = max(int(512 * scale), FEWEST_PIXELS // 128**2)
    print(f"  {count:,} images of 128 px; threads: {torch.get_num_threads()}")
    with tempfile.TemporaryDirectory() as folder:
        data = generate({"name": "speed", "image_size": 128, "task": {"splits": {"train": count}}}, f"{folder}/data")
        for name in MODELS if scale >= 1 else MODELS[:1]:
            against_runtime(name, data, folder)


def compare(name: str, scale: float) -> None:
    device, found = choose_device(name), {}
    count = int((1280 if device.type == "cpu" else 40_960) * scale)
    print(f"  {torch.cuda.get_device_name(device) if device.type == 'cuda' else device}, {count:,} images of 128 px")
    with tempfile.TemporaryDirectory() as folder:
        data = generate({"name": "speed", "image_size": 128, "task": {"splits": {"train": count}}}, f"{folder}/data")
        network = load_network(DEFAULT_BACKBONE, 128, device)
        model = timm.create_model(f"hf-hub:{DEFAULT_BACKBONE}", pretrained=True, num_classes=0).eval().to(device)
        rows = png_rows(data, model, folder)
        size = min(count, batch_size(device, 128))
        ready = torch.randn(size, 3, 128, 128, device=device).contiguous(memory_format=torch.channels_last)

        def plain() -> None:
            on_gpu = device.type == "cuda"
            loader = torch.utils.data.DataLoader(rows, 256 if on_gpu else 64, num_workers=8 * on_gpu, pin_memory=on_gpu)
            with computing_in("fp32", device):
                found["plain"] = torch.cat([model(batch.to(device)) for batch in loader]).cpu()

        def ours(redraw: bool = True) -> None:
            found["ours"] = network.encode(data.images("task", "train", redraw=redraw), count).cpu()

        def alone() -> None:
            with computing_in("fp32", device):
                torch.cat([network.module(ready[: count - start]) for start in range(0, count, size)]).cpu()

        seconds = race({"plain": plain, "ours": ours, "png": lambda: ours(False), "alone": alone})
        reading = race(
            {
                str(redraw): lambda r=redraw: sum(map(len, data.images("task", "train", redraw=r)))
                for redraw in (True, False)
            }
        )
    gap = float((found["ours"] - found["plain"]).abs().max())
    rate = f"{count / seconds['ours']:,.0f} images a second; largest gap {gap:.0e}"
    show("times a plain timm and DataLoader loop", seconds["plain"] / seconds["ours"], "1.3", rate)
    show(
        "share of the backbone's own rate", seconds["alone"] / seconds["ours"], "0.9" if device.type == "cpu" else "0.8"
    )
    show("the same when PNG must be decoded", seconds["alone"] / seconds["png"])
    show("redrawing, times decoding PNG", reading["False"] / reading["True"])
    if device.type != "cpu":
        with tempfile.TemporaryDirectory() as folder:
            benches = [Bench(generate("quick", folder), device=one) for one in ("cpu", device)]
            for domain in ("task", "ood"):
                here, there = (evaluate(fit("pcbm", one, trained_on=domain), one).h_star.value or 0 for one in benches)
                show(f"h* of pcbm-{domain}, less the CPU's", there - here, "within 0.002")


if __name__ == "__main__":
    options(__doc__, {"cpu": on_the_cpu, "activations": lambda scale: compare("auto", scale)})
