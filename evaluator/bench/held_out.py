"""Which rows the shift diagnostics are fitted on, and which they are measured on."""

from dataclasses import dataclass

from elements_gen import Part, RowDataset

from ..metrics.undefined import Undefined


@dataclass(frozen=True)
class RowRange:
    """Consecutive rows, and not every other one: in a probe domain those would be all the positives."""

    part: Part
    start: int
    stop: int

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def pieces(self, count: int) -> list["RowRange"]:
        length = self.stop - self.start
        if length < 2 * count:
            raise Undefined(f"The domain {self.part.domain} has too few rows to hold some out.")
        edges = [self.start + length * number // count for number in range(count + 1)]
        return [RowRange(self.part, edges[number], edges[number + 1]) for number in range(count)]


@dataclass(frozen=True)
class Holdout:
    fitted: RowRange
    held_out: RowRange


def holdouts(data: RowDataset, aux: str, target: str) -> tuple[Holdout, Holdout]:
    """The rows of the domain `aux`, and those of `target`. No held-out image, or its scene, is among the fitted."""
    aux_splits, target_splits = _usable_splits(data, aux), _usable_splits(data, target)
    if aux == target:
        return _halves_of_one_domain(aux_splits)
    if data.share_scenes(aux, target) and min(len(aux_splits), len(target_splits)) == 1:
        shared = [(left, right) for left in aux_splits for right in target_splits if left.part[1] == right.part[1]]
        if shared:
            return _cut_at_one_row(*shared[0])
    return _train_and_test(aux_splits), _train_and_test(target_splits)


def _usable_splits(data: RowDataset, domain: str) -> list[RowRange]:
    parts = [Part(domain, split) for split in ("train", "test") if data.has(domain, split)]
    if not parts:
        raise Undefined(f"The domain {domain} has neither a train nor a test split.")
    return [RowRange(part, 0, data.split(*part).rows) for part in parts]


def _train_and_test(splits: list[RowRange]) -> Holdout:
    if len(splits) == 1:
        return Holdout(*splits[0].pieces(2))
    [train], [test] = splits[0].pieces(1), splits[1].pieces(1)
    return Holdout(train, test)


def _halves_of_one_domain(splits: list[RowRange]) -> tuple[Holdout, Holdout]:
    """A domain that is compared with itself plays both parts, with different rows."""
    if len(splits) == 1:
        quarters = splits[0].pieces(4)
        return Holdout(quarters[0], quarters[1]), Holdout(quarters[2], quarters[3])
    train_halves, test_halves = splits[0].pieces(2), splits[1].pieces(2)
    return Holdout(train_halves[0], test_halves[0]), Holdout(train_halves[1], test_halves[1])


def _cut_at_one_row(aux: RowRange, target: RowRange) -> tuple[Holdout, Holdout]:
    """Row i shows one scene in both splits, so it must be fitted in both or held out in both."""
    shorter = min(aux, target, key=lambda split: split.stop)
    cut = shorter.pieces(2)[0].stop

    def cut_there(split: RowRange) -> Holdout:
        return Holdout(RowRange(split.part, 0, cut), RowRange(split.part, cut, split.stop))

    return cut_there(aux), cut_there(target)
