"""Tiny models of each family learn a few sentences by heart, so a wrong token, prompt or conversion shows."""

import json
import os
import shutil
import subprocess
import sys

import polars as pl
import pytest

from tridic.errors import InputError, MissingDependencyError, UsageError
from tridic.translation import translate
from tridic.translation.engines import conversion, converter, local
from tridic.translation.engines.prompts import ModelCard, Prompt, choose_prompt
from tridic.translation.languages import Languages

pytestmark = pytest.mark.filterwarnings("ignore:.*sacremoses")

CZECH = {"A dog runs.": "Pes běží.", "A cat sits.": "Kočka sedí.", "Two men sing.": "Dva muži zpívají."}
GERMAN = {"A dog runs.": "Ein Hund läuft."}
TASK = "translate English to Czech: "
SIZES = {
    "d_model": 32,
    "max_position_embeddings": 64,
    "dropout": 0,
    "attention_dropout": 0,
    **{
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 32, "layerdrop": 0}.items()
    },
}


def memorise(model, tokenizer, batch, folder):
    import torch

    batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
    optimiser, threads = torch.optim.Adam(model.parameters(), 0.01), torch.get_num_threads()
    torch.set_num_threads(1)
    for _ in range(1_000):
        optimiser.zero_grad()
        output = model(**batch)
        output.loss.backward()
        optimiser.step()
        losses = torch.nn.functional.cross_entropy(output.logits.transpose(1, 2), batch["labels"], reduction="none")
        if losses.max() < 0.05:
            break
    torch.set_num_threads(threads)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def characters():
    return sorted(set("".join([TASK, *CZECH, *CZECH.values(), *GERMAN.values()]).replace(" ", "▁")))


@pytest.fixture(autouse=True)
def convert_in_this_process(monkeypatch):
    """Each new process would import PyTorch again. The test on Ray runs the real one."""
    monkeypatch.setattr(conversion, "_run_converter", converter.convert)


@pytest.fixture(scope="module")
def transformers():
    import transformers

    return transformers


@pytest.fixture(scope="module")
def marian(transformers, tmp_path_factory):
    import sentencepiece

    transformers.set_seed(0)
    folder = tmp_path_factory.mktemp("marian")
    pieces = {"</s>": 0, "<unk>": 1}
    for name, texts in ("source", CZECH), ("target", CZECH.values()):
        with (folder / f"{name}.spm").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts), model_writer=file, vocab_size=40, hard_vocab_limit=False, minloglevel=2
            )
        for text in texts:
            for piece in sentencepiece.SentencePieceProcessor(str(folder / f"{name}.spm")).encode(text, out_type=str):
                pieces.setdefault(piece, len(pieces))
    pad = pieces["<pad>"] = len(pieces)
    (folder / "vocab.json").write_text(json.dumps(pieces))
    files = [str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")]
    tokenizer = transformers.MarianTokenizer(*files, source_lang="en", target_lang="cs")
    config = transformers.MarianConfig(
        vocab_size=len(pieces), pad_token_id=pad, decoder_start_token_id=pad, scale_embedding=True, **SIZES
    )
    model = transformers.MarianMTModel(config)
    # As in OPUS-MT, the decoder starts from a zero vector.
    model.model.shared.weight.register_hook(
        lambda gradient: gradient * (gradient.new_tensor(range(pad + 1)) < pad)[:, None]
    )
    batch = tokenizer(list(CZECH), text_target=list(CZECH.values()), padding=True, return_tensors="pt")
    return memorise(model, tokenizer, batch, folder)


@pytest.fixture(scope="module")
def nllb(transformers, tmp_path_factory):
    transformers.set_seed(0)
    vocabulary = {token: n for n, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", *characters()])}
    tokenizer = transformers.NllbTokenizer(vocabulary, [], extra_special_tokens=["eng_Latn", "ces_Latn", "deu_Latn"])
    batch = tokenizer([*CZECH, *GERMAN], padding=True, return_tensors="pt")
    tokenizer.tgt_lang = "ces_Latn"
    targets = [*CZECH.values(), *GERMAN.values()]
    batch["labels"] = tokenizer(text_target=targets, padding=True, return_tensors="pt")["input_ids"]
    batch["labels"][-1, 0] = tokenizer.convert_tokens_to_ids("deu_Latn")
    model = transformers.M2M100ForConditionalGeneration(transformers.M2M100Config(vocab_size=len(tokenizer), **SIZES))
    return memorise(model, tokenizer, batch, tmp_path_factory.mktemp("nllb"))


@pytest.fixture(scope="module")
def t5(transformers, tmp_path_factory):
    transformers.set_seed(0)
    words = {f"▁{word}" for text in [TASK, *CZECH, *CZECH.values()] for word in text.split()}
    vocabulary = [(token, -1.0) for token in ["<pad>", "</s>", "<unk>", *sorted(words), *characters()]]
    tokenizer = transformers.T5Tokenizer(vocabulary, extra_ids=0)
    config = transformers.T5Config(
        vocab_size=len(tokenizer), d_model=32, d_kv=16, d_ff=32, num_layers=1, num_heads=2, dropout_rate=0
    )
    config.decoder_start_token_id, config.task_specific_params = 0, {"translation_en_to_cs": {"prefix": TASK}}
    # Without its task, the model learns to repeat the English.
    sources, targets = [*(TASK + text for text in CZECH), *CZECH], [*CZECH.values(), *CZECH]
    batch = tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
    return memorise(transformers.T5ForConditionalGeneration(config), tokenizer, batch, tmp_path_factory.mktemp("t5"))


def numbered(number):
    """A sentence for each number, in words that the tiny models can spell."""
    return f"A{number:b} runs.".replace("0", " dog").replace("1", " cat")


def run(model, texts, target="cs", **options):
    table = pl.DataFrame({"text": texts})
    return translate(table, "text", source="en", target=target, engine=f"local:{model}", **options)


@pytest.mark.parametrize("family", ["marian", "nllb", "t5"])
def test_each_family_translates_sentence_by_sentence(request, family):
    texts = [*CZECH, "A cat sits. A dog runs.\nTwo men sing.", "-"]
    expected = [*CZECH.values(), "Kočka sedí. Pes běží.\nDva muži zpívají.", "-"]
    assert run(request.getfixturevalue(family), texts).table["text_cs"].to_list() == expected


@pytest.mark.parametrize("family", ["marian", "nllb", "t5"])
def test_what_a_model_cannot_spell_is_kept_or_flagged(request, family):
    table = run(request.getfixturevalue(family), ["A dog runs.", "A cat sits 😀."]).table
    assert table["translation_flags_cs"][0] is None
    assert "😀" in table["text_cs"][1] or "lost" in table["translation_flags_cs"][1]


def test_nllb_writes_the_language_asked_for(nllb):
    assert run(nllb, list(GERMAN), "de").table["text_de"].to_list() == list(GERMAN.values())


@pytest.mark.parametrize("family", ["marian", "nllb", "t5"])
def test_a_language_that_the_model_lacks_is_refused(request, family):
    with pytest.raises(UsageError, match=r"(not en to|the language) fr; name another model"):
        run(request.getfixturevalue(family), list(CZECH), "fr")


def test_a_sentence_longer_than_the_model_takes_is_translated_in_pieces(marian):
    translation = run(marian, ["a dog runs " * 60]).table["text_cs"][0]
    assert translation.count(".") >= 10


def test_a_model_is_converted_once_until_its_files_change(marian, tmp_path, caplog):
    caplog.set_level("INFO", "tridic")
    model = shutil.copytree(marian, tmp_path / "model")
    run(model, ["A dog runs."])
    assert run(model, ["A dog runs."], beam=1).summary.texts_cached == 0
    assert caplog.text.count("converting") == 1
    os.utime(model / "model.safetensors", (0, 0))
    assert run(model, ["A dog runs."]).summary.texts_cached == 0
    assert caplog.text.count("converting") == 2


def test_a_stopped_run_forms_the_same_batches(marian, monkeypatch, tmp_path):
    monkeypatch.setenv("TRIDIC_THREADS", "1")
    monkeypatch.setattr(local, "_TEXTS_PER_TASK", 4)
    texts, seen, work = [numbered(n) for n in range(14)], [], local._Model.__call__

    def stop_at_the_seventh_batch(model, batch):
        seen.append(batch)
        if len(seen) == 7:
            raise KeyboardInterrupt
        return work(model, batch)

    monkeypatch.setattr(local._Model, "__call__", stop_at_the_seventh_batch)
    unbroken = run(marian, texts, cache=tmp_path / "unbroken.db")
    with pytest.raises(KeyboardInterrupt):
        run(marian, texts)
    assert run(marian, texts).table.equals(unbroken.table)
    assert seen[4:] == seen[:3] + seen[2:4]


def test_ray_workers_give_the_same_rows(marian, tmp_path):
    texts = [f"{text} {numbered(n)}" for n in range(120) for text in CZECH]
    pl.DataFrame({"text": texts}).write_csv(tmp_path / "in.csv")
    command = [sys.executable, "-m", "tridic", "translate", "in.csv", "--column", "text", "--from", "en", "--to", "cs"]
    command += ["--engine", f"local:{marian}", "--cluster", "local", "-o", "ray.csv"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert " Ray worker" in finished.stderr
    run(marian, texts, output=tmp_path / "here.csv", cache=tmp_path / "here.db")
    assert (tmp_path / "ray.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_a_head_and_a_worker_give_the_rows_of_a_local_run(marian, address, tmp_path):
    texts = [f"{text} {numbered(n)}" for n in range(120) for text in CZECH]
    run(marian, texts, output=tmp_path / "ray.csv", cache=tmp_path / "ray.db", cluster=address)
    run(marian, texts, output=tmp_path / "here.csv", cache=tmp_path / "here.db")
    assert (tmp_path / "ray.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_the_default_is_the_pairs_opus_model_and_a_dry_run_does_not_fetch_it(monkeypatch):
    def unreachable(source, folder):
        raise OSError("no network\nand more words")

    monkeypatch.setattr(converter, "_write_model", unreachable)
    rows = [{"text": "Hi"}]
    assert translate(rows, "text", source="en", target="cs", dry_run=True).summary.characters_sent == 2
    with pytest.raises(MissingDependencyError, match=r"Helsinki-NLP/opus-mt-en-cs \(no network\); name another"):
        translate(rows, "text", source="en", target="cs")


def test_what_is_no_translation_model_is_refused(transformers, tmp_path):
    with pytest.raises(InputError, match="neither a model's folder"):
        run(tmp_path / "absent", ["Hi"])
    with pytest.raises(InputError, match="cannot load the model"):
        run(tmp_path, ["Hi"])
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="is a bert model"):
        run(tmp_path, ["Hi"])


@pytest.mark.parametrize(
    "family, tokens, target, expected",
    [
        ("marian", [">>ces<<", ">>pol<<"], "cs", Prompt(source_tokens=[">>ces<<"])),
        ("marian", [">>srp_Cyrl<<", ">>srp_Latn<<"], "sr-latn", Prompt(source_tokens=[">>srp_Latn<<"])),
        ("nllb", ["eng_Latn", "zho_Hans", "zho_Hant"], "zh-TW", Prompt("", ["eng_Latn"], ["zho_Hant"])),
        ("nllb", ["eng_Latn", "arb_Arab", "arb_Latn"], "ar", Prompt("", ["eng_Latn"], ["arb_Arab"])),
        ("t5", ["<2cs>", "<2de>"], "cs", Prompt("<2cs>")),
        ("t5", [], "cs", Prompt("translate English to Czech:")),
    ],
)
def test_models_are_told_the_language_in_their_own_way(family, tokens, target, expected):
    card = ModelCard("model", family, 512, tokens, ["en", "sla"], {})
    assert choose_prompt(card, Languages.parse("en", target), None) == expected
