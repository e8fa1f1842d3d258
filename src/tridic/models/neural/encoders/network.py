"""A pretrained encoder in PyTorch, with a score or a vector for each row of a passage."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import torch
import transformers
from torch import nn

from tridic.errors import InputError, MissingDependencyError
from tridic.models.neural.encoders.unpadded import is_plain_bert, unpadded_states
from tridic.models.neural.training.hardware import Hardware
from tridic.models.neural.training.layers import FrozenEmbedding, pool_dropout
from tridic.models.neural.training.loop import adam

_HEAD_RATE = 10  # Times the encoder's: these weights start from nothing.
_DECAY = 0.01
_HEAD_DROPOUT = 0.1
_MOST_WEIGHTS = 520_000_000  # In fp32, they fill the 2 GB that an ONNX graph can have.

Loaded = TypeVar("Loaded")


class EncoderNetwork(nn.Module):
    """Without `classes`, the output is the rows' vectors.

    The word vectors stay frozen. They are most of a multilingual encoder, and words that training never saw
    would be left behind if the others moved.
    """

    def __init__(self, encoder: Any, hardware: Hardware, classes: int = 0, marks: int = 0) -> None:
        super().__init__()
        words = encoder.get_input_embeddings()
        encoder.set_input_embeddings(FrozenEmbedding(words.weight, words.padding_idx))
        self.encoder = encoder
        config = encoder.config
        self._unpads = hardware.is_slow and is_plain_bert(config)
        self.marks = nn.Embedding(marks, words.weight.shape[1], padding_idx=0) if marks else None
        if self.marks is not None:
            self.marks.weight.data *= words.weight[:5000].detach().std() / 4
        self.head = (
            nn.Sequential(nn.Dropout(_HEAD_DROPOUT), nn.Linear(config.hidden_size, classes))
            if classes
            else nn.Identity()
        )
        if not hardware.is_gpu:
            pool_dropout(self, hardware.dtype)
        self.to(hardware.device).eval()

    def forward(
        self,
        ids: torch.Tensor,
        types: torch.Tensor,
        lengths: torch.Tensor,
        starts: torch.Tensor,
        ends: torch.Tensor,
        marks: torch.Tensor | None = None,
    ) -> torch.Tensor:
        given = _mask_and_types(self.encoder, ids, types, lengths)
        if marks is None or self.marks is None:
            given["input_ids"] = ids
        else:
            given["inputs_embeds"] = self.encoder.get_input_embeddings()(ids) + self.marks(marks)
        states = unpadded_states(self.encoder, **given) if self.training and self._unpads else self.encoder(**given)[0]
        places = torch.arange(ids.shape[1], device=ids.device)
        spans = ((places >= starts[:, :, None]) & (places < ends[:, :, None])).float()
        means = (spans @ states).float() / spans.sum(dim=2, keepdim=True).clamp_min(1)
        return self.head(means.flatten(0, 1))

    def freeze(self, share: float) -> None:
        """Keep the lowest `share` of the layers as they are, which spares them the backward pass."""
        depth = self.encoder.config.num_hidden_layers
        stacks = (each for each in self.encoder.modules() if isinstance(each, nn.ModuleList) and len(each) == depth)
        if (layers := next(stacks, None)) is not None and (frozen := int(share * depth)):
            self.encoder.requires_grad_(False)
            layers[frozen:].requires_grad_(True)

    def optimizer(self, rate: float) -> Any:
        pretrained = [weights for weights in self.encoder.parameters() if weights.requires_grad]
        new = [weights for name, weights in self.named_parameters() if not name.startswith("encoder.")]
        return adam(
            [
                ([weights for weights in pretrained if weights.ndim > 1], rate, _DECAY),
                ([weights for weights in pretrained if weights.ndim <= 1], rate, 0.0),
                (new, rate * _HEAD_RATE, 0.0),
            ]
        )

    def for_export(self) -> "EncoderNetwork":
        with _quiet():
            self.encoder.set_attn_implementation("eager")
        return self


class ClassifierNetwork(nn.Module):
    """A sequence classifier that was trained elsewhere, with its own pooling and head."""

    marks = None

    def __init__(self, classifier: Any) -> None:
        super().__init__()
        self.classifier = classifier.eval()

    def forward(self, ids: torch.Tensor, types: torch.Tensor, lengths: torch.Tensor, **_: torch.Tensor) -> torch.Tensor:
        return self.classifier(input_ids=ids, **_mask_and_types(self.classifier, ids, types, lengths)).logits

    def for_export(self) -> "ClassifierNetwork":
        return self


def _mask_and_types(
    model: Any, ids: torch.Tensor, types: torch.Tensor, lengths: torch.Tensor
) -> dict[str, torch.Tensor]:
    given = {"attention_mask": (torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]).long()}
    has_types = getattr(model.config, "type_vocab_size", 0) > 1
    if has_types and "token_type_ids" in inspect.signature(model.forward).parameters:
        given["token_type_ids"] = types
    return given


def load_encoder(name: str, hardware: Hardware) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    # For short passages on a CPU, plain attention trains half again as fast as the fused kind.
    options = {"dtype": torch.float32} | ({} if hardware.is_gpu else {"attn_implementation": "eager"})

    def load(source: str, **where: bool) -> tuple[Any, Any]:
        model = transformers.AutoModel.from_pretrained(source, **where, **options)
        if model.config.is_encoder_decoder:
            raise InputError(
                "encoder-has-decoder",
                "{name} is an encoder-decoder model; choose an encoder such as BERT, RoBERTa or XLM-R",
                name=name,
            )
        return model, _load_tokenizer(name, source, **where)

    return _fetch(name, load)


def load_classifier(name: str) -> tuple[Any, Any]:
    """A trained sequence classifier and its tokenizer."""

    def load(source: str, **where: bool) -> tuple[Any, Any]:
        config = transformers.AutoConfig.from_pretrained(source, **where)
        if not any(each.endswith("ForSequenceClassification") for each in config.architectures or ()):
            raise InputError(
                "convert-no-classifier",
                "{name} is not a trained sequence classifier; "
                "to teach it your labels, use `tridic train --model transformer:{name}`",
                name=name,
            )
        if config.num_labels < 2 or config.problem_type == "regression":
            raise InputError("convert-no-classes", "{name} gives numbers, not classes; choose a classifier", name=name)
        config.use_cache = False
        kind = transformers.AutoModelForSequenceClassification
        with torch.device("meta"):
            weights = kind.from_config(config, trust_remote_code=False).num_parameters()
        if weights > _MOST_WEIGHTS:
            raise InputError(
                "convert-too-large",
                "{name} has {weights:,} weights, and a model file holds {most:,}; choose a smaller one",
                name=name,
                weights=weights,
                most=_MOST_WEIGHTS,
            )
        model = kind.from_pretrained(source, config=config, dtype=torch.float32, attn_implementation="eager", **where)
        return model, _load_tokenizer(name, source, **where)

    return _fetch(name, load)


def count_weights(name: str) -> int:
    """Those that each token is multiplied by, so without the word vectors. Only the configuration is fetched."""

    def count(source: str, **where: bool) -> int:
        with torch.device("meta"):
            config = transformers.AutoConfig.from_pretrained(source, **where)
            model = transformers.AutoModel.from_config(config, trust_remote_code=False)
        return model.num_parameters(exclude_embeddings=True)

    return _fetch(name, count)


def _fetch(name: str, load: Callable[..., Loaded]) -> Loaded:
    """From a folder, from the cache, or else from the hub."""
    is_folder = Path(name).expanduser().is_dir()
    source = str(Path(name).expanduser()) if is_folder else name
    if not is_folder and (name.startswith((".", "~")) or Path(name).is_absolute() or name.count("/") > 1):
        raise InputError(
            "encoder-folder-missing",
            "there is no folder {name}; give a folder with a Hugging Face model, or a model's name",
            name=name,
        )
    with _quiet():
        for offline in (True,) if is_folder else (True, False):
            try:
                return load(source, local_files_only=offline, trust_remote_code=False)
            except InputError:
                if is_folder or not offline:
                    raise
            except Exception as failure:  # The hub's client, its HTTP library and each file's parser have their own.
                cause = failure
    reason = str(cause).strip().splitlines()[0][:160] if str(cause).strip() else type(cause).__name__
    if is_folder:
        raise InputError(
            "encoder-unusable",
            "{name} holds no usable encoder ({reason}); save one there with save_pretrained",
            name=name,
            reason=reason,
        ) from cause
    raise MissingDependencyError(
        "encoder-not-downloaded",
        "the model {name} could not be downloaded; check its name and the network, or give a folder with a copy",
        name=name,
    ) from cause


def most_positions(model: Any, tokenizer: Any) -> int:
    # The RoBERTa family counts positions from 2.
    return min(getattr(model.config, "max_position_embeddings", 514) - 2, max(tokenizer.model_max_length, 510))


def _load_tokenizer(name: str, source: str, **where: bool) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, **where)
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(
            "encoder-tokenizer-missing",
            "{name} has no tokenizer that the tokenizers library can run; add its tokenizer.json",
            name=name,
        )
    return tokenizer


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers would list the weights of the pretraining head, which are meant to be left out."""
    notes = transformers.utils.logging
    verbosity, bars = (
        notes.get_verbosity(),
        notes.set_tqdm_hook(lambda make, args, named: make(*args, **named | {"disable": True})),
    )
    notes.set_verbosity_error()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        notes.set_verbosity(verbosity)
        notes.set_tqdm_hook(bars)
