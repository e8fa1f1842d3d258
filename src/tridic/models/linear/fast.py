"""`fast`: a linear model over words, word pairs and character grams. docs/models.md describes the method."""

from typing import Annotated, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field, Json, field_validator

from tridic.kernels import kernel
from tridic.models.base import UNLABELLED, Scores, Settings, Task
from tridic.models.calibration import prior_offsets
from tridic.models.linear import bags as terms
from tridic.models.linear.bags import NO_GRAMS, Bag, salt
from tridic.models.linear.design import build_design
from tridic.models.linear.keys import number_keys
from tridic.models.linear.lanes import WIDTH, aligned_zeros
from tridic.models.linear.lookup import Lookup, empty_weights, quantize
from tridic.models.linear.model import LinearModel
from tridic.models.linear.solver import Problems, add_up, multiply, shuffles, solve, squared_lengths
from tridic.models.linear.weighting import Weighting
from tridic.runner import map_threads
from tridic.text.tokens import Tokens, tokenize

_NO_FOLD = -2
_SIDE_WEIGHT = 0.4

Weight = Annotated[float, Field(ge=0, le=10)]


class FastSettings(Settings):
    cost: float = Field(1.0, gt=0, le=1000, description="Higher fits the training rows more closely.")
    epochs: int = Field(4, ge=1, le=100, description="Passes over the rows.")
    gram_weight: Weight = Field(0.55, description="A character gram against a word; 0 turns grams off.")
    phrase_weight: Weight = Field(0.75, description="Word pairs against words; 0 turns them off.")
    min_phrase_rows: int = Field(2, ge=1, description="Word pairs in fewer rows are left out.")
    field_weights: dict[str, Weight] | Json[dict[str, Weight]] = Field({}, description="By column; 1 for the rest.")
    keep_accents: bool = Field(False, description="Tell `být` from `byt`.")
    patterns: dict[str, str] | Json[dict[str, str]] = Field({}, description="Named regular expressions, as features.")
    pattern_weight: Weight = Field(1.0, description="The patterns against a field.")
    max_weights: int = Field(60_000_000, ge=1000, description="Past so many terms times classes, rare terms go.")

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: dict[str, str]) -> dict[str, str]:
        for name, pattern in patterns.items():
            try:
                pl.Series([""]).str.contains(pattern)
            except pl.exceptions.PolarsError:
                raise ValueError(f"the pattern {name!r} is no regular expression") from None
        return patterns


class _Lanes(NamedTuple):
    """What each lane learns: a class of a label, with a fold held out."""

    labels: np.ndarray
    classes: np.ndarray
    folds: np.ndarray


class Fast(LinearModel[FastSettings]):
    kind = "fast"
    settings_type = FastSettings
    stacks_context = True

    def bags(self, table: pl.DataFrame) -> list[Bag]:
        settings, bags = self.settings, []
        words = {field: tokenize(table[field], settings.keep_accents) for field in self.roles.fields}
        for place, (field, tokens) in enumerate(words.items()):
            weight = settings.field_weights.get(field, 1.0)
            grams: str | None = "names" if field in self.roles.names else "text"
            if field in self.roles.pair:  # What sets the sides apart says more than the sides do.
                weight, grams = weight * _SIDE_WEIGHT, None
            bags.append(Bag(terms.word_terms(tokens, f"words {place}"), weight, field, tokens, self._gram_salt(grams)))
            if settings.phrase_weight:
                phrases = terms.phrase_terms(tokens, f"phrases {place}")
                weight *= settings.phrase_weight
                bags.append(Bag(phrases, weight, field, tokens, is_compound=True, is_phrase=True))
        if self.roles.pair:
            bags += self._pair_bags(words)
        if settings.patterns:
            matches = terms.pattern_terms(table, self.roles.text or self.roles.fields, settings.patterns)
            bags.append(Bag(matches, settings.pattern_weight, None, bags[0].words))
        return bags

    def term_names(self) -> list[str]:
        return list(self.settings.patterns)

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        settings, class_count = self.settings, self.lay_out(task)
        self.weighting = Weighting(bare_word=0.6, gram=settings.gram_weight**2, floor=1.0)
        random = np.random.default_rng(task.seed)
        texts, firsts = number_keys(task.fingerprints | np.uint64(1))
        shuffle = random.permutation(len(firsts))
        texts, bags = np.argsort(shuffle)[texts], self.bags(task.table[firsts[shuffle]])
        most_terms = settings.max_weights // max(class_count, WIDTH)
        design = build_design(bags, self.weighting, settings.min_phrase_rows, most_terms)
        del bags
        lengths, orders = squared_lengths(design), shuffles(len(firsts), settings.epochs, random)
        # Few rows need a close fit to learn anything; many rows are mostly noisy ones.
        cost = settings.cost * float(np.clip(np.sqrt(10_000 / np.count_nonzero(task.learnable)), 0.25, 4))

        runs = _runs(task, class_count, scored_folds)
        sizes = [len(names) for names in task.classes.values()]
        lanes = _Lanes(
            labels=np.tile(np.repeat(np.arange(len(sizes)), sizes), len(runs)),
            classes=np.concatenate([np.arange(size) for size in sizes] * len(runs)),
            folds=np.repeat(runs, class_count),
        )
        targets = np.stack([np.where(task.learnable, codes, UNLABELLED) for codes in task.targets.values()], axis=1)

        has_parts = np.zeros(len(design.feature_squared_norms), np.bool_)
        has_parts[design.part_features] = True
        part_features, term_count = np.flatnonzero(has_parts), len(design.term_keys)
        flat_weights, weights = empty_weights(term_count + len(part_features), class_count)
        steps, biases = np.empty(class_count, np.float32), np.empty(class_count, np.float32)
        held_out = np.full((len(texts), class_count), np.nan, np.float32)

        def learn(first: int) -> None:
            block = _Lanes(*(values[first : first + WIDTH] for values in lanes))
            problems = Problems(aligned_zeros(len(firsts) * WIDTH), aligned_zeros(len(firsts) * WIDTH))
            _pose(block, texts, targets, task.folds, task.weights, problems)
            by_feature, bias = solve(design, lengths, problems, cost, orders)
            by_term = add_up(design.terms, by_feature)
            if block.folds[-1] != _NO_FOLD:
                _keep_held_out(block, first, texts, task.folds, multiply(design.rows, by_term), bias, held_out)
            if first < class_count:
                columns = slice(first, min(first + WIDTH, class_count))
                by_part = (
                    by_feature.reshape(-1, WIDTH)[part_features] / design.feature_squared_norms[part_features, None]
                )
                steps[columns] = quantize(np.concatenate([by_term.reshape(-1, WIDTH), by_part]), weights[:, columns])
                biases[columns] = bias[: columns.stop - first]

        for _ in map_threads(learn, range(0, len(lanes.folds), WIDTH)):
            pass
        for label, columns in self.columns.items():
            codes, scored = task.targets[label], task.scored_rows(label, held_out[:, columns])
            offsets = prior_offsets(held_out[scored, columns], codes[scored], task.class_counts(label))
            biases[columns] += offsets
            held_out[:, columns] += offsets
        self.lookup = Lookup.of(
            term_keys=design.term_keys,
            part_keys=design.part_keys,
            term_energies=design.term_squared_norms,
            part_rows=(np.cumsum(has_parts) + term_count - 1).astype(np.uint32)[design.part_features],
            weights=flat_weights,
            steps=steps,
            biases=biases,
        )
        return {label: held_out[:, columns] for label, columns in self.columns.items()}

    def _pair_bags(self, words: dict[str, Tokens]) -> list[Bag]:
        first_name, second_name = self.roles.pair
        first, second = words[first_name], words[second_name]
        first_only = terms.unshared_terms(first, second, "first only")
        second_only = terms.unshared_terms(second, first, "second only")
        return [
            Bag(first_only, 0.6, first_name, first, self._gram_salt("first only")),
            Bag(second_only, 1.0, second_name, second, self._gram_salt("second only")),
            Bag(terms.crossed_terms(first_only, second_only), 1.0, second_name, second, is_compound=True),
            Bag(terms.overlap_terms(first, second, first_only, second_only), 1.3, None, first),
        ]

    def _gram_salt(self, family: str | None) -> np.uint64:
        return salt(family) if family and self.settings.gram_weight else NO_GRAMS


def _runs(task: Task, class_count: int, scored_folds: int | None) -> list[int]:
    """The fold that each run holds out. The first run gives the final model."""
    folds = task.folds_to_score(scored_folds)
    if task.has_dev:
        return list(range(folds))
    lanes = -(-(folds + 1) * class_count // WIDTH) * WIDTH  # Lanes that would stay empty score more folds for nothing.
    return [_NO_FOLD, *range(min(lanes // class_count - 1, task.fold_count))]


@kernel
def _pose(
    lanes: _Lanes, texts: np.ndarray, targets: np.ndarray, folds: np.ndarray, weights: np.ndarray, problems: Problems
) -> None:
    for row in range(len(texts)):
        at = texts[row] * WIDTH
        for lane in range(len(lanes.folds)):
            target = targets[row, lanes.labels[lane]]
            weight = weights[row] * ((target != UNLABELLED) & (folds[row] != lanes.folds[lane]))
            problems.inside[at + lane] += weight * (target == lanes.classes[lane])
            problems.outside[at + lane] += weight * (target != lanes.classes[lane])


@kernel
def _keep_held_out(
    lanes: _Lanes,
    first: int,
    texts: np.ndarray,
    folds: np.ndarray,
    scores: np.ndarray,
    bias: np.ndarray,
    into: np.ndarray,
) -> None:
    for row in range(len(texts)):
        if lanes.folds[0] <= folds[row] <= lanes.folds[-1]:
            for lane in range(len(lanes.folds)):
                if folds[row] == lanes.folds[lane]:
                    into[row, (first + lane) % into.shape[1]] = scores[texts[row] * WIDTH + lane] + bias[lane]
