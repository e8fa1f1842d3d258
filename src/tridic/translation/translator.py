"""Getting every text of a table into the cache, and the translated cells out of it."""

from collections.abc import Callable, Iterable, Sequence

import polars as pl

from tridic.errors import ServiceError
from tridic.messages import Message, notify
from tridic.progress import progress
from tridic.translation.cache import Cache
from tridic.translation.engines.protocol import Engine, Refused
from tridic.translation.quality import TranslatedCells
from tridic.translation.summary import Summary
from tridic.translation.texts import Row, fill, lay_out_rows, lines_of, passage_of, split_passage


class Translator:
    def __init__(self, engine: Engine, cache: Cache, language: str, together: bool, summary: Summary) -> None:
        self._engine, self._cache, self._language, self._summary = engine, cache, language, summary
        self._together = together and engine.reads_passages
        self._passed = 0
        if together and not engine.reads_passages:
            notify("together-ignored", "local models translate one sentence at a time, so --together changes nothing")

    def plan(self, cells: pl.DataFrame) -> None:
        """Note the texts that these rows need."""
        rows = lay_out_rows(cells, self._language)
        self._summary.rows += len(rows)
        self._summary.characters_row_by_row += sum(int(column.str.len_chars().sum()) for column in cells)
        self._cache.want(self._texts_to_send(rows))

    def fetch(self, read_cells: Callable[[], Iterable[pl.DataFrame]], skip_failed: bool) -> None:
        """Translate what the cache lacks or, in a dry run, only count it."""
        summary = self._summary
        failure = self._fetch_new_texts()
        if self._together:
            for cells in read_cells():
                self._cache.want(lines_of(self._broken_rows(lay_out_rows(cells, self._language))))
            failure = self._fetch_new_texts() or failure
        if failure and not skip_failed:
            raise ServiceError(
                "text-refused",
                "{reason} for the text {text!r}; all that could be translated is in the cache: "
                "run the same command again, or add --skip-failed to leave such cells empty",
                reason=failure.reason,
                text=failure.text[:60],
            )
        summary.distinct_texts = self._passed

    def translated(self, cells: pl.DataFrame) -> TranslatedCells:
        rows = lay_out_rows(cells, self._language)
        passages, replies = self._look_up_passages(rows)
        splits = [split_passage(passage, replies) for passage in passages]
        alone, damaged = self._look_up_lines(
            lines_of(row for row, split in zip(rows, splits, strict=True) if not split)
        )
        targets, sent = [], []
        for position, name in enumerate(cells.columns):
            column = [fill(row[position], split or alone) for row, split in zip(rows, splits, strict=True)]
            targets.append(pl.Series(name, column, pl.String))
            sent.append(pl.Series(name, [len(row[position]) > 1 for row in rows], pl.Boolean))
        lost = [bool(damaged) and not damaged.isdisjoint(lines_of([row])) for row in rows]
        return TranslatedCells(pl.DataFrame(targets), pl.DataFrame(sent), pl.Series(lost, dtype=pl.Boolean))

    def _texts_to_send(self, rows: Sequence[Row]) -> Iterable[str]:
        if alphabet := self._engine.alphabet:
            return (alphabet.mask(line).text for line in set(lines_of(rows)))
        if not self._together:
            return lines_of(rows)
        passages = zip(rows, map(passage_of, rows), strict=True)
        return (text for row, passage in passages for text in ([passage] if passage else lines_of([row])))

    def _look_up_lines(self, lines: Iterable[str]) -> tuple[dict[str, str], set[str]]:
        """Each line's translation, and the lines from which something was lost."""
        if not (alphabet := self._engine.alphabet):
            return self._cache.look_up(lines), set()
        masks = {line: alphabet.mask(line) for line in set(lines)}
        replies = self._cache.look_up(masked.text for masked in masks.values())
        restored = {line: masked.restore(replies[masked.text]) for line, masked in masks.items()}
        return {line: text for line, (text, _) in restored.items()}, {
            line for line, (_, lost) in restored.items() if lost
        }

    def _look_up_passages(self, rows: Sequence[Row]) -> tuple[list[str | None], dict[str, str]]:
        passages = [passage_of(row) if self._together else None for row in rows]
        return passages, self._cache.look_up(filter(None, passages))

    def _broken_rows(self, rows: Sequence[Row]) -> list[Row]:
        """Rows whose passage has a reply that does not split back."""
        passages, replies = self._look_up_passages(rows)
        broken = [
            row
            for row, passage in zip(rows, passages, strict=True)
            if passage in replies and not split_passage(passage, replies)
        ]
        self._summary.rows_redone += len(broken)
        return broken

    def _fetch_new_texts(self) -> Refused | None:
        """Deal with the texts wanted since the last call. Returns a line that the engine keeps failing on."""
        after, self._passed = self._passed, self._cache.count_wanted()
        texts, characters = self._cache.measure_missing(after)
        self._summary.texts_cached += self._passed - after - texts
        if self._summary.dry_run:
            self._summary.texts_sent += texts
            self._summary.characters_sent += characters
            return None
        if not texts:
            return None
        with progress(Message("bar-translating", "Translating"), texts) as advance:
            refused = self._send(self._cache.missing(after), advance)
            if refused:  # An outage in the middle of a run looks the same at first.
                refused = self._send([refusal.text for refusal in refused], advance)
        # A refused passage is stored with an empty reply, which sends its row cell by cell from now on.
        self._cache.save((refusal.text, "") for refusal in refused if "\n" in refusal.text)
        return next((refusal for refusal in refused if "\n" not in refusal.text), None)

    def _send(self, texts: Iterable[str], advance: Callable[[float], None]) -> list[Refused]:
        refused = []
        try:
            for result in self._engine.translate(texts):
                if isinstance(result, Refused):
                    refused.append(result)
                    continue
                self._cache.save(zip(result.texts, result.translations, strict=True))
                self._summary.texts_sent += len(result.texts)
                self._summary.characters_sent += sum(map(len, result.texts))
                advance(len(result.texts))
        except ServiceError as error:
            if not (kept := self._summary.texts_cached + self._summary.texts_sent):
                raise
            raise ServiceError(
                "translation-stopped",
                "{cause}; {kept:,} of {n:,} texts are in the cache, and the same command goes on from there",
                cause=error.message,
                kept=kept,
                n=self._passed,
            ) from error
        return refused
