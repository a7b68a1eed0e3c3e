"""What the site says of the tracks and the built-in methods, to a reader who knows neither."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from .tracks import TRACKS

TRACK_SENTENCES = {
    "hard": "Colours and textures are faint and go together in training, and the test shows only the 12 kinds of "
    "object that training never does.",
    "near-exists": "Training images mix four objects, of which only one carries the concept.",
    "ood": "Concepts are learned from one large object on a dark, noisy ground, and tested on four small ones.",
    "ood-unlabelled": "The same as ood, but a method may also see images like the test's, without labels.",
    "systematic-labels": "15% of the training labels are wrong by rule: red squares are called circles, and so on.",
    "shortcut": "In training, stripes always come on a dark ground. In the test they never do.",
    "intervention": "Two concepts are hidden and the test is noisy. An expert corrects the model's concepts, and its "
    "own head must turn that into the right class.",
}


class Paper(NamedTuple):
    authors: str
    title: str
    arxiv: str


_PCBM = Paper("Yuksekgonul et al.", "Post-hoc Concept Bottleneck Models", "2205.15480")
_CBM = Paper("Koh et al.", "Concept Bottleneck Models", "2007.04612")
_LABEL_FREE = Paper("Oikarinen et al.", "Label-Free Concept Bottleneck Models", "2304.06129")
_VLG = Paper(
    "Srivastava et al.", "VLG-CBM: Training Concept Bottleneck Models with Vision-Language Guidance", "2408.01432"
)
_CEM = Paper(
    "Espinosa Zarlenga et al.", "Concept Embedding Models: Beyond the Accuracy-Explainability Trade-Off", "2209.09056"
)
_PATTERN = Paper(
    "Pahde et al.",
    "Navigating Neural Space: Revisiting Concept Activation Vectors to Overcome Directional Divergence",
    "2202.03482",
)
_SAE = Paper("Gao et al.", "Scaling and Evaluating Sparse Autoencoders", "2406.04093")

Need = Literal["whole rows", "one of each group", "classes", "unlabelled images"]


@dataclass(frozen=True)
class MethodWords:
    title: str
    sentence: str
    paper: Paper | None = None
    needs: tuple[Need, ...] = ()
    head: Literal["none", "own", "all that is new", "not needed"] = "none"

    def misfit(self, track_name: str) -> str | None:
        """Why the method does not apply to the track, if it does not."""
        track = TRACKS[track_name]
        has_probe_rows = track.trained_on == "near_exists"
        if "unlabelled images" in self.needs and not track.unlabelled:
            return "it needs unlabelled task images"
        if "classes" in self.needs and (has_probe_rows or not track.allows_classes):
            return "it needs the classes of the training images"
        if "whole rows" in self.needs and has_probe_rows:
            return "it needs every concept's label for each image"
        if "one of each group" in self.needs and track.labels:
            return "it needs labels with one concept of each group"
        if track.ranked_by == "intervention":
            return "it has no head of its own" if self.head == "none" else None
        return "it differs from pcbm only by its head" if self.head == "all that is new" else None


def _new_head(title: str, sentence: str) -> MethodWords:
    return MethodWords(title, sentence, _CBM, ("classes",), "all that is new")


METHOD_WORDS = {
    "pcbm": MethodWords("Post-hoc CBM", "A logistic probe for each concept, on a frozen backbone.", _PCBM),
    "pcbm-svm": MethodWords(
        "Post-hoc CBM with SVMs", "A linear SVM on 50 positives and 50 negatives of each concept.", _PCBM
    ),
    "pattern-cav": MethodWords(
        "Pattern concept activation vectors", "The mean of a concept's positives less that of its negatives.", _PATTERN
    ),
    "text-vectors": MethodWords("Text vectors", "CLIP's embedding of each concept's phrase.", _PCBM),
    "lfcbm": MethodWords(
        "Label-free CBM",
        "Its projection and loss, fitted here to the track's labels in place of CLIP's scores.",
        _LABEL_FREE,
        ("whole rows",),
    ),
    "vlgcbm": MethodWords(
        "Vision-language-guided CBM", "Its loss, fitted here to the track's labels in place of a detector's.", _VLG
    ),
    "hard": _new_head("Hard CBM", "The probes of pcbm, with a head that reads decisions of 0 and 1."),
    "independent": _new_head("Independent CBM", "The probes of pcbm, with a head that is fitted on the true concepts."),
    "sequential": _new_head("Sequential CBM", "The probes of pcbm, with a head that is fitted on their scores."),
    "joint": MethodWords("Joint CBM", "The concept layer and the head, trained together.", _CBM, ("classes",), "own"),
    "cem": MethodWords(
        "Concept embedding model", "Each concept hands the head a vector, not one number.", _CEM, ("classes",), "own"
    ),
    "small-cnn": MethodWords(
        "Small joint CBM", "Four convolutions, trained from the pixels with no backbone.", _CBM, ("classes",), "own"
    ),
    "sae": MethodWords(
        "Top-k sparse autoencoder", "It reads no label. Each concept is then paired with one of its columns.", _SAE
    ),
    "recombined": MethodWords(
        "Recombined probes", "Probes that also train on imagined rows of unseen combinations.", needs=("whole rows",)
    ),
    "composed": MethodWords(
        "Composed discriminant",
        "A classifier among all combinations, seen or not, from which the concepts are read back.",
        needs=("whole rows", "one of each group"),
    ),
    "self-trained": MethodWords(
        "Self-trained probes",
        "Probes that adapt to unlabelled images of the task.",
        needs=("whole rows", "unlabelled images"),
    ),
    "pooled": MethodWords("Pooled probes", "A probe at each place of the feature map, pooled by a soft maximum."),
    "oracle": MethodWords("The true concepts", "A control: what a perfect reader of concepts gets.", head="not needed"),
    "chance": MethodWords("Constant scores", "A control: what knowing nothing gets.", head="not needed"),
    "random": MethodWords("Random directions", "A control: a random direction for each concept.", head="not needed"),
    "rescaled": MethodWords(
        "Rescaled probes",
        "pcbm, standardised on unlabelled task images. It is ranked on ood-unlabelled, which allows them, and is a "
        "control elsewhere.",
    ),
    "class-readback": MethodWords(
        "Concepts read back from the class",
        "A control: it predicts the class, and reads the concepts back from it.",
        needs=("whole rows",),
    ),
}
