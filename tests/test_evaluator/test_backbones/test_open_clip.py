"""OpenAI's CLIP as a backbone, a labeller and a source of directions; and the setups that `import` knows."""

import json
import pickle
from pathlib import Path

import numpy as np
import open_clip
import pytest
import torch
from huggingface_hub import constants
from PIL import Image
from pytorchcv.models.resnet_cub import resnet18_cub
from tiny_models import cache_as, save_open_clip
from torchvision import models, transforms

from elements_gen import ElementsError, generate
from evaluator import import_checkpoint, label
from evaluator.backbones.loading import as_spec, load_network
from evaluator.backbones.open_clip_models import REPOSITORIES
from evaluator.labellers.prompts import prompts
from evaluator.methods.text_vectors import text_vectors

CPU = torch.device("cpu")
IMAGES = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), dtype=np.uint8).repeat(16, 1).repeat(16, 2)


def prepared(transform, images=IMAGES):
    return torch.stack([transform(Image.fromarray(image)) for image in images])


def assert_gives(backbone, expected):
    found = load_network(backbone, 128, CPU).encode([IMAGES], 2)
    assert found.shape == expected.shape and (found - expected).norm() < 2e-3 * expected.norm()


@pytest.fixture
def clips(hub, tmp_path):
    made = {}
    for name in ("RN50", "ViT-B-16"):
        made[name] = save_open_clip(tmp_path / name, resnet=name == "RN50").requires_grad_(False)
        cache_as(Path(constants.HF_HUB_CACHE), REPOSITORIES[name], tmp_path / name)
    return made


def checkpoint(folder, method, **arguments):
    folder.mkdir()
    files = {"W_c": torch.ones(1, 8), "proj_mean": torch.ones(1), "proj_std": torch.ones(1)}
    if method == "vlgcbm":
        files = {f"train_concept_features_{name}": torch.ones(1) for name in ("mean", "std")}
        files["cbl"] = {"model.0.weight": torch.ones(1, 8)}
    for name, value in files.items():
        torch.save(value, folder / f"{name}.pt")
    (folder / "concepts.txt").write_text("red")
    (folder / "args.txt").write_text(json.dumps({"feature_layer": "layer4"} | arguments))
    return folder


def test_the_repositories_are_open_clips_own():
    for name, repository in REPOSITORIES.items():
        assert open_clip.get_pretrained_cfg(name, "openai")["hf_hub"] == f"{repository}/"


def test_the_backbone_gives_the_image_embedding_under_each_spelling(clips):
    expected = clips["ViT-B-16"].encode_image(prepared(open_clip.image_transform(64, False)))
    for name in ("open_clip:ViT-B-16", "open_clip/ViT-B/16", "open_clip:ViT-B-16-quickgelu"):
        assert_gives(name, expected)
    for name, message in [("ViT-B-17", "not one of OpenAI"), ("ViT-B-16-penultimate", "Only CLIP's ResNets")]:
        with pytest.raises(ElementsError, match=message):
            load_network(f"open_clip:{name}", 128, CPU)
    with pytest.raises(ElementsError, match="takes 64 px"):
        load_network({"name": "open_clip:RN50", "preprocessing": {"size": 96}}, 128, CPU)


def test_the_labeller_and_text_vectors_give_clips_cosines(clips, tmp_path):
    data, model = generate("tiny", tmp_path / "data"), clips["ViT-B-16"]
    label(data, "open_clip:ViT-B-16", "clip", rows={"train": 6})
    phrases, images = prompts(data.label_space), next(data.images("task", "train"))[:6]
    embeddings = model.encode_image(prepared(open_clip.image_transform(64, False), images), normalize=True)
    expected = embeddings @ model.encode_text(open_clip.tokenize(list(phrases.values())), normalize=True).T
    assert data.label_scores("task", "train", "clip")[:6] == pytest.approx(expected.numpy(), abs=2e-3)
    torch.testing.assert_close(text_vectors(None, None, as_spec("open_clip:ViT-B-16"), phrases)(embeddings), expected)
    for other in ("cnn", "open_clip:RN50-penultimate"):
        with pytest.raises(ElementsError, match="need the image embedding"):
            text_vectors(None, None, as_spec(other), phrases)


def test_the_cifar_setups_and_pcbms_banks_import_on_clip(clips, tmp_path):
    encoder, inputs, before_last = clips["RN50"].visual, prepared(open_clip.image_transform(64, False)), []
    encoder.attnpool.c_proj.register_forward_pre_hook(lambda _, given: before_last.append(given[0]))
    embeddings = encoder(inputs)
    folder = checkpoint(tmp_path / "lf", "lfcbm", backbone="clip_RN50")
    assert_gives(import_checkpoint("lfcbm", folder).about.backbone, embeddings)
    for file, given in [("broden_clip:RN50_0.1_50.pkl", None), ("bank.pkl", "clip:RN50")]:
        (tmp_path / file).write_bytes(pickle.dumps({"red": (np.ones((1, 8)), None, None, 0, {})}))
        assert_gives(import_checkpoint("pcbm", tmp_path / file, backbone=given).about.backbone, embeddings)

    folder = checkpoint(tmp_path / "vlg", "vlgcbm", backbone="clip_RN50", use_clip_penultimate=True)
    assert_gives(import_checkpoint("vlgcbm", folder).about.backbone, before_last[0][:, 0])
    encoder.attnpool.c_proj = torch.nn.Linear(128, 128)  # fine-tuning trains it too
    torch.save(encoder.state_dict(), folder / "backbone.pt")
    assert_gives(import_checkpoint("vlgcbm", folder).about.backbone, encoder(inputs).detach())


def test_the_cub_imagenet_and_places_setups_import(tmp_path, monkeypatch):
    model = resnet18_cub().eval().requires_grad_(False)
    torch.save(model.state_dict(), tmp_path / "weights.pth")
    monkeypatch.setattr("pytorchcv.models.common.model_store.get_model_file", lambda _: tmp_path / "weights.pth")
    monkeypatch.setattr("evaluator.backbones.torchvision_models._downloaded", lambda *_: tmp_path / "weights.pth")
    steps = [transforms.Resize(256), transforms.CenterCrop(224), transforms.ToTensor()]
    transform = transforms.Compose([*steps, transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))])
    for method in ("lfcbm", "vlgcbm"):
        cub = checkpoint(tmp_path / method, method, backbone="resnet18_cub", feature_layer="features.final_pool")
        assert_gives(import_checkpoint(method, cub).about.backbone, model.features(prepared(transform)).flatten(1))
        spec = import_checkpoint(method, checkpoint(cub / "other", method, backbone="resnet50")).about.backbone
        theirs = models.ResNet50_Weights.IMAGENET1K_V1.transforms()
        assert (spec.name, spec.layer) == ("resnet50.IMAGENET1K_V1", None)
        assert [spec.preprocessing.size, spec.preprocessing.crop] == theirs.resize_size + theirs.crop_size


@pytest.mark.slow
@pytest.mark.parametrize("name", ["RN50", "ViT-B-32"])
def test_real_weights_give_what_open_clip_gives(name):
    model, _, transform = open_clip.create_model_and_transforms(f"{name}-quickgelu", pretrained="openai")
    assert_gives(f"open_clip:{name}", model.eval().encode_image(prepared(transform)).detach())
