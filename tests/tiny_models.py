"""Randomly initialised models of the real classes, small enough to run in a moment."""

import json
import shutil
import string

import torch

VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = VISION | {
    "vocab_size": 64,
    "max_position_embeddings": 16,
    "bos_token_id": 2,
    "eos_token_id": 3,
    "pad_token_id": 0,
}
PATCHES = {"image_size": 32, "patch_size": 16}


class Apply(torch.nn.Module):
    """A function as a layer."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, inputs):
        return self.function(inputs)


def save_timm(folder, architecture="test_resnet", seed=0):
    import timm
    from timm.models._hub import save_for_hf

    torch.manual_seed(seed)
    model = timm.create_model(architecture)
    for module in model.modules():  # timm starts each residual branch at 0
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.ones_(module.weight)
    save_for_hf(model, folder, safe_serialization=True)
    return folder


def _tokenizer():
    from transformers import BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "a", "shape", "square", "circle", "triangle", "plus"]
    words += ["red", "green", "blue", "plain", "polka", "diagonal", *string.ascii_lowercase[1:]]
    return BertTokenizer(vocab={word: number for number, word in enumerate(words)})


def save_transformers(folder, kind):
    import transformers as t

    torch.manual_seed(0)
    both, size = {"text_config": TEXT, "vision_config": VISION | PATCHES}, {"height": 32, "width": 32}
    if kind == "clip":
        model = t.CLIPModel(t.CLIPConfig(**both, projection_dim=8))
        processor = t.CLIPProcessor(t.CLIPImageProcessor(size={"shortest_edge": 40}, crop_size=size), _tokenizer())
    elif kind == "siglip":
        model = t.SiglipModel(t.SiglipConfig(**both))
        processor = t.SiglipProcessor(t.SiglipImageProcessor(size=size), _tokenizer())
    elif kind == "owlvit":
        model = t.OwlViTForObjectDetection(t.OwlViTConfig(**both, projection_dim=16))
        torch.nn.init.normal_(model.class_head.logit_shift.weight, std=0.1)
        torch.nn.init.normal_(model.class_head.logit_scale.weight, std=0.1)
        processor = t.OwlViTProcessor(t.OwlViTImageProcessor(size=size), _tokenizer())
    elif kind == "dinov2":
        model = t.Dinov2Model(t.Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, **PATCHES))
        processor = t.BitImageProcessor(size={"shortest_edge": 40}, crop_size=size)
    else:
        swin = t.SwinConfig(embed_dim=8, depths=[1, 1], num_heads=[1, 1], window_size=2, out_indices=[1, 2])
        sizes = {"d_model": 32, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "encoder_layers": 1, "decoder_layers": 2}
        config = t.GroundingDinoConfig(
            backbone_config=swin,
            text_config=t.BertConfig(**VISION, vocab_size=64),
            num_queries=4,
            num_feature_levels=2,
            **sizes,
        )
        model = t.GroundingDinoForObjectDetection(config)
        images = t.GroundingDinoImageProcessor(size={"shortest_edge": 64, "longest_edge": 64})
        processor = t.GroundingDinoProcessor(images, _tokenizer())
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    assert json.loads((folder / "config.json").read_text())["model_type"] == kind
    return folder


def as_pickled(source, folder):
    """A copy of a model's folder with `pytorch_model.bin` as its only weights."""
    from safetensors.torch import load_file

    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(load_file(source / "model.safetensors"), folder / "pytorch_model.bin")
    return folder


def cache_as(cache, name, folder):
    """Put a model into a Hugging Face cache under a Hub name, as if it had been downloaded."""
    repo, commit = cache / f"models--{name.replace('/', '--')}", "0123456789" * 4
    shutil.copytree(folder, repo / "snapshots" / commit)
    (repo / "refs").mkdir()
    (repo / "refs" / "main").write_text(commit)


def save_open_clip(folder, resnet=True):
    """A CLIP with OpenAI's tokenizer, laid out as its repositories are."""
    import open_clip
    from safetensors.torch import save_file

    torch.manual_seed(0)
    vision = {"layers": [1] * 4, "width": 4} if resnet else {"layers": 1, "width": 64, "patch_size": 16}
    text = {"width": 8, "heads": 2, "layers": 1}
    config = {"embed_dim": 8, "quick_gelu": True, "vision_cfg": vision | {"image_size": 64}, "text_cfg": text}
    folder.mkdir(exist_ok=True)
    model = open_clip.CLIP(**config).eval()
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    (folder / "config.json").write_text(json.dumps({"architecture": "clip"}))
    return model
