"""A task that people work on over the weeks: its rows, its checks, and each model that they have taught."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl
from pydantic import BaseModel

from tridic.classifier import Classifier, load
from tridic.errors import InputError
from tridic.files import atomic_path, written_together
from tridic.labelling.session import Session, open_session
from tridic.messages import collect_notices
from tridic.pipeline.memory.identity import identify, record_of
from tridic.pipeline.memory.recall import IN_ORDER
from tridic.pipeline.memory.store import LabelStore, now
from tridic.pipeline.memory.stored import StoredChecks
from tridic.profile import Profile
from tridic.tables.roles import Roles
from tridic.tables.tags import split_tags
from tridic.text.tokens import fingerprints
from tridic.training import train

FORMAT_VERSION = 1
_FEWEST_TO_HOLD_OUT, _HELD_OUT_EVERY = 5, 3
_IS_NEW = "\0new"


class Brief(BaseModel):
    """What a task of one's own is to learn."""

    format: int = FORMAT_VERSION
    name: str
    text: list[str]
    label: str
    tags: bool = False
    classes: list[str] = []  # Names to start from.


class Score(BaseModel):
    """The share of checked rows with every checked label right."""

    rows: int
    before: float | None
    after: float


class Teaching(BaseModel):
    format: int = FORMAT_VERSION
    time: int
    accuracy: float | None = None  # On held-out rows of the whole training data.
    checks: Score | None = None  # On all the checks, which the new model has learnt.
    unseen: Score | None = None  # On new checks, by a model taught without them.
    is_tried: bool = False  # Whether `unseen` has been looked into.


@dataclass
class Project:
    """Either a model that tridic ships, with the checks in `store`, or a `brief` with its rows."""

    store: LabelStore
    starter: Classifier | None = None
    brief: Brief | None = None

    @classmethod
    def create(cls, folder: Path, brief: Brief, rows: pl.DataFrame) -> Self:
        folder.mkdir(mode=0o700, parents=True)
        with written_together():
            with atomic_path(folder / "rows.parquet") as partial:
                rows.write_parquet(partial)
            _write_json(folder / "task.json", brief)
        return cls.open(folder)

    @classmethod
    def open(cls, folder: Path) -> Self:
        brief = Brief.model_validate_json((folder / "task.json").read_bytes())
        if brief.format > FORMAT_VERSION:
            raise InputError(
                "task-newer", "the task {name} was made by a newer tridic; upgrade tridic", name=brief.name
            )
        return cls(LabelStore(folder / "checks.sqlite"), brief=brief)

    def teachings(self) -> list[Teaching]:
        """From the first."""
        return [Teaching.model_validate_json(path.read_bytes()) for path in sorted(self._models.glob("*.json"))]

    def classifier(self) -> Classifier | None:
        taught = len(self.teachings())
        return load(self._model_file(taught)) if taught else self.starter

    def labelling(self) -> Session:
        assert self.brief
        label, choices = self.brief.label, {self.brief.label: self.brief.classes}
        asked: dict[str, Any] = {"label": [], "tags": label} if self.brief.tags else {"label": label}
        return open_session(self._rows(), database=self.store.path, roles=self._roles, choices=choices, **asked)

    def teach(self, current: Classifier | None) -> Classifier:
        """Learn from everything checked so far, and keep the model with its scores. The earlier ones stay."""
        earlier, teaching = self.teachings(), Teaching(time=now(), is_tried=current is None)
        rows, checks = self._examples(0)
        if current is not None and checks.is_empty():
            raise InputError("nothing-to-teach", "nothing is checked yet; correct or confirm some rows first")
        taught = self._learn(rows, checks)
        if checks.height:
            teaching.checks = _score(checks, list(self._profile.classes), current, taught)
        if self.brief:
            teaching.accuracy = taught.labels[self.brief.label].held_out_score
        self._models.mkdir(mode=0o700, exist_ok=True)
        taught.save(path := self._model_file(len(earlier) + 1))
        _write_json(path.with_suffix(".json"), teaching)
        return taught

    def try_latest(self) -> None:
        """Score the latest teaching on new checks that it is not shown. It trains once more, and so is a later step."""
        teachings = self.teachings()
        if not teachings or teachings[-1].is_tried:
            return
        *earlier, latest = teachings
        rows, checks = self._examples(earlier[-1].time if earlier else 0)
        # Copies and namesakes are held out together, or the score would be that of rows already learnt.
        prints = fingerprints(checks, self._profile.shown_fields[:1])
        is_held_out = checks[_IS_NEW] & pl.Series(prints % _HELD_OUT_EVERY == 0)
        if is_held_out.sum() >= _FEWEST_TO_HOLD_OUT:
            before = load(self._model_file(len(earlier))) if earlier else self.starter
            with collect_notices(), suppress(InputError):  # What is left may be too little to learn from.
                trial = self._learn(rows, checks.filter(~is_held_out))
                latest.unseen = _score(checks.filter(is_held_out), list(self._profile.classes), before, trial)
        latest.is_tried = True
        _write_json(self._model_file(len(teachings)).with_suffix(".json"), latest)

    def go_back(self) -> None:
        """To the model before the latest. The checks stay, so teaching again undoes this."""
        taught = len(self.teachings())
        if taught <= (self.starter is None):
            raise InputError("no-earlier-model", "there is no earlier model to go back to")
        self._model_file(taught).with_suffix(".json").unlink()
        self._model_file(taught).unlink()

    @property
    def _models(self) -> Path:
        return self.store.path.with_suffix(".models")

    def _model_file(self, number: int) -> Path:
        return self._models / f"{number:04}.tridic"

    @property
    def _roles(self) -> Roles:
        assert self.brief
        return Roles.of(self.brief.text)

    @property
    def _profile(self) -> Profile:
        if self.brief is None:
            assert self.starter
            return self.starter.profile
        return Profile(self._roles, {self.brief.label: ()}, tags=[self.brief.label] if self.brief.tags else [])

    def _rows(self) -> pl.DataFrame:
        return pl.read_parquet(self.store.path.with_name("rows.parquet"), glob=False)

    def _examples(self, since: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The task's own rows that nobody has checked; and the checked rows, of which some are new `since` then."""
        profile, labels = self._profile, list(self._profile.classes)
        memory = StoredChecks(self.store, profile, labels).memory()
        people_s = {one.key: one.time or 0 for one in self.store.answers() if one.labels and one.origin != "file"}
        times = [people_s.get(key) for key in memory.entries.sort(IN_ORDER)["key"]]
        examples = memory.examples().with_columns((pl.Series(times, dtype=pl.Int64) > since).alias(_IS_NEW))
        checks = examples.filter(
            examples[_IS_NEW].is_not_null(), pl.any_horizontal(examples[name].is_not_null() for name in labels)
        )
        if self.brief is None:
            return checks.clear(), checks
        table = self._rows()
        inputs = profile.read(table).inputs
        identities = identify(profile, record_of(profile.ids(table), inputs), table.drop(labels))
        recalled = memory.recall(identities).rows
        own = recalled[f"{labels[0]}_value"].zip_with(recalled[f"{labels[0]}_time"].is_not_null(), table[labels[0]])
        is_checked = pl.Series(fingerprints(inputs, self.brief.text)).is_in(
            fingerprints(checks, self.brief.text).tolist()
        )
        return inputs.hstack([own.alias(labels[0])]).filter(~is_checked), checks

    def _learn(self, rows: pl.DataFrame, checks: pl.DataFrame) -> Classifier:
        profile, brief = self._profile, self.brief
        examples = pl.concat([rows, checks], how="diagonal")
        if brief is None:
            return profile.learn(examples.select(profile.roles.inputs), examples.select(list(profile.classes)))
        label: dict[str, Any] = {"tags" if brief.tags else "label": brief.label}
        if brief.classes and not brief.tags:
            label["classes"] = pl.DataFrame({"class": brief.classes})
        return train(examples.drop(_IS_NEW), text=brief.text, **label)


def _score(checks: pl.DataFrame, labels: list[str], before: Classifier | None, after: Classifier) -> Score:
    def share(classifier: Classifier) -> float:
        said = classifier.prediction_columns(checks.select(classifier.roles.inputs))
        right = []
        for name in labels:
            truth, answer = checks[name], said[f"{name}_predicted"]
            if name in classifier.profile.tags:
                truth, answer = (
                    split_tags(cells).list.sort().list.join(";") for cells in (truth, answer.fill_null(""))
                )
            right.append(truth.is_null() | truth.eq_missing(answer))
        return pl.select(pl.all_horizontal(right).mean()).item()

    return Score(rows=checks.height, before=share(before) if before else None, after=share(after))


def _write_json(path: Path, content: BaseModel) -> None:
    with atomic_path(path) as partial:
        partial.write_text(content.model_dump_json(indent=1), encoding="utf-8")
