"""`bayes`: multinomial naive Bayes with a word distribution for each field, the textbook thesis's baseline."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from tridic.errors import UsageError
from tridic.models.base import UNLABELLED, Scores, Settings, Task
from tridic.models.linear.bags import BagMaker, Recipe
from tridic.models.linear.design import count_terms
from tridic.models.linear.lookup import Lookup, empty_weights, quantize
from tridic.models.linear.model import LinearModel
from tridic.models.linear.terms import COUNTED_WORDS
from tridic.tables import find_column


class BayesSettings(Settings):
    smoothing: float = Field(0.1, gt=0, description="Added to every count; 1 is Laplace's rule.")
    words: Literal["forms", "lemmas"] = Field("forms", description="Count words as written, or their lemmas.")
    language: str = Field("cs", description="The language of the lemmas.")
    fields: tuple[str, ...] = Field((), description="Read only these columns, apart by commas.")

    @field_validator("fields", mode="before")
    @classmethod
    def _split(cls, fields: object) -> object:
        return [name.strip() for name in fields.split(",")] if isinstance(fields, str) else fields


class Bayes(LinearModel[BayesSettings]):
    kind = "bayes"
    settings_type = BayesSettings

    @cached_property
    def bag_maker(self) -> BagMaker:
        fields = self._fields()
        recipes = [Recipe(COUNTED_WORDS, f"words {place}", field=field) for place, field in enumerate(fields)]
        lemmatized = [field for field in fields if self.settings.words == "lemmas" and field not in self.roles.names]
        return BagMaker(recipes, lemmas=dict.fromkeys(lemmatized, self.settings.language))

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        from scipy.sparse import csr_array, hstack

        class_count, bags = self.lay_out(task), self.bags(task.table)
        counted = [count_terms(bag) for bag in bags]
        fields = [
            csr_array(
                (np.ones(len(count.numbers), np.float32), count.numbers, bag.terms.offsets),
                shape=(task.table.height, len(count.firsts)),
            )
            for bag, count in zip(bags, counted, strict=True)
        ]
        words = hstack(fields, format="csr")
        field_ends = np.cumsum([len(count.firsts) for count in counted])[:-1]

        def estimate(label: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rows = np.flatnonzero(rows & task.learnable & (task.targets[label] != UNLABELLED))
            shape = (len(task.classes[label]), task.table.height)
            members = csr_array((task.weights[rows], (task.targets[label][rows], rows)), shape=shape)
            by_field = np.split((members @ words).T.toarray(), field_ends)
            priors = np.log(members.sum(axis=1) + 1e-3)
            return np.concatenate([self._log_likelihoods(counts) for counts in by_field]), priors - priors.mean()

        held_out = task.no_scores()
        flat_weights, weights = empty_weights(words.shape[1], class_count)
        steps, biases = np.empty(class_count, np.float32), np.empty(class_count, np.float32)
        for label, columns in self.columns.items():
            for fold in range(task.folds_to_score(scored_folds)):
                likelihoods, priors = estimate(label, task.folds != fold)
                held_out[label][task.folds == fold] = words[task.folds == fold] @ likelihoods + priors
            likelihoods, biases[columns] = estimate(label, task.learnable)
            steps[columns] = quantize(likelihoods, weights[:, columns])
        keys = np.concatenate([bag.terms.keys[count.firsts] for bag, count in zip(bags, counted, strict=True)])
        self.lookup = Lookup.of(
            term_keys=keys,
            part_keys=np.empty(0, np.uint64),
            term_squared_norms=np.ones(len(keys), np.float32),
            part_rows=np.empty(0, np.uint32),
            weights=flat_weights,
            steps=steps,
            biases=biases,
        )
        return held_out

    def _log_likelihoods(self, counts: np.ndarray) -> np.ndarray:
        """Words by classes, less each word's mean, so that a word's credit is what it says for one class alone."""
        seen = counts.any(axis=1, keepdims=True)
        smoothed = counts + np.float32(self.settings.smoothing)
        logs = np.log(smoothed) - np.log(np.maximum((smoothed * seen).sum(axis=0), np.float32(1e-9)))
        return (logs - logs.mean(axis=1, keepdims=True)) * seen

    def _fields(self) -> list[str]:
        found = [find_column(self.roles.fields, name) for name in self.settings.fields or self.roles.fields]
        if None in found:
            raise UsageError(
                "bayes-fields",
                "bayes: `fields` must be among the model's columns: {names:all}",
                names=self.roles.fields,
            )
        return [name for name in found if name]
