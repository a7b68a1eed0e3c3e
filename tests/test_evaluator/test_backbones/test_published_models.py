"""Each family of backbones against its own library's forward pass, on random weights stored as published ones are."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from timm.models._hub import save_for_hf
from tiny_models import PATCHES, VISION, Apply, as_pickled, save_timm
from torch import nn
from torchvision import models, transforms

from elements_gen import ElementsError
from evaluator import Bench, evaluate, fit, read_submission
from evaluator.backbones import loading
from evaluator.backbones.libraries import Published
from evaluator.backbones.loading import load_network
from evaluator.backbones.weights import model_files

CPU = torch.device("cpu")
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def noise(side):
    """Two images whose colours differ on average."""
    return (np.random.default_rng(0).random((2, side, side, 3)) * (255, 160, 80)).astype(np.uint8)


def normalised(images, mean, std):
    return transforms.Normalize(mean, std)(torch.from_numpy(images).permute(0, 3, 1, 2) / 255)


def error(network, images, expected):
    found = network.encode([images], len(images))
    assert found.shape == expected.shape
    return float((found - expected.detach()).norm() / expected.detach().norm())


def saved_by_version_1(network):
    return network.spec.model_copy(update={"activations_version": None})


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


# timm

QUICK_GELU = "vit_base_patch32_clip_quickgelu_224.openai"
PLAIN_GELU = "vit_base_patch32_clip_224.openai"


@pytest.fixture
def clip_repository(hub, tmp_path, monkeypatch):
    """The one repository of both names, with timm's CLIP made narrow and shallow."""
    create = timm.models.vision_transformer._create_vision_transformer
    small = {"embed_dim": 24, "depth": 2, "num_heads": 2}
    monkeypatch.setattr(
        timm.models.vision_transformer,
        "_create_vision_transformer",
        lambda *arguments, **options: create(*arguments, **options | small),
    )
    model = timm.create_model(PLAIN_GELU)
    for block in model.blocks:
        nn.init.normal_(block.mlp.fc1.weight, std=0.5)
        nn.init.normal_(block.mlp.fc2.weight, std=0.5)
    save_for_hf(model, tmp_path / "clip", safe_serialization=True)
    hub.put_folder(f"timm/{PLAIN_GELU}", tmp_path / "clip")


def test_names_that_share_a_repository_each_get_their_own_architecture(clip_repository):
    images, networks = noise(64), {name: load_network(name, 64, CPU) for name in (QUICK_GELU, PLAIN_GELU)}
    for name, network in networks.items():
        model = timm.create_model(name, pretrained=True, num_classes=0, img_size=64).eval()
        expected = model(normalised(images, model.pretrained_cfg["mean"], model.pretrained_cfg["std"]))
        assert error(network, images, expected) < 1e-5
    assert error(networks[QUICK_GELU], images, networks[PLAIN_GELU].encode([images], 2)) > 1e-3
    assert networks[QUICK_GELU].key != networks[PLAIN_GELU].key
    assert "activations_version" not in networks[PLAIN_GELU].spec.record()


def test_a_projection_fitted_on_other_activations_opens_and_is_refused(clip_repository, tiny, tmp_path):
    folder = fit("random", Bench(tiny, QUICK_GELU)).save(tmp_path / "saved")
    assert evaluate(folder, tiny).provenance["backbone"]["name"] == QUICK_GELU
    file = folder / "submission.yaml"
    file.write_text(re.sub(r",?\s*activations_version: 2", "", file.read_text()))
    assert read_submission(folder).about.backbone.activations_version is None
    with pytest.raises(ElementsError, match="Fit it again"):
        evaluate(folder, tiny)


def test_the_record_of_an_ordinary_backbone_has_only_the_keys_that_stored_entries_have(hub, tiny_model):
    hub.put_folder("timm/resnet18.a1_in1k", tiny_model("timm"))
    for layer in ({}, {"layer": "layer2"}):
        record = load_network({"name": "timm/resnet18.a1_in1k"} | layer, 64, CPU).spec.record()
        assert set(record) == {"source", "name", "revision", "sha256", "preprocessing", *layer}
        assert set(record["preprocessing"]) == {"size", "interpolation", "mean", "std"}


def test_a_timm_repository_that_lacks_a_tensor_is_refused(tmp_path):
    state = load_file(save_timm(tmp_path) / "model.safetensors")
    save_file({key: value.clone() for key, value in state.items() if key != "bn1.bias"}, tmp_path / "other")
    (tmp_path / "other").replace(tmp_path / "model.safetensors")
    with pytest.raises(ElementsError, match=r"lacks weights for bn1\.bias"):
        load_network(f"timm:{tmp_path}", 64, CPU)


@pytest.mark.parametrize("prefix", ["_orig_mod.", "module._orig_mod.", "_orig_mod.module."])
def test_weights_saved_through_wrappers_load(tiny_model, tmp_path, prefix):
    state = load_file(tiny_model("timm") / "model.safetensors")
    wrapped = {prefix + key.replace("layer1.", "layer1._orig_mod."): value for key, value in state.items()}
    torch.save(wrapped, tmp_path / "weights.pt")
    network = load_network({"name": "timm/test_resnet", "weights": tmp_path / "weights.pt"}, 64, CPU)
    assert error(network, noise(64), load_network(f"timm:{tiny_model('timm')}", 64, CPU).encode([noise(64)], 2)) == 0


# Files


@pytest.mark.parametrize(("source", "kind"), [("timm", "timm"), ("transformers", "clip")])
def test_a_repository_with_pickled_weights_only_loads_and_then_needs_no_hub(hub, tiny_model, tmp_path, source, kind):
    hub.put_folder("lab/pickled", as_pickled(tiny_model(kind), tmp_path / "pickled"))
    network = load_network(f"{source}:lab/pickled", 32, CPU)
    expected = load_network(f"{source}:{tiny_model(kind)}", 32, CPU).encode([noise(32)], 2)
    assert error(network, noise(32), expected) == 0
    hub.faults += [(".", "drop")] * 100
    assert load_network(f"{source}:lab/pickled", 32, CPU).key == network.key


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(("source", "kind"), [("timm", "timm"), ("transformers", "dinov2")])
def test_code_in_pickled_weights_is_refused_and_never_run(tiny_model, tmp_path, source, kind):
    folder = as_pickled(tiny_model(kind), tmp_path / "pickled")
    torch.save({"weight": Payload(tmp_path / "ran")}, folder / "pytorch_model.bin")
    with pytest.raises(ElementsError, match="nothing in it was run"):
        load_network(f"{source}:{folder}", 32, CPU)
    assert not (tmp_path / "ran").exists()


def test_shards_load_and_a_copy_of_the_models_files_is_the_same_backbone(tiny_model, tmp_path):
    whole, sharded, copy = tiny_model("dinov2"), tmp_path / "sharded", tmp_path / "copy"
    transformers.AutoModel.from_pretrained(whole).save_pretrained(sharded, max_shard_size="20KB")
    shutil.copy(whole / "preprocessor_config.json", sharded)
    copy.mkdir()
    for path in model_files(sharded):
        shutil.copy(path, copy)
    network = load_network(f"transformers:{copy}", 32, CPU)
    assert network.spec.sha256 == load_network(f"transformers:{sharded}", 32, CPU).spec.sha256
    assert error(network, noise(32), load_network(f"transformers:{whole}", 32, CPU).encode([noise(32)], 2)) == 0
    next(copy.glob("model-00002-*")).unlink()
    with pytest.raises(ElementsError, match="model-00002"):
        load_network(f"transformers:{copy}", 32, CPU)


# torchvision


def publish(name, folder, monkeypatch):
    """Put random weights where torchvision keeps its download, under the names that the real file has."""
    monkeypatch.setenv("TORCH_HOME", str(folder))
    architecture, _, tag = name.partition(".")
    weights = models.get_model_weights(architecture)[tag or "DEFAULT"]
    options = {"image_size": weights.meta["min_size"][0]} if architecture.startswith("vit") else {}
    options |= {"init_weights": False} if architecture in ("googlenet", "inception_v3") else {}
    model = models.get_model(architecture, **options)
    for part in model.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = 1.0
    with torch.no_grad():  # real statistics, without which a random network forgets its input
        side = weights.transforms().crop_size[0] if architecture.startswith(("vit", "maxvit", "inception")) else 64
        model(torch.randn(4, 3, side, side))
    state = model.state_dict()
    for key in list(state):
        stored = re.sub(r"(denselayer\d+\.(?:norm|conv))(\d)", r"\1.\2", key)
        if architecture.startswith("vit"):
            stored = stored.replace("mlp.0.", "mlp.linear_1.").replace("mlp.3.", "mlp.linear_2.")
        value = state.pop(key)
        if not key.endswith("num_batches_tracked") or not architecture.startswith("densenet"):
            state[stored] = value
    if architecture.startswith(("vit", "densenet")):
        state = dict(state)  # those files are older than the layers' versions
    path = Path(torch.hub.get_dir(), "checkpoints", Path(weights.url).name)
    path.parent.mkdir(parents=True)
    torch.save(state, path)
    return architecture, weights


@pytest.mark.parametrize(
    ("name", "head", "side"),
    [
        ("squeezenet1_1", "classifier", 64),
        ("mnasnet0_5", "classifier.1", 64),
        ("googlenet", "fc", 64),
        ("densenet121", "classifier", 64),
        pytest.param("inception_v3", "fc", 299, marks=slow),
        pytest.param("vit_b_32", "heads.head", 224, marks=slow),
        pytest.param("vit_b_16.IMAGENET1K_SWAG_E2E_V1", "heads.head", 384, marks=slow),
        pytest.param("swin_t", "head", 64, marks=slow),
        pytest.param("swin_v2_t", "head", 64, marks=slow),
        pytest.param("maxvit_t", "classifier.5", 224, marks=slow),
        pytest.param("convnext_tiny", "classifier.2", 64, marks=slow),
        pytest.param("vgg11_bn", "classifier.6", 64, marks=slow),
        pytest.param("alexnet", "classifier.6", 64, marks=slow),
        pytest.param("efficientnet_b0", "classifier.1", 64, marks=slow),
        pytest.param("mobilenet_v2", "classifier.1", 64, marks=slow),
        pytest.param("mobilenet_v3_small", "classifier.3", 64, marks=slow),
        pytest.param("regnet_y_400mf", "fc", 64, marks=slow),
        pytest.param("resnext50_32x4d", "fc", 64, marks=slow),
        pytest.param("shufflenet_v2_x0_5", "fc", 64, marks=slow),
    ],
)
def test_a_torchvision_family_gives_what_its_head_reads(name, head, side, tmp_path, monkeypatch):
    architecture, weights = publish(name, tmp_path, monkeypatch)
    network = load_network(f"torchvision/{name}", 64, CPU)
    assert network.spec.preprocessing.size == side
    model, read = models.get_model(architecture, weights=weights).eval(), []
    model.get_submodule(head).register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].clone()))
    with torch.no_grad():
        model(normalised(noise(side), weights.transforms().mean, weights.transforms().std))
    expected = read[0].mean(dim=(2, 3)) if read[0].ndim == 4 else read[0]
    assert error(network, noise(side), expected) < 1e-3
    assert network.spec.activations_version == (2 if name == "squeezenet1_1" else None)


def test_weights_whose_classifier_was_never_trained_are_refused_beyond_their_features():
    with pytest.raises(ElementsError, match="layer: features"):
        load_network("torchvision/vgg16.IMAGENET1K_FEATURES", 64, CPU)


# transformers

SQUARE = {"height": 32, "width": 32}


def save(folder, model, processor=None):
    model.save_pretrained(folder)
    (processor or transformers.ViTImageProcessor(size=SQUARE)).save_pretrained(folder)
    return f"transformers:{folder}"


def processed(folder, images):
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    pictures = [Image.fromarray(image) for image in images]
    return processor(pictures, return_tensors="pt", do_resize=False, do_center_crop=False)["pixel_values"]


def test_vit_mae_sees_every_patch(tmp_path):
    config = transformers.ViTMAEConfig(**VISION, image_size=32, patch_size=8, initializer_range=0.5)
    network = load_network(save(tmp_path, transformers.ViTMAEModel(config)), 48, CPU)
    model = transformers.AutoModel.from_pretrained(tmp_path, mask_ratio=0.0)
    expected = model(processed(tmp_path, noise(48)), interpolate_pos_encoding=True).last_hidden_state[:, 0]
    assert error(network, noise(48), expected) < 1e-5
    assert torch.equal(network.encode([noise(48)], 2), network.encode([noise(48)], 2))
    with pytest.raises(ElementsError, match="Fit it again"):
        load_network(saved_by_version_1(network), 48, CPU)


def test_a_classifier_without_a_pooler_gives_its_class_token_and_no_random_layer(tmp_path):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION, **PATCHES)).eval()
    name = save(tmp_path, model)
    expected = model.vit(processed(tmp_path, noise(32))).last_hidden_state[:, 0]
    assert error(load_network(name, 32, CPU), noise(32), expected) < 1e-5
    with pytest.raises(ElementsError, match="no layer pooler"):
        load_network({"name": name, "layer": "pooler"}, 32, CPU)


def test_a_model_without_a_class_token_gives_the_mean_of_its_patches(tmp_path):
    model = transformers.IJepaModel(transformers.IJepaConfig(**VISION, **PATCHES)).eval()
    network = load_network(save(tmp_path, model), 32, CPU)
    assert error(network, noise(32), model(processed(tmp_path, noise(32))).last_hidden_state.mean(dim=1)) < 1e-5
    assert network.spec.activations_version == 2


@pytest.mark.parametrize(
    ("processor", "settings"),
    [
        ("ViTImageProcessor", {"do_normalize": False}),
        ("ViTImageProcessor", {"do_rescale": False}),
        ("ViTImageProcessor", {"rescale_factor": 1 / 127.5, "image_mean": 1.0, "image_std": 1.0}),
        ("EfficientNetImageProcessor", {"include_top": True, "image_std": [0.47, 0.48, 0.49]}),
        ("MobileViTImageProcessor", {"do_flip_channel_order": True}),
    ],
)
def test_pixels_are_prepared_as_the_models_own_processor_does(tmp_path, processor, settings):
    model = transformers.ResNetModel(transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])).eval()
    network = load_network(save(tmp_path, model, getattr(transformers, processor)(**settings)), 32, CPU)
    expected = model(processed(tmp_path, noise(32))).pooler_output.flatten(1)
    assert error(network, noise(32), expected) < 1e-4
    assert load_network(network.spec, 32, CPU).key == network.key


def test_a_processor_that_states_no_mean_has_that_of_its_class(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("dinov2"), tmp_path / "model")
    (folder / "preprocessor_config.json").write_text('{"image_processor_type": "ViTImageProcessor"}')
    assert load_network(f"transformers:{folder}", 32, CPU).spec.preprocessing.mean == (0.5, 0.5, 0.5)


def test_a_transformers_model_that_lacks_a_layer_is_refused(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("dinov2"), tmp_path / "model")
    edit_json(folder / "config.json", num_hidden_layers=2)
    with pytest.raises(ElementsError, match="left random"):
        load_network(f"transformers:{folder}", 32, CPU)


@slow
@pytest.mark.parametrize(
    ("name", "options"), [("facebook/dinov2-small", {}), ("facebook/vit-mae-base", {"mask_ratio": 0.0})]
)
def test_real_weights_give_the_class_token_of_transformers(name, options):
    try:
        network = load_network(f"transformers:{name}", 224, CPU)
    except ElementsError as refusal:
        if "No weights" not in str(refusal):
            raise
        pytest.skip(str(refusal))
    with torch.no_grad():
        output = transformers.AutoModel.from_pretrained(name, **options)(processed(name, noise(224)))
    assert error(network, noise(224), output.last_hidden_state[:, 0]) < 1e-4


# Checks at load


@pytest.fixture
def load_function(monkeypatch):
    """Load a function as the layer `1` of a model whose native size is 224."""

    def load(function, **settings):
        module = nn.Sequential(nn.Conv2d(3, 8, 8, 8), Apply(function))
        published = Published(lambda _: module, "model", "0" * 64, None, (0.5,) * 3, (0.5,) * 3, 224)
        monkeypatch.setitem(loading._LIBRARIES, "timm", lambda _: published)
        return load_network({"name": "model"} | settings, 64, CPU)

    return load


@pytest.mark.parametrize(
    "function", [lambda maps: nn.functional.dropout(maps, 0.1), lambda maps: maps - maps.mean(dim=0)]
)
def test_a_backbone_that_is_random_or_reads_its_batch_is_refused(load_function, function):
    with pytest.raises(ElementsError, match="different activations from run to run"):
        load_function(function)
    assert load_function(function, layer="0").spec.layer == "0"


@pytest.mark.parametrize(
    "failure",
    [
        torch.OutOfMemoryError("CUDA out of memory"),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        MemoryError(),
    ],
)
def test_running_out_of_memory_never_changes_the_size(load_function, failure):
    def fails_at_the_datasets_size(maps):
        if maps.shape[-1] == 8:
            raise failure
        return maps

    with pytest.raises(ElementsError, match="ran out of memory"):
        load_function(fails_at_the_datasets_size)


def test_a_channels_last_layer_is_pooled_and_one_saved_as_channels_first_is_refused(load_function):
    def channels_last(maps):
        return maps.permute(0, 2, 3, 1)

    network = load_function(channels_last, layer="1")
    expected = network.module[0](normalised(noise(64), (0.5,) * 3, (0.5,) * 3)).mean(dim=(2, 3))
    assert error(network, noise(64), expected) < 1e-5
    with pytest.raises(ElementsError, match="Fit it again"):
        load_network(saved_by_version_1(network), 64, CPU)


def test_a_stated_layout_is_recorded_and_keeps_activations_apart(load_function):
    first, last = (
        load_function(torch.relu, layer="1", layout=layout) for layout in ("channels_first", "channels_last")
    )
    assert last.spec.record()["layout"] == "channels_last"
    assert first.key != last.key


def test_loading_leaves_the_callers_random_numbers_alone(tiny_model):
    names = f"timm:{tiny_model('timm')}", f"transformers:{tiny_model('dinov2')}"
    before = torch.get_rng_state()
    for name in names:
        load_network(name, 32, CPU)
    assert torch.equal(torch.get_rng_state(), before)
