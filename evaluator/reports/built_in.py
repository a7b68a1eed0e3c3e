"""What a metric is, and the table of the built-in ones. It imports no torch, so reports open without."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

from elements_gen.common.lazy import Lazy

Better = Literal["higher", "lower"]


@dataclass(frozen=True)
class Definition:
    """What a metric is, whichever model it is worked out for. `evaluator.metric` describes the fields."""

    key: str
    title: str
    better: Better | None = None
    origin: str = "the user"
    meaning: str = ""
    _: KW_ONLY
    narrow_title: str | None = None
    tolerance: float = 0.005
    of_the_data: bool = False
    changed_in: int = 1
    columns: Mapping[str, str] | None = None
    function: Callable[[Any], Any] | None = None
    """None where the metric is known only from a stored report."""

    @property
    def short_title(self) -> str:
        return self.narrow_title or self.title

    @property
    def concept_columns(self) -> Mapping[str, str]:
        return {self.key: self.title} if self.columns is None else self.columns

    @property
    def is_built_in(self) -> bool:
        return self.key in BUILT_IN


# Under the module of `scoring/families` that has a function named after each key, in the order that reports show.
_BY_FAMILY = {
    "true_rule": [
        Definition("h_star", "h*", "higher", "paper",
            "Class accuracy when the scores are taken at their word, and the true rule names the class",
            tolerance=0.002),
        Definition("h_star_calibrated", "h* calibrated", "higher", "ours",
            "h* after refitting each score's scale and offset", narrow_title="h* cal."),
        Definition("h_star_worst", "h* worst group", "higher", "ours",
            "h* on the class, and ground, where it is lowest", narrow_title="h* worst", tolerance=0.1),
        Definition("acc_exact", "acc exact", "higher", "ours", "Share of images with every concept decoded right",
            tolerance=0.002, columns={"wins_its_group": "wins its group"}),
        Definition("ceiling", "ceiling", None, "ours",
            "Accuracy of the true rule on the true concepts: what the concepts allow"),
    ],
    "heads": [
        Definition("h", "h", "higher", "paper", "Accuracy of a linear head fitted on the scores"),
        Definition("h_mlp", "h MLP", "higher", "paper",
            "As h (accuracy of a linear head fitted on the scores) with one hidden layer", tolerance=0.02),
        Definition("h_own", "h own", "higher", "ours", "Accuracy of the model's own class predictions"),
        Definition("excess", "excess", "lower", "ours",
            "Class accuracy less the ceiling. Above 0, the class gets, or could get, past the concepts"),
        Definition("nec", "NEC", "lower", "Srivastava et al.",
            "Mean number of weights above 1e-5 for each class in the model's own linear head", tolerance=0.05,
            changed_in=3),
    ],
    "coverage": [
        Definition("coverage", "coverage", "higher", "ours", "Share of the dataset's concepts that the model scores"),
    ],
    "directions": [
        Definition("sim", "sim∢", "higher", "paper, as we define it", "Mean cosine to the reference directions",
            narrow_title="sim", changed_in=2, columns={"sim": "sim"}),
        Definition("sim_scores", "sim scores", "higher", "ours", "Mean correlation with the reference scores",
            narrow_title="sim score", changed_in=2),
    ],
    "concepts": [
        Definition("acc_task", "acc task", "higher", "paper",
            "Mean concept accuracy on the test rows, by each score's threshold",
            columns={"acc_task": "accuracy", "balanced_accuracy": "balanced accuracy"}),
        Definition("acc_task_worst", "acc worst concept", "higher", "ours", "The lowest of those accuracies"),
        Definition("acc_aux", "acc aux", "higher", "paper",
            "As acc task (mean concept accuracy on the test rows) in the training domain, on the labels trained with",
            changed_in=2, columns={}),
        Definition("auroc", "AUROC", "higher", "ours", "Mean concept AUROC on the test rows"),
        Definition("f1", "F1", "higher", "ours", "Mean concept F1, which sees false alarms on a rare concept",
            columns={"precision": "precision", "recall": "recall", "f1": "F1"}),
        Definition("auroc_within_class", "AUROC within class", "higher", "ours",
            "Mean concept AUROC among images of one class", narrow_title="AUROC in class", tolerance=0.02),
    ],
    "estimates": [
        Definition("estimated_error", "estimated error", "lower", "ours", "Concept error, estimated without labels",
            narrow_title="est. error", tolerance=0.01),
        Definition("estimated_h_star", "estimated h*", "higher", "ours", "h*, estimated without labels",
            narrow_title="est. h*", tolerance=0.02, columns={}),
    ],
    "shift": [
        Definition("d_discriminator", "d discriminator", "lower", "paper",
            "Shift by a linear discriminator, from 0 to 2", narrow_title="d disc.", tolerance=0.02, of_the_data=True,
            changed_in=2),
        Definition("d_committee", "d committee", "lower", "ours", "Shift by the disagreement of probes, from 0 to 2",
            narrow_title="d comm.", tolerance=0.02, of_the_data=True),
        Definition("bound", "bound", "lower", "paper, as we estimate it", "Predicted ceiling on the concept error",
            tolerance=0.02, of_the_data=True, changed_in=2),
    ],
    "label_errors": [
        Definition("error_rate", "label errors", "lower", "paper", "Share of training labels that are wrong",
            narrow_title="label err.", of_the_data=True,
            columns={"misses": "labels missed", "false_alarms": "labels added"}),
        Definition("rho", "ρ", "lower", "paper", "Largest correlation of label errors with an activation",
            of_the_data=True, changed_in=2),
        Definition("rho_within", "ρ within", "lower", "ours",
            "As ρ (largest correlation of label errors with an activation) within each true value of the concept",
            of_the_data=True, changed_in=2),
        Definition("rho_p", "ρ p-value", None, "ours", "Errors are called systematic at 0.01 or below",
            narrow_title="ρ p", tolerance=0.02, of_the_data=True, changed_in=2),
        Definition("rho_model", "ρ model", "lower", "ours", "ρ within, of the model's own test errors", tolerance=0.1,
            changed_in=2, columns={}),
    ],
    "responses": [
        Definition("sensitivity", "sensitivity", "higher", "ours",
            "How far a score follows a change of its concept; best 1"),
        Definition("cross_talk", "cross-talk", "lower", "ours", "How far other groups' scores move meanwhile; best 0",
            changed_in=2),
        Definition("invariance_position", "drift: position", "lower", "ours",
            "How far scores move with position; best 0", changed_in=2, columns={}),
        Definition("invariance_size", "drift: size", "lower", "ours", "How far scores move with size; best 0",
            changed_in=2, columns={}),
        Definition("invariance_background", "drift: background", "lower", "ours",
            "How far scores move with the ground; best 0", changed_in=2, columns={}),
    ],
    "interventions": [
        Definition("intervention", "intervention", "higher", "Koh et al.",
            "Mean class accuracy as ever more groups of concepts are corrected, in random order",
            tolerance=0.02, changed_in=3),
        Definition("intervention_uncertain", "intervention: least certain", "higher", "Shin et al.",
            "Mean class accuracy as ever more groups of concepts are corrected, the least certain first",
            tolerance=0.02, changed_in=3),
        Definition("intervention_noisy", "intervention: 80% expert", "higher", "Shin et al.",
            "Mean class accuracy as an expert who is right 80% of the time corrects ever more groups, in random order",
            tolerance=0.02, changed_in=3),
    ],
    "leakage": [
        Definition("leakage", "leakage", "lower", "Parisini et al.",
            "Class information beyond the concept's own. Soft scores seldom give 0, so read it after excess",
            changed_in=2, columns={}),
        Definition("impurity", "impurity", "lower", "Espinosa Zarlenga et al.",
            "Information about other concepts; best 0", changed_in=3),
    ],
    "dictionaries": [
        Definition("dead_columns", "dead columns", "lower", "ours",
            "Share of unnamed columns that never vary, on the rows that were matched on or tested"),
        Definition("columns_per_concept", "columns per concept", "lower", "ours",
            "How many unnamed columns a linear readout of a concept needs for an AUROC of 0.95",
            narrow_title="columns", tolerance=0.5),
        Definition("h_star_random", "h* of a random dictionary", None, "ours",
            "h* of as many random columns, matched in the same way", narrow_title="h* random", tolerance=0.05,
            changed_in=3),
        Definition("auroc_random", "AUROC of a random dictionary", None, "ours", "Their mean concept AUROC",
            narrow_title="AUROC random", tolerance=0.02, changed_in=3),
    ],
}  # fmt: skip

BUILT_IN = {
    definition.key: replace(definition, function=Lazy(f"evaluator.scoring.families.{family}:{definition.key}"))
    for family, members in _BY_FAMILY.items()
    for definition in members
}
