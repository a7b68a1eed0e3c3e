import shutil

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from scenarios import small
from tiny_models import save_timm
from torchvision import transforms

from elements_gen import ElementsError, generate
from evaluator import Bench, evaluate, fit
from evaluator.backbones.loading import as_spec, load_network
from evaluator.backbones.network import Network
from evaluator.backbones.pipeline import rebatched, run_batches

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def images(tiny):
    return next(tiny.images("task", "test"))[:5]


def prepared(images, *steps, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)):
    pipeline = transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(mean, std)])
    return torch.stack([pipeline(Image.fromarray(image)) for image in images])


def test_a_timm_model_from_the_hub_gives_timms_own_activations_uncropped(hub, tiny_model, images):
    commit = hub.put_folder("timm/resnet18.a1_in1k", tiny_model("timm"))
    network = load_network("timm/resnet18.a1_in1k", 64, CPU)
    plain = timm.create_model(f"local-dir:{tiny_model('timm')}", pretrained=True, num_classes=0).eval()
    expected = plain(prepared(images, mean=plain.pretrained_cfg["mean"], std=plain.pretrained_cfg["std"]))
    assert torch.allclose(network.encode([images], 5), expected, atol=1e-4) and network.spec.revision == commit
    hub.requests.clear()
    assert load_network("resnet18.a1_in1k", 64, CPU).key == network.key and not hub.requests


def test_a_vision_transformer_runs_at_the_datasets_size_only_if_its_patches_cover_it(tmp_path, images):
    folder = save_timm(tmp_path, "test_vit")
    assert load_network(f"timm:{folder}", 64, CPU).encode([images], 5).shape == (5, 64)
    assert load_network(f"timm:{folder}", 70, CPU).spec.preprocessing.size == 160


def test_torchvision_with_a_weights_file_a_crop_and_a_layer(tmp_path, images):
    model = torchvision.models.resnet18().eval()
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    spec = {
        "name": "torchvision/resnet18",
        "weights": tmp_path / "weights.pt",
        "preprocessing": {"size": 48, "crop": 40, "interpolation": "bilinear"},
    }
    inputs = prepared(images, transforms.Resize(48), transforms.CenterCrop(40))
    for layer, end in ((None, -1), ("layer2", 6)):
        expected = torch.nn.Sequential(*list(model.children())[:end])(inputs).mean(dim=(2, 3))
        assert torch.allclose(load_network(spec | {"layer": layer}, 64, CPU).encode([images], 5), expected, atol=5e-3)
    with pytest.raises(ElementsError, match="does not hold weights of resnet34"):
        load_network(spec | {"name": "torchvision/resnet34"}, 64, CPU)


@pytest.mark.parametrize("kind", ["dinov2", "clip"])
def test_transformers_models_give_their_own_image_embedding(tiny_model, images, kind):
    import transformers

    network = load_network(f"transformers:{tiny_model(kind)}", 64, CPU)
    model, steps = transformers.AutoModel.from_pretrained(tiny_model(kind)), network.spec.preprocessing
    inputs = prepared(images, mean=steps.mean, std=steps.std)
    expected = model(inputs) if kind == "dinov2" else model.get_image_features(inputs, interpolate_pos_encoding=True)
    assert steps.size == 64 and torch.allclose(network.encode([images], 5), expected.pooler_output, atol=1e-4)


def test_the_cache_is_hit_by_the_same_inputs_and_by_no_changed_one(tiny_model, tmp_path, empty_cache, monkeypatch):
    runs, encode = [], Network.encode
    monkeypatch.setattr(Network, "encode", lambda *arguments: runs.append(1) or encode(*arguments))
    folder = shutil.copytree(tiny_model("timm"), tmp_path / "model")
    spec, data = {"name": f"timm:{folder}"}, generate(small(), tmp_path / "a")

    def computed(data=data, precision="fp32", **changes):
        runs.clear()
        Bench(data, spec | changes, device="cpu", precision=precision).activations("task", "train")
        return bool(runs)

    assert computed() and not computed()
    assert not computed(generate(small(labels={"new": [{"kind": "flip"}]}), tmp_path / "b", shard_rows=7))
    assert (
        computed(generate(small(), tmp_path / "a2", seed=1)) and computed(layer="layer1") and computed(precision="bf16")
    )
    assert computed(preprocessing={"size": 48}) and computed(preprocessing={"mean": [0, 0, 0]})
    save_timm(folder, seed=1)
    assert computed() and not computed()
    for entry in empty_cache.rglob("*.safetensors"):
        entry.write_bytes(entry.read_bytes()[:-8])
    assert computed()


def test_a_projection_is_refused_on_other_weights_than_it_names(hub, tiny_model, tiny, tmp_path):
    hub.put_folder("timm/resnet18.a1_in1k", tiny_model("timm"))
    folder = fit("pcbm", Bench(tiny)).save(tmp_path / "hub")
    before = evaluate(folder, tiny)
    newer = hub.put_folder("timm/resnet18.a1_in1k", save_timm(tmp_path / "newer", seed=1))
    assert evaluate(folder, tiny).metrics == before.metrics
    text = (folder / "submission.yaml").read_text()
    (folder / "submission.yaml").write_text(text.replace(before.provenance["backbone"]["revision"], newer))
    with pytest.raises(ElementsError, match="means nothing on other weights"):
        evaluate(folder, tiny)


def test_a_submission_carries_local_weights_with_it(cnn, tiny, tmp_path, empty_cache):
    folder = fit("pcbm", cnn).save(tmp_path / "pcbm")
    assert evaluate(folder, tiny).h_star.value > 0.8 and not (empty_cache / "cnn").exists()
    save_file({"weight": torch.zeros(1)}, folder / "backbone.safetensors")
    with pytest.raises(ElementsError, match="other weights"):
        evaluate(folder, tiny)


def test_an_unknown_backbone_a_missing_network_and_a_missing_device_get_clear_errors(hub, tiny, cli, tmp_path):
    def fitting(*options):
        return cli("fit", "pcbm", "--data", tiny.path, "--out", tmp_path / "out", *options)

    assert fitting("--backbone", "timm/resnet18.a1_in1j").refused("Did you mean resnet18.a1_in1k?")
    assert fitting("--backbone", "nobody/nothing").refused("no such model")
    assert fitting("--backbone", "cnn", "--device", "cuda:99").refused("sees no cuda:99")
    hub.faults += [(".", "drop")] * 100
    assert fitting().refused("cannot be reached", "--backbone cnn")


def test_running_out_of_memory_halves_the_batch_and_loses_no_image():
    sizes = []

    def network(batch):
        sizes.append(len(batch))
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        return {"a": batch[:, 0]}

    images = np.arange(25, dtype=np.uint8)[:, None]
    assert run_batches(network, rebatched([images[:7], images[7:]], 12), 25, None)["a"].tolist() == list(range(25))
    assert sizes == [12, 6, *[3] * 8, 1]


def test_a_held_bench_notices_that_a_weights_file_was_overwritten(synthetic, tmp_path):
    spec, sums = as_spec({"name": "timm/test_resnet", "weights": tmp_path / "model.safetensors"}), set()
    for seed in (0, 1):
        save_timm(tmp_path, seed=seed)
        sums.add(synthetic.with_backbone(spec).backbone.spec.sha256)
    assert len(sums) == 2
