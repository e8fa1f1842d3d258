"""The four services: their limits, requests, replies and errors."""

import re
from typing import Any

from tridic.errors import ServiceError, UsageError
from tridic.translation.engines.service import QuotaError, Service, ThrottledError, TooLargeError
from tridic.translation.languages import Languages, without_variant


class Lindat(Service):
    name = "LINDAT"
    most_texts = 200
    most_characters = 8_000  # Form-encoded, still under the 100 KiB that older servers take.
    connections = 2

    def __init__(self, languages: Languages, url: str | None = None, model: str = "") -> None:
        self._pair = {"src": without_variant(languages.source), "tgt": without_variant(languages.target)}
        model = model or "-".join(self._pair.values())
        if not re.fullmatch(r"\w[\w.-]*", model):
            raise UsageError(
                "lindat-model-invalid",
                "'{model}' is not the name of a LINDAT model; give one such as doc-en-cs",
                model=model,
            )
        self.endpoint = f"/models/{model}"
        if model.startswith("doc-"):  # These read the neighbouring lines, which would be other rows.
            self.most_texts = 1
        super().__init__(languages, url, model)

    def default_url(self) -> str:
        return "https://lindat.mff.cuni.cz/services/translation/api/v2"

    def complete(self, url: str) -> str:
        return f"{url}/" if url.endswith("/languages") else super().complete(url)

    def request(self, texts: list[str]) -> dict[str, Any]:
        form = {"input_text": self._separator(texts).join(texts), **self._pair}
        return {"data": form, "headers": {"Accept": "application/json"}}

    def read(self, reply: Any, texts: list[str]) -> list[str]:
        if not isinstance(reply, list):
            raise TypeError
        # The reply is a list of sentences, in which the last one of each line ends in a line break.
        if not reply or not reply[-1].endswith("\n"):
            return []
        whole = "".join(sentence if sentence.endswith("\n") else f"{sentence} " for sentence in reply)
        return [whole] if len(texts) == 1 else whole.removesuffix("\n").split(self._separator(texts))

    @staticmethod
    def _separator(texts: list[str]) -> str:
        """Passages are set apart by an empty line, so that a line lost in one cannot shift the next."""
        return "\n\n" if any("\n" in text for text in texts) else "\n"


class Google(Service):
    name = "Google"
    endpoint = "/language/translate/v2"
    most_texts = 128
    most_characters = 5_000
    key_variables = ("GOOGLE_TRANSLATE_API_KEY", "GOOGLE_API_KEY")
    needs_key = True

    def default_url(self) -> str:
        return "https://translation.googleapis.com"

    def request(self, texts: list[str]) -> dict[str, Any]:
        # The default format, html, would escape apostrophes and lose line breaks.
        body = {"q": texts, "source": self.languages.source, "target": self.languages.target, "format": "text"}
        return {"json": body, "headers": {"X-goog-api-key": self.key}}

    def read(self, reply: Any, texts: list[str]) -> list[str]:
        return [item["translatedText"] for item in reply["data"]["translations"]]

    def special_failure(self, status: int, message: str) -> type[ServiceError] | None:
        if status == 403 and "rate limit" in message:
            return ThrottledError
        if status == 403 and ("daily limit" in message or "quota" in message):
            return QuotaError
        return TooLargeError if status == 400 and re.search("too many|too long|exceeds", message) else None


class DeepL(Service):
    name = "DeepL"
    endpoint = "/v2/translate"
    most_texts = 50
    most_characters = 30_000  # At four bytes each, under 128 KiB.
    key_variables = ("DEEPL_AUTH_KEY", "DEEPL_API_KEY")
    needs_key = True

    def default_url(self) -> str:
        return "https://api-free.deepl.com" if self.key.endswith(":fx") else "https://api.deepl.com"

    def request(self, texts: list[str]) -> dict[str, Any]:
        target = self.languages.target.upper()
        body = {
            "text": texts,
            "source_lang": without_variant(self.languages.source).upper(),
            "target_lang": {"EN": "EN-US", "PT": "PT-PT"}.get(target, target),
        }
        return {"json": body, "headers": {"Authorization": f"DeepL-Auth-Key {self.key}"}}

    def read(self, reply: Any, texts: list[str]) -> list[str]:
        return [item["text"] for item in reply["translations"]]

    def special_failure(self, status: int, message: str) -> type[ServiceError] | None:
        return QuotaError if status == 456 else None


class Libre(Service):
    name = "LibreTranslate"
    endpoint = "/translate"
    most_texts = 50
    most_characters = 10_000
    connections = 2
    first_throttled_wait = 5.0  # Each 429 counts towards a ban.
    key_variables = ("LIBRETRANSLATE_API_KEY",)

    def default_url(self) -> str:
        return "http://localhost:5000"

    def request(self, texts: list[str]) -> dict[str, Any]:
        body = {"q": texts, "source": self.languages.source, "target": self.languages.target, "format": "text"}
        return {"json": body | ({"api_key": self.key} if self.key else {})}

    def read(self, reply: Any, texts: list[str]) -> list[str]:
        translated = reply["translatedText"]
        return [translated] if isinstance(translated, str) else translated

    def special_failure(self, status: int, message: str) -> type[ServiceError] | None:
        return TooLargeError if status == 400 and "limit" in message else None


SERVICES: dict[str, type[Service]] = {"lindat": Lindat, "google": Google, "deepl": DeepL, "libre": Libre}
