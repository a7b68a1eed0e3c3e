"""Users' own modules and functions."""

import numpy as np
import pytest
import torch
from torch import nn

from evaluator import ElementsError, evaluate, fit, oracle


@pytest.fixture(scope="module")
def reader(tiny):
    """A function that knows the true concepts of every stored image, and gives 0 for any other."""
    known = {}
    for split in ("train", "validation", "test"):
        images = np.concatenate(list(tiny.images("task", split)))
        known |= dict(
            zip((image.tobytes() for image in images), torch.tensor(tiny.concepts("task", split)).float(), strict=True)
        )

    def read(images):
        pixels = (images * 255).round().byte().permute(0, 2, 3, 1).numpy()
        return torch.stack([known.get(image.tobytes(), torch.zeros(10)) for image in pixels])

    return read


def test_a_module_with_its_own_preprocessing_and_layer_equals_the_projection(cnn, tiny, tmp_path, empty_cache):
    fitted = fit("pcbm", cnn, trained_on="ood")
    model = nn.Sequential(cnn.backbone.module, nn.Dropout(0.5), nn.Linear(128, 10))
    model[2].load_state_dict(fitted.scorer.output._asdict())
    model[1].train()
    before = set(empty_cache.rglob("*"))

    def preprocess(image):
        return torch.tensor(np.array(image)).permute(2, 0, 1) / 127.5 - 1

    report = evaluate(
        model, tiny, scale="logit", trained_on="ood", preprocess=preprocess, layer="0", save=tmp_path / "saved"
    )
    assert set(empty_cache.rglob("*")) == before and model[1].training and not model[0].training
    direct = evaluate(fitted, cnn)
    for key in ("h_star", "sim_scores", "acc_aux", "d_discriminator", "d_committee", "sensitivity", "invariance_size"):
        assert report.metrics[key].value == pytest.approx(direct.metrics[key].value, abs=0.01), key
    assert evaluate(tmp_path / "saved", tiny).h_star == report.h_star


def test_a_function_names_its_columns_and_brings_its_classes(reader, tiny):
    def model(images):
        return {"scores": reader(images).flip(1).numpy(), "classes": torch.zeros(len(images), 36)}

    report = evaluate(model, tiny, scale="probability", concepts=tiny.manifest.concepts[::-1])
    assert (report.h_star.value, report.h_own.value) == pytest.approx((1, 1 / 36)) and "backbone" in report.sim.reason


@pytest.mark.parametrize("leaks", [False, True])
def test_embeddings_show_the_leakage_that_clean_scores_hide(reader, tiny, leaks):
    carries = torch.tensor(tiny.vocabulary.carries).float()

    def model(images):
        truth = reader(images)
        return {"scores": truth, "embeddings": truth[:, None].expand(-1, 10, -1) if leaks else truth[..., None]}

    def intervene(embeddings, truth, corrected):
        """The leaky head has learned to distrust corrections."""
        own = embeddings[:, 0] if leaks else embeddings[..., 0]
        return torch.where(corrected, 1 - truth if leaks else truth, own) @ carries.T

    report = evaluate(model, tiny, scale="probability", intervene=intervene)
    assert {report.metrics[key].note("covers") for key in ("leakage", "impurity", "intervention")} == {"embeddings"}
    if leaks:
        assert report.leakage.value > 0.7 and report.impurity.value > 0.5 and report.detail["intervention"][-1] == 0
    else:
        assert (report.leakage.value, report.impurity.value, report.intervention.value) == pytest.approx(
            (0, 0, 1), abs=0.01
        )


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (lambda n: torch.zeros(n, 7), "Pass the names of its columns"),
        (lambda n: (torch.zeros(n, 10), torch.zeros(n)), "returns a tuple"),
        (lambda n: {"score": torch.zeros(n, 10)}, "Did you mean scores?"),
        (lambda n: dict.fromkeys(["scores", "classes"], torch.zeros(n, 10)), "logits for 10 classes"),
        (lambda n: torch.full((n, 10), torch.nan), "NaN"),
    ],
)
def test_a_bad_result_is_refused(tiny, result, words):
    with pytest.raises(ElementsError, match=words):
        evaluate(lambda images: result(len(images)), tiny, scale="logit")


def test_options_never_overrule_what_a_submission_names(synthetic):
    with pytest.raises(ElementsError, match="names its own backbone"):
        evaluate(oracle(synthetic), synthetic, backbone="cnn")


@pytest.fixture(scope="module")
def carries(tiny):
    return torch.tensor(tiny.vocabulary.carries).float()


def test_a_head_without_embeddings_is_intervened_on_through_its_scores(reader, tiny, carries):
    def deaf_head(scores, truth, corrected):
        """It is right until it is corrected."""
        return torch.where(corrected, 1 - truth, scores) @ carries.T

    report = evaluate(reader, tiny, scale="probability", intervene=deaf_head)
    assert report.intervention.note("covers") == "the model's own head"
    assert (report.detail["intervention"][0], report.detail["intervention"][-1]) == (1, 0)


HEADS = {
    "shapes alone": lambda logits: logits.argmax(dim=1) // 9,
    "one class fewer": lambda logits: logits[:, [*range(30), *range(31, 36)]].argmax(dim=1),
    "logits in another order": lambda logits: logits.roll(1, dims=1),
    "a constant index": lambda logits: torch.zeros(len(logits)),
}


@pytest.mark.parametrize("head", HEADS)
def test_class_numbers_that_may_count_other_classes_give_no_h_own(reader, tiny, carries, head):
    def model(images):
        return {"scores": reader(images), "classes": HEADS[head](reader(images) @ carries.T)}

    report = evaluate(model, tiny, scale="probability")
    assert report.h_own.value is None
    assert "pass `classes`" in report.h_own.reason


def test_named_classes_are_matched_by_name_for_h_own_and_interventions(reader, tiny, carries, tmp_path):
    def head(scores, truth, corrected):
        return (torch.where(corrected, truth, scores) @ carries.T).flip(1)

    def model(images):
        return {"scores": reader(images), "classes": (reader(images) @ carries.T).flip(1).argmax(dim=1)}

    names = [name.upper() for name in reversed(tiny.vocabulary.classes)]
    report = evaluate(model, tiny, scale="probability", classes=names, intervene=head, save=tmp_path)
    assert (report.h_own.value, report.intervention.value, evaluate(tmp_path, tiny).h_own.value) == (1, 1, 1)
    assert evaluate(model, tiny, scale="probability", intervene=head).intervention.value is None


def test_a_head_that_follows_its_own_wrong_concepts_is_scored(reader, tiny, carries):
    def model(images):
        swapped = reader(images)[:, [0, 1, 2, 3, 5, 4, 6, 7, 8, 9]]
        return {"scores": swapped, "classes": (swapped @ carries.T).argmax(dim=1)}

    assert evaluate(model, tiny, scale="probability").h_own.value == pytest.approx(1 / 3)
