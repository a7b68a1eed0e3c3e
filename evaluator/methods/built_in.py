"""The table of the built-in methods. It imports no torch, so the leaderboard's site reads it without."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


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

SMALL_CNN_SIDE = 256
Need = Literal["whole rows", "one of each group", "classes", "unlabelled images"]


@dataclass(frozen=True)
class BuiltIn:
    place: str
    """Its function in this folder, as `module:function`."""
    title: str
    sentence: str
    paper: Paper | None = None
    needs: tuple[Need, ...] = ()
    head: Literal["none", "own", "all that is new", "not needed"] = "none"
    is_trained: bool = True
    """False if it reads no image and no label."""
    has_own_generator: bool = True
    """Otherwise it draws from torch's, at which threads must take turns."""
    most_side: int | None = None
    """If it shrinks larger images, it is handed them shrunk."""


BUILT_IN = {
    "pcbm": BuiltIn("baselines:pcbm", "Post-hoc CBM", "A logistic probe for each concept, on a frozen backbone.",
        _PCBM),
    "pcbm-svm": BuiltIn("baselines:pcbm_svm", "Post-hoc CBM with SVMs",
        "A linear SVM on 50 positives and 50 negatives of each concept.", _PCBM),
    "pattern-cav": BuiltIn("baselines:pattern_cav", "Pattern concept activation vectors",
        "The mean of a concept's positives less that of its negatives.", _PATTERN),
    "text-vectors": BuiltIn("text_vectors:text_vectors", "Text vectors", "CLIP's embedding of each concept's phrase.",
        _PCBM, is_trained=False),
    "lfcbm": BuiltIn("label_free:lfcbm", "Label-free CBM",
        "Its projection and loss, fitted here to the track's labels in place of CLIP's scores.", _LABEL_FREE,
        ("whole rows",)),
    "vlgcbm": BuiltIn("label_free:vlgcbm", "Vision-language-guided CBM",
        "Its loss, fitted here to the track's labels in place of a detector's.", _VLG),
    "hard": BuiltIn("bottlenecks:hard", "Hard CBM", "The probes of pcbm, with a head that reads decisions of 0 and 1.",
        _CBM, ("classes",), "all that is new"),
    "independent": BuiltIn("bottlenecks:independent", "Independent CBM",
        "The probes of pcbm, with a head that is fitted on the true concepts.", _CBM, ("classes",), "all that is new"),
    "sequential": BuiltIn("bottlenecks:sequential", "Sequential CBM",
        "The probes of pcbm, with a head that is fitted on their scores.", _CBM, ("classes",), "all that is new"),
    "joint": BuiltIn("bottlenecks:joint", "Joint CBM", "The concept layer and the head, trained together.", _CBM,
        ("classes",), "own"),
    "cem": BuiltIn("embeddings:cem", "Concept embedding model", "Each concept hands the head a vector, not one number.",
        _CEM, ("classes",), "own", has_own_generator=False),
    "small-cnn": BuiltIn("end_to_end:small_cnn", "Small joint CBM",
        "Four convolutions, trained from the pixels with no backbone.", _CBM, ("classes",), "own",
        has_own_generator=False, most_side=SMALL_CNN_SIDE),
    "sae": BuiltIn("sparse_autoencoder:sae", "Top-k sparse autoencoder",
        "It reads no label. Each concept is then paired with one of its columns.", _SAE, has_own_generator=False),
    "recombined": BuiltIn("recombining:recombined", "Recombined probes",
        "Probes that also train on imagined rows of unseen combinations.", needs=("whole rows",)),
    "composed": BuiltIn("recombining:composed", "Composed discriminant",
        "A classifier among all combinations, seen or not, from which the concepts are read back.",
        needs=("whole rows", "one of each group")),
    "self-trained": BuiltIn("self_training:self_trained", "Self-trained probes",
        "Probes that adapt to unlabelled images of the task.", needs=("whole rows", "unlabelled images")),
    "pooled": BuiltIn("pooling:pooled", "Pooled probes",
        "A probe at each place of the feature map, pooled by a soft maximum.", has_own_generator=False),
    "random": BuiltIn("baselines:random_projection", "Random directions",
        "A control: a random direction for each concept.", head="not needed", is_trained=False),
    "rescaled": BuiltIn("baselines:rescaled", "Rescaled probes",
        "pcbm, standardised on unlabelled task images. It is ranked where a track allows them, and is a control "
        "elsewhere."),
    "class-readback": BuiltIn("baselines:class_readback", "Concepts read back from the class",
        "A control: it predicts the class, and reads the concepts back from it.", needs=("whole rows",)),
}  # fmt: skip
