"""Images to activations on the best device there is, against a plain loop and against the backbone alone."""

import tempfile
from typing import Any

import datasets
import timm
import torch
from measuring import options, race, show
from torchvision import transforms

from elements_gen import generate
from evaluator import Bench, evaluate, fit
from evaluator.backbones.loading import load_network
from evaluator.backbones.pipeline import batch_size
from evaluator.backbones.spec import DEFAULT_BACKBONE
from evaluator.runtime.devices import choose_device, computing_in


class Rows(torch.utils.data.Dataset):
    def __init__(self, rows: Any, transform: Any) -> None:
        self.rows, self.transform = rows.select_columns(["image"]), transform

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> torch.Tensor:
        return self.transform(self.rows[row]["image"])


def compare(name: str, scale: float) -> None:
    device, found = choose_device(name), {}
    count = int((1280 if device.type == "cpu" else 40_960) * scale)
    print(f"  {torch.cuda.get_device_name(device) if device.type == 'cuda' else device}, {count:,} images of 128 px")
    with tempfile.TemporaryDirectory() as folder:
        data = generate({"name": "speed", "image_size": 128, "task": {"splits": {"train": count}}}, f"{folder}/data")
        network = load_network(DEFAULT_BACKBONE, 128, device)
        model = timm.create_model(f"hf-hub:{DEFAULT_BACKBONE}", pretrained=True, num_classes=0).eval().to(device)
        steps = [transforms.ToTensor(), transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])]
        rows = Rows(datasets.load_dataset(str(data.path), cache_dir=f"{folder}/hf")["train"], transforms.Compose(steps))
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
    options(__doc__, {"activations": lambda scale: compare("auto", scale)})
