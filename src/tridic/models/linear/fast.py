"""`fast`: a linear model over words, word pairs and character grams. docs/models.md describes the method."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Annotated, Self

import numpy as np
import polars as pl
from pydantic import Field, Json, field_validator

from tridic.kernels.lanes import WIDTH
from tridic.models import model_class
from tridic.models.base import MOST_CLASSES, Conditions, Scores, Settings, State, Task
from tridic.models.blas import one_blas_thread
from tridic.models.calibration import prior_offsets
from tridic.models.linear.bags import BagMaker, Recipe
from tridic.models.linear.branches import hand_down, with_branches
from tridic.models.linear.class_rows import with_class_rows
from tridic.models.linear.design import TEXT_GRAMS, Design, build_design, without_common_grams
from tridic.models.linear.keys import number_keys
from tridic.models.linear.meaning import WordMeanings
from tridic.models.linear.model import LinearModel
from tridic.models.linear.one_vs_rest import fit_one_vs_rest, lookup_of
from tridic.models.linear.solver import shuffles
from tridic.models.linear.terms import CROSSED, OVERLAP, PATTERNS, PHRASES, UNSHARED, WORDS
from tridic.models.linear.weighting import Weighting
from tridic.runner import start

_CLASS_NAME_WEIGHT = 0.5  # Of a row, with dense weights.
_SIDE_WEIGHT = 0.4
_BARE_WORD = 0.6
FEW_CLASSES, _MOST_DENSE_CLASSES = 300, 5000
_CHEAP_ROWS_TIMES_CLASSES = 10_000_000

Weight = Annotated[float, Field(ge=0, le=10)]


class FastSettings(Settings):
    cost: float = Field(1.0, gt=0, le=1000, description="Higher fits the training rows more closely.")
    epochs: int = Field(4, ge=1, le=100, description="Passes over the rows.")
    gram_weight: Weight = Field(0.55, description="A character gram against a word; 0 turns grams off.")
    phrase_weight: Weight = Field(0.75, description="Word pairs against words; 0 turns them off.")
    meaning_weight: Weight | None = Field(None, description="Of word vectors; 0 is none. Default: by held-out rows.")
    min_phrase_rows: int = Field(2, ge=1, description="Word pairs in fewer rows are left out.")
    field_weights: dict[str, Weight] | Json[dict[str, Weight]] = Field({}, description="By column; 1 for the rest.")
    keep_accents: bool = Field(False, description="Tell `být` from `byt`.")
    patterns: dict[str, str] | Json[dict[str, str]] = Field({}, description="Named regular expressions, as features.")
    pattern_weight: Weight = Field(1.0, description="The patterns against a field.")
    max_weights: int = Field(60_000_000, ge=1000, description="Past so many terms times classes, rare terms go.")
    sparse: bool | None = Field(None, description="Sparse weights, for many classes. Default: by the task's size.")

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: dict[str, str]) -> dict[str, str]:
        for name, pattern in patterns.items():
            try:
                pl.Series([""]).str.contains(pattern)
            except pl.exceptions.PolarsError:
                raise ValueError(f"the pattern {name!r} is no regular expression") from None
        return patterns


def scaled_cost(settings: FastSettings, rows: int) -> float:
    """Few rows need a close fit to learn anything; many rows are mostly noisy ones."""
    return settings.cost * float(np.clip(np.sqrt(10_000 / rows), 0.25, 4))


class Fast(LinearModel[FastSettings]):
    kind = "fast"
    settings_type = FastSettings
    stacks_context = True
    learns_tags = True
    most_classes = MOST_CLASSES

    @cached_property
    def bag_maker(self) -> BagMaker:
        settings, roles, recipes = self.settings, self.roles, []
        for place, field in enumerate(roles.fields):
            weight = settings.field_weights.get(field, 1.0)
            grams: str | None = "names" if field in roles.names else TEXT_GRAMS
            if field in roles.pair:  # What sets the sides apart says more than the sides do.
                weight, grams = weight * _SIDE_WEIGHT, None
            recipes.append(Recipe(WORDS, f"words {place}", weight, field, grams=grams))
            if settings.phrase_weight:
                recipes.append(Recipe(PHRASES, f"phrases {place}", weight * settings.phrase_weight, field))
        if roles.pair:
            first, second = roles.pair
            recipes += [
                Recipe(UNSHARED, "first only", 0.6, first, second, grams="first only"),
                Recipe(UNSHARED, "second only", 1.0, second, first, grams="second only"),
                Recipe(CROSSED, "crossed", 1.0, second, first),
                Recipe(OVERLAP, "overlap", 1.3, second, first),
            ]
        if settings.patterns:
            recipes.append(Recipe(PATTERNS, "patterns", settings.pattern_weight))
        if not settings.gram_weight:
            recipes = [recipe._replace(grams=None) for recipe in recipes]
        return BagMaker(recipes, settings.keep_accents, settings.patterns, roles.text or roles.fields)

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        """Each label of many classes goes to a child; the others share this node's dense weights."""
        many = [label for label in task.classes if self._has_many_classes(task, label)]
        few = task.only([label for label in task.classes if label not in many])
        self.lay_out(few)
        held_out = self._fit_dense(few, scored_folds) if few.classes else {}
        self.children = [model_class("many-classes")(self.settings, self.roles) for _ in many]
        for label, child in zip(many, self.children, strict=True):
            held_out |= child.fit(task.only([label]), scored_folds)
        return {label: held_out[label] for label in task.classes}

    def scores(self, batch: pl.DataFrame) -> Scores:
        scores = super().scores(batch) if self.columns else {}
        for child in self.children:
            scores |= child.scores(batch)
        return scores

    def explained_scores(
        self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray] | None = None, *, where: Conditions | None = None
    ) -> tuple[Scores, dict[str, pl.Series]]:
        scores: Scores = {}
        reasons: dict[str, pl.Series] = {}
        for node in [self, *self.children]:
            assert isinstance(node, Fast)
            own = chosen and {label: picks for label, picks in chosen.items() if label in node.columns}
            if own or (node.columns and not chosen):
                node_scores, node_reasons = LinearModel.explained_scores(node, batch, own, where=where)
                scores, reasons = scores | node_scores, reasons | node_reasons
        return scores, reasons

    def state(self) -> State:
        return super().state() if self.columns else State()

    def restore(self, state: State) -> Self:
        self.columns = {}
        return super().restore(state) if state.facts else self

    def _has_many_classes(self, task: Task, label: str) -> bool:
        """Dense weights tell single classes apart a little better, so they are kept for as long as they are cheap."""
        classes = len(task.classes[label])
        if classes > _MOST_DENSE_CLASSES or self.settings.sparse is not None:
            return classes > _MOST_DENSE_CLASSES or bool(self.settings.sparse)
        is_cheap = label not in task.tag_sets and classes * task.table.height <= _CHEAP_ROWS_TIMES_CLASSES
        return classes > FEW_CLASSES and not is_cheap

    @one_blas_thread()
    def _fit_dense(self, task: Task, scored_folds: int | None) -> Scores:
        height, epochs = task.table.height, self.settings.epochs
        tags_and_trees = [label for label in task.classes if label in task.tag_sets or task.separator(label)]
        task = with_class_rows(task, self.roles, tags_and_trees, _CLASS_NAME_WEIGHT)
        design, texts, random = self.design(task, max(sum(map(len, task.classes.values())), WIDTH))
        if len(task.tag_sets) == len(task.classes):  # Tags are too noisy to gain from a closer fit.
            design, epochs = without_common_grams(design), math.ceil(epochs / 2)
        orders = shuffles(len(design.rows.offsets) - 1, epochs, random)
        cost = scaled_cost(self.settings, int(task.learnable.sum()))
        meanings = None
        if self.roles.text and self.settings.meaning_weight != 0:
            fields, keep_accents = len(self.roles.text), self.settings.keep_accents
            meanings = start(partial(WordMeanings, task, design, texts, fields, keep_accents))
        branched, lineage = with_branches(task)
        learnt = fit_one_vs_rest(branched, design, texts, cost, orders, scored_folds)
        if lineage:
            learnt = hand_down(learnt, lineage)
        if meanings:
            learnt = meanings().add_to(learnt, self.columns, self.settings.meaning_weight, _BARE_WORD)
        held_out = {label: learnt.held_out[:, columns] for label, columns in self.columns.items()}
        for label, scores in held_out.items():
            if label not in task.tag_sets:  # The calibration of tags has offsets of its own.
                scored = task.scored_rows(label, scores)
                counts, weights, worth = task.class_counts(label), task.weights[scored], task.class_worth(label)
                if task.separator(label):  # In a tree, favouring common classes only added errors.
                    counts = np.ones_like(counts)
                offsets = prior_offsets(scores[scored], task.targets[label][scored], counts, weights, worth)
                learnt.biases[self.columns[label]] += offsets
                scores += offsets
        self.lookup = lookup_of(design, learnt)
        return {label: scores[:height] for label, scores in held_out.items()}

    def design(
        self, task: Task, weights_per_term: int, min_phrase_rows: int | None = None
    ) -> tuple[Design, np.ndarray, "np.random.Generator"]:
        """The matrix of the task's distinct texts, in random order; each row's text; and the source of further luck."""
        settings, random = self.settings, np.random.default_rng(task.seed)
        self.weighting = Weighting(bare_word=_BARE_WORD, gram=settings.gram_weight**2, floor=1.0)
        texts, firsts = number_keys(task.fingerprints | np.uint64(1))
        shuffle = random.permutation(len(firsts))
        bags, most_terms = self.bags(task.table[firsts[shuffle]]), settings.max_weights // weights_per_term
        design = build_design(bags, self.weighting, min_phrase_rows or settings.min_phrase_rows, most_terms)
        return design, np.argsort(shuffle)[texts], random
