"""Unpooled maps, against each library's own features."""

import numpy as np
import pytest
import timm
import torch
import torchvision

from elements_gen import ElementsError
from evaluator.backbones.cnn import _architecture
from evaluator.backbones.network import Network
from evaluator.backbones.spec import BackboneSpec
from evaluator.backbones.stored import Stored
from evaluator.backbones.synthetic import Synthetic

CPU = torch.device("cpu")
IMAGES = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), dtype=np.uint8)


def network_of(module, layer=None):
    steps = {"size": 64, "mean": (0.5,) * 3, "std": (0.5,) * 3}
    return Network(module, BackboneSpec(source="timm", name="any", layer=layer, preprocessing=steps), CPU)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("test_resnet", {}),
        ("test_convnext", {}),
        ("mobilenetv3_small_050", {}),
        ("test_vit", {"img_size": 64}),
        ("test_vit", {"img_size": 64, "reg_tokens": 8}),
        ("test_vit3", {"img_size": 64}),
        ("swin_tiny_patch4_window7_224", {"img_size": 64, "embed_dim": 12, "depths": (1, 1), "num_heads": (1, 1)}),
    ],
)
def test_maps_are_timms_own(name, options):
    network = network_of(timm.create_model(name, num_classes=0, **options))
    expected = network.module.forward_features(network.normalise(torch.from_numpy(IMAGES)))
    if "vit" in name:
        expected = expected[:, -16:].reshape(3, 4, 4, -1)
    if "vit" in name or "swin" in name:
        expected = expected.permute(0, 3, 1, 2)
    maps = list(network.feature_maps([IMAGES[:1], IMAGES[1:]]))
    assert [len(part) for part in maps] == [1, 2]
    torch.testing.assert_close(torch.cat(maps), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("layer", "shape"), [(None, (3, 128, 4, 4)), ("1", (3, 32, 16, 16))])
def test_maps_average_to_the_activations(layer, shape):
    network = network_of(_architecture(), layer)
    [maps] = network.feature_maps([IMAGES])
    assert maps.shape == shape
    torch.testing.assert_close(maps.mean(dim=(2, 3)), network.encode([IMAGES], 3))


def test_torchvision_resnet_gives_its_last_stage():
    [maps] = network_of(torchvision.models.resnet18()).feature_maps([IMAGES])
    assert maps.shape == (3, 512, 2, 2)


def test_backbones_without_maps_say_so():
    flat = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 64 * 64, 4))
    for backbone in (Stored(CPU), Synthetic(3, CPU), network_of(flat), network_of(_architecture(), "6")):
        with pytest.raises(ElementsError, match="has no feature maps"):
            list(backbone.feature_maps([IMAGES]))
