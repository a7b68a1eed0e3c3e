"""Each kind of labeller on a tiny random model of the real class, against transformers' own forward pass."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from tiny_models import as_pickled

from elements_gen import Dataset, generate, open_dataset, publish
from evaluator import Bench, ElementsError, evaluate, fit, label
from evaluator.labellers import raw_scores
from evaluator.labellers.prompts import prompts


@pytest.fixture
def data(tiny, tmp_path):
    return Dataset(shutil.copytree(tiny.path, tmp_path / "data"))


def raw(data, name):
    return np.array(data.added_labels[name].table()["scores"].to_pylist())


@pytest.mark.parametrize("kind", ["clip", "siglip", "owlvit"])
def test_raw_scores_are_the_models_own(data, tiny_model, kind):
    folder, phrases = tiny_model(kind), list(prompts(data.label_space).values())
    label(data, str(folder), "model", rows={"train": 2})
    image, processor = (
        Image.fromarray(next(data.images("task", "train"))[1]),
        transformers.AutoProcessor.from_pretrained(folder),
    )
    model = (
        transformers.AutoModel if kind in ("clip", "siglip") else transformers.AutoModelForZeroShotObjectDetection
    ).from_pretrained(folder)
    text = processor.tokenizer(phrases, padding="max_length", max_length=16, return_tensors="pt")
    size = {"do_center_crop": False, "size": {"height": 32, "width": 32}} if kind == "clip" else {}
    pixels = processor.image_processor(image, return_tensors="pt", **size)["pixel_values"]
    mask = {} if kind == "siglip" else {"attention_mask": text["attention_mask"]}
    with torch.no_grad():
        out = model(input_ids=text["input_ids"], pixel_values=pixels, **mask)
    expected = out.logits[0].sigmoid().amax(dim=0) if kind == "owlvit" else out.text_embeds @ out.image_embeds[0]
    assert raw(data, "model")[1] == pytest.approx(expected.numpy(), abs=1e-4)


def test_grounding_dino_scores_a_phrase_by_the_geometric_mean_of_its_words(data, tiny_model, tmp_path):
    folder = tiny_model("grounding-dino")
    (tmp_path / "prompts.yaml").write_text("square: An x-shape, (Plain).")
    label(data, str(folder), "model", rows={"train": 2}, prompts_file=tmp_path / "prompts.yaml")
    image = Image.fromarray(next(data.images("task", "train"))[1])
    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(folder)
    for concept, words in {"square": "x shape plain", "circle": "circle", "red": "red shape"}.items():
        count = len(words.split())
        with torch.no_grad():
            logits = model(**processor(images=image, text=f"{words} .", return_tensors="pt")).logits
        by_box = logits[0, :, 1 : 1 + count].sigmoid().prod(dim=1) ** (1 / count)
        column = data.vocabulary.concepts.index(concept)
        assert raw(data, "model")[1, column] == pytest.approx(by_box.max().item(), rel=1e-4)


def test_a_labeller_with_pickled_weights_gives_the_same_scores(data, tiny_model, tmp_path):
    pickled = as_pickled(tiny_model("clip"), tmp_path / "pickled")
    label(data, str(tiny_model("clip")), "safe", rows={"train": 2})
    label(data, str(pickled), "pickled", rows={"train": 2})
    assert raw(data, "pickled") == pytest.approx(raw(data, "safe"), abs=1e-6)


def test_scores_become_labels_by_the_stated_rules(data, tiny_model):
    truth, detector = data.concepts("task", "train")[:40], str(tiny_model("owlvit"))
    error_rate = label(data, str(tiny_model("dinov2")), "top", rows={"train": 40})
    top = data.concepts("task", "train", "top")
    assert (top[:40, :4].argmax(axis=1) == raw(data, "top")[:, :4].argmax(axis=1)).all() and (top[40:] == -1).all()
    assert (top[:40].sum(axis=1) == 3).all() and error_rate == (top[:40] != truth).mean()
    label(data, detector, "all", rows={"train": 40})
    middle = float(np.median(raw(data, "all")))
    label(data, detector, "own", rows={"train": 40}, threshold=middle, class_prompts=True)
    assert (data.concepts("task", "train", "all")[:40] == (raw(data, "all") > 0.15)).all()
    assert (data.concepts("task", "train", "own")[:40] == (raw(data, "all") > middle) * truth).all()


def test_labelling_resumes_and_an_edited_prompt_starts_afresh(
    data, tiny_model, tmp_path, cli, empty_cache, monkeypatch
):
    chunks, real = [], raw_scores.run_batches

    def counted(*arguments):
        chunks.append(arguments[2])
        if len(chunks) == 2:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(raw_scores, "run_batches", counted)
    command = ["label", data.path, "--model", tiny_model("clip"), "--name", "clip", "--split", "train=80"]
    assert cli(*command).status != 0 and "clip" not in data.label_sets
    assert cli(*command).status == 0 and chunks == [36, 36, 36, 8]
    before = raw(data, "clip")
    (tmp_path / "prompts.yaml").write_text("Red: a blue plus")
    assert cli(*command, "--prompts", tmp_path / "prompts.yaml").status == 0
    assert np.flatnonzero(np.abs(raw(data, "clip") - before).max(axis=0) > 1e-5).tolist() == [4]
    assert cli(*command, "--name", "random25").refused("taken") and cli(*command, "--name", "../up").refused(
        "cannot name"
    )


def test_an_added_set_is_fitted_on_published_and_dropped_with_its_images(data, tiny, tiny_model, hub):
    label(data, str(tiny_model("siglip")), "siglip", rows={"train": 100, "test": 30})
    assert Dataset(data.path).digest == tiny.digest
    publish(data, "lab/labelled")
    bench = Bench(open_dataset("lab/labelled"), "synthetic")
    report = evaluate(fit("lfcbm", bench, labels="siglip", options={"similarity_cutoff": -1, "fit_cutoff": -1}), bench)
    assert report.error_rate.value == pytest.approx(data.added_labels["siglip"].record.source["error_rate"], abs=0.05)
    assert report.acc_aux.value is not None
    assert "siglip" not in generate("tiny", data.path, seed=1).label_sets and (data.path / "labels" / "siglip").exists()


@pytest.mark.parametrize("count", [0, -3])
def test_a_count_of_no_rows_does_not_label_them_all(count, tiny):
    with pytest.raises(ElementsError, match="a count from 1"):
        label(tiny, "any/model", "mine", rows={"train": count})
