"""`translate`: read the whole table, translate what the cache lacks, check the result, and only then write."""

import time
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import polars as pl

from tridic.errors import UsageError, require_extra
from tridic.files import PathLike, cache_folder, check_output
from tridic.messages import notify
from tridic.runner import Runner
from tridic.tables import Origin, ReadOptions, SheetStyle, Source, as_text, open_writer, shard_paths, stream_table
from tridic.tables.spool import Spool, open_spool
from tridic.tables.write import check_table_name
from tridic.translation.cache import open_cache
from tridic.translation.columns import Columns
from tridic.translation.engines import choose_engine
from tridic.translation.languages import Languages
from tridic.translation.quality import flag_rows, inspect_rows, name_flags
from tridic.translation.summary import Summary, Translation
from tridic.translation.translator import Translator

_BATCH_ROWS = 20_000


def translate(
    data: Source,
    column: str | Sequence[str],
    *,
    source: str,
    target: str,
    engine: str = "local",
    output: PathLike | None = None,
    together: bool = False,
    dry_run: bool = False,
    label: str | None = None,
    reference: str | Sequence[str] = (),
    suffix: str = "",
    skip_failed: bool = False,
    cache: PathLike | None = None,
    url: str | None = None,
    connections: int | None = None,
    beam: int | None = None,
    prompt: str | None = None,
    cluster: str | None = None,
    options: ReadOptions | None = None,
) -> Translation:
    """Add `<column>_<target>` for each `column`, and `translation_flags_<target>`.

    Args:
        data: A table: a file, a folder or glob of files, a frame, or a list of rows.
        column: The column or columns to translate.
        source: The language of the text, such as "en".
        target: The language wanted, such as "cs".
        engine: "local" or "local:NAME" runs here. "lindat", "google", "deepl" and "libre" send the text to a service.
        output: A file to stream the rows to. The result then holds only the summary.
        together: Send a row's columns as one passage.
        dry_run: Only count the characters that would be sent.
        label: The column of labels, for the flag `label_conflict`. By default `label` or `gold_label`.
        reference: For each column, a column with a known translation. The summary then has chrF and BLEU.
        suffix: Added to the names of the new columns.
        skip_failed: Leave a cell empty if the service keeps failing on it.
        cache: The file that keeps translations. By default it is in the user's cache folder.
        url: Another address for the service.
        connections: How many requests a service gets at once.
        beam: The beam width of a local model.
        prompt: What a local model reads before each sentence.
        cluster: The address of a Ray cluster, or "local", for a local model.
        options: The encoding, separator or sheet of the input, if they should not be detected.
    """
    started = time.monotonic()
    texts, references = ([names] if isinstance(names, str) else list(names) for names in (column, reference))
    _check_columns(texts, references)
    languages, runner = Languages.parse(source, target), Runner(cluster)
    chosen = choose_engine(engine, languages, runner, url=url, connections=connections, beam=beam, prompt=prompt)
    cache_file = cache_folder("translation") / "cache.sqlite" if cache is None else Path(cache)
    if output is not None:
        _check_writable(output, data, cache_file)
    origin, expect = Origin(), [*texts, *references]
    batches = stream_table(data, options, expect=expect, keep_types=True, batch_rows=_BATCH_ROWS, origin=origin)
    first = next(batches)
    columns = Columns.find(first.columns, texts, references, label, f"_{target}{suffix}")
    summary = Summary(dry_run=dry_run)
    if not dry_run:
        chosen.prepare()

    # The input is spooled because a pipe can be read only once, and a file may change overnight.
    on_disk = cache_folder("translation")  # /tmp is often held in memory.
    with open_spool(on_disk) as inputs, open_spool(on_disk) as outputs:
        with open_cache(cache_file, f"{chosen.identity}: {languages.source} to {languages.target}") as store:
            translator = Translator(chosen, store, languages.source, together, summary)
            for batch in chain([first], batches):
                inputs.add(batch)
                translator.plan(columns.cells(batch))
            translator.fetch(lambda: map(columns.cells, inputs), skip_failed)
            if dry_run:
                return Translation(None, summary)
            flags = _assemble(inputs, outputs, translator, columns, languages, summary)
        table = _deliver(_finished_rows(inputs, outputs, flags, columns), output, columns, origin)
    where = runner.where if summary.texts_sent else ""
    seconds = time.monotonic() - started
    notify(
        "translated", "translated {n:row|rows} in {seconds:.1f} s{where}", n=summary.rows, seconds=seconds, where=where
    )
    return Translation(table, summary)


def _check_columns(texts: list[str], references: list[str]) -> None:
    if not texts:
        raise UsageError("translate-no-column", "name at least one column to translate with --column")
    if references:
        require_extra("translate", "sacrebleu")
        if len(references) != len(texts):
            raise UsageError("translate-references-uneven", "give one --reference for each --column, in the same order")


def _check_writable(output: PathLike, data: Source, cache_file: Path) -> None:
    """Find a wrong extension or a read-only folder now, not in the morning."""
    check_output(output, shard_paths(data))
    if Path(output).resolve() == cache_file.resolve():
        raise UsageError(
            "output-is-cache", "the output {output} is the cache; choose another name for one of them", output=output
        )
    check_table_name(output)


def _assemble(
    inputs: Spool, outputs: Spool, translator: Translator, columns: Columns, languages: Languages, summary: Summary
) -> pl.DataFrame:
    """Spool the translated columns, and return every row's flags."""
    scorers = []
    if columns.references:
        from tridic.translation.scores import ReferenceScores

        scorers = [ReferenceScores(languages.target) for _ in columns.references]
    inspected = []
    for batch in inputs:
        cells = columns.cells(batch)
        translated = translator.translated(cells)
        outputs.add(translated.texts.rename(dict(zip(columns.texts, columns.translations, strict=True))))
        inspected.append(inspect_rows(cells, translated, columns.labels(batch), languages))
        for scorer, translations, reference in zip(scorers, translated.texts, columns.references, strict=False):
            scorer.add(translations, as_text(batch[reference]))
    flags = flag_rows(pl.concat(inspected))
    summary.flags = flags.sum().row(0, named=True)
    summary.rows_flagged = flags.filter(pl.any_horizontal(pl.all())).height
    summary.scores = {name: scorer.result() for name, scorer in zip(columns.translations, scorers, strict=False)}
    return flags


def _finished_rows(inputs: Spool, outputs: Spool, flags: pl.DataFrame, columns: Columns) -> Iterator[pl.DataFrame]:
    start = 0
    for batch, translations in zip(inputs, outputs, strict=True):
        yield batch.hstack([*translations, name_flags(flags.slice(start, batch.height)).alias(columns.flags)])
        start += batch.height


def _deliver(
    batches: Iterator[pl.DataFrame], output: PathLike | None, columns: Columns, origin: Origin
) -> pl.DataFrame | None:
    if output is None:
        return pl.concat(batches, how="diagonal_relaxed")
    with open_writer(output, style=SheetStyle(wrap=[*columns.texts, *columns.translations]), origin=origin) as writer:
        for batch in batches:
            writer.write(batch)
    return None
