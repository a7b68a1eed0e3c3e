import numpy as np
import pytest
import timm
import torch
from tiny_models import Apply
from torch import nn
from torchvision.models import SwinTransformer

from elements_gen import ElementsError
from evaluator.backbones.layers import LayerTap

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*")


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        yield


def activations(model, layer, inputs, layout=None):
    return LayerTap(model, layer, layout).run(model, inputs)[1]


def raw_output(model, layer, inputs):
    outputs = []
    with model.get_submodule(layer).register_forward_hook(lambda *call: outputs.append(call[2].clone())):
        model(inputs)
    return outputs[-1]


def small_cnn():
    return nn.Sequential(nn.Conv2d(3, 4, 4, 4), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1), nn.Flatten())


ARRANGEMENTS = {
    "channels first": lambda maps: maps,
    "channels last": lambda maps: maps.permute(0, 2, 3, 1).contiguous(),
    "tokens": lambda maps: maps.flatten(2).transpose(1, 2).contiguous(),
    "tokens last": lambda maps: maps.flatten(2),
    "tokens first": lambda maps: maps.flatten(2).permute(2, 0, 1).contiguous(),
    "pooled": lambda maps: maps.mean(dim=(2, 3), keepdim=True),
    "one token": lambda maps: maps.mean(dim=(2, 3))[:, None],
    "squeezed": lambda maps: maps.mean(dim=(2, 3), keepdim=True).squeeze(),
    "tuple": lambda maps: (maps, maps + 1),
    "dict": lambda maps: {"out": maps, "attention": None},
    "transformers": lambda maps: {"pooler_output": maps + 1, "last_hidden_state": maps},
    "numpy": lambda maps: maps.numpy().astype(np.float64),
}


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize(("count", "side"), [(4, 16), (4, 8), (1, 16)])
def test_every_arrangement_gives_the_channels_even_when_all_axes_are_equally_long(arrangement, count, side):
    model = nn.Sequential(nn.Conv2d(3, 4, 4, 4), Apply(ARRANGEMENTS[arrangement]))
    inputs = torch.rand(count, 3, side, side)
    torch.testing.assert_close(activations(model, "1", inputs), model[0](inputs).mean(dim=(2, 3)))


@pytest.mark.parametrize(
    ("name", "layer", "positions"),
    [
        ("test_vit", "blocks.0", (1,)),
        ("test_vit", "blocks.0.mlp.fc1", (1,)),
        ("test_vit", "patch_embed.proj", (2, 3)),
        ("test_convnext", "stages.1", (2, 3)),
        ("test_convnext", "stages.1.blocks.0.mlp", (1, 2)),
        ("test_convnext", "stem.1", (2, 3)),
    ],
)
def test_layers_of_timm_models_give_their_channels(name, layer, positions):
    model = timm.create_model(name).eval()
    inputs = torch.rand(2, 3, 160, 160)
    torch.testing.assert_close(activations(model, layer, inputs), raw_output(model, layer, inputs).mean(dim=positions))


def test_swin_gives_its_channels_and_its_windows_are_refused():
    inputs = torch.rand(2, 3, 32, 32)
    model = SwinTransformer([4, 4], 8, [1, 1], [1, 1], [2, 2]).eval()
    torch.testing.assert_close(activations(model, "features.1", inputs), model.features[:2](inputs).mean(dim=(1, 2)))
    sizes = {"embed_dim": 6, "depths": (1, 1), "num_heads": (1, 1), "window_size": 2}
    model = timm.models.SwinTransformer(img_size=32, **sizes).eval()
    torch.testing.assert_close(activations(model, "patch_embed", inputs), model.patch_embed(inputs).mean(dim=(1, 2)))
    for layout in (None, "channels_last"):
        with pytest.raises(ElementsError, match="windows"):
            activations(model, "layers.0.blocks.0.attn", inputs, layout)


def test_a_layout_that_nothing_shows_must_be_stated():
    def fixed_size(images):
        return images.flatten(1)[:, :30].reshape(-1, 5, 6)

    inputs = torch.rand(4, 3, 8, 8)
    with pytest.raises(ElementsError, match="State `layout`"):
        activations(fixed_size, None, inputs)
    assert torch.equal(activations(fixed_size, None, inputs, "channels_first"), fixed_size(inputs).mean(dim=2))
    assert torch.equal(activations(fixed_size, None, inputs, "channels_last"), fixed_size(inputs).mean(dim=1))
    with pytest.raises(ElementsError, match="not tokens_first"):
        activations(fixed_size, None, inputs, "tokens_first")
    with pytest.raises(ElementsError, match="Did you mean channels_last"):
        activations(fixed_size, None, inputs, "channel_last")


def test_a_linear_layer_across_tokens_is_not_taken_for_channels():
    model = timm.models.MlpMixer(img_size=32, patch_size=8, num_blocks=1, embed_dim=12).eval()
    inputs = torch.rand(2, 3, 32, 32)
    assert activations(model, "blocks.0", inputs).shape == (2, 12)
    with pytest.raises(ElementsError, match="State `layout`"):
        activations(model, "blocks.0.mlp_tokens", inputs)


def test_a_later_change_in_place_reaches_neither_the_activations_nor_the_result():
    model, inputs = nn.Sequential(Apply(lambda images: images.sub_(0.5)), *small_cnn()), torch.rand(3, 3, 8, 8)
    result, found = LayerTap(model, "1").run(model, inputs.clone())
    assert torch.equal(found, model[1](inputs - 0.5).mean(dim=(2, 3)))
    assert torch.equal(result, model(inputs))
    assert not any(part._forward_hooks for part in model.modules())


@pytest.mark.parametrize("layer", ["0", "_orig_mod.0", "module.0", "_orig_mod.module.0"])
def test_layers_are_read_through_wrappers_that_have_already_compiled(layer):
    model, inputs = small_cnn(), torch.rand(3, 3, 8, 8)
    wrapped = torch.compile(nn.DataParallel(model), backend="eager")
    wrapped(inputs)
    assert torch.equal(activations(wrapped, layer, inputs), model[0](inputs).mean(dim=(2, 3)))


def test_layers_that_cannot_be_read_are_refused_with_the_mend():
    model, inputs = small_cnn(), torch.rand(3, 3, 8, 8)
    with pytest.raises(ElementsError, match=r"TorchScript.*original module"):
        activations(torch.jit.script(model), "0", inputs)
    with pytest.raises(ElementsError, match=r"exported graph.*original module"):
        activations(torch.export.export(model, (inputs,)).module(), "0", inputs)
    with pytest.raises(ElementsError, match="never runs"):
        LayerTap(model, "1").run(model[0], inputs)
    with pytest.raises(ElementsError, match="no layer 9"):
        LayerTap(model, "9")
    with pytest.raises(ElementsError, match="tuple of 2 items"):
        activations(lambda images: (images, images), None, inputs)


def test_a_network_that_takes_one_batch_size_is_read():
    inputs = torch.rand(5, 3, 8, 8)
    found = activations(lambda images: images.view(5, 3, -1), None, inputs)
    assert torch.equal(found, inputs.flatten(2).mean(dim=2))


def test_running_out_of_memory_is_no_evidence_about_a_layout():
    def network(images):
        if images.shape[-1] != 8:
            raise torch.OutOfMemoryError
        return images

    with pytest.raises(torch.OutOfMemoryError):
        activations(network, None, torch.rand(2, 3, 8, 8))
