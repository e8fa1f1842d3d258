"""A site's TOML file: where to crawl, and where its pages keep each field."""

import re
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from cssselect import HTMLTranslator, SelectorError
from lxml import etree
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from tridic.errors import InputError
from tridic.files import PathLike
from tridic.messages import Message

# A crawl leaves a copy of the site's file beside the pages, so that importing them needs no option.
SITE_COPY = ".site.toml"

_XPATH_START = re.compile(r"/|\.\.?/|\(|[a-z-]+\(")
_CSS_ENDING = re.compile(r"::(?:text|attr\(([\w:-]+)\))$")


def _checked_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise InputError("site-bad-address", "'{url}' is no web address; write it in full, with https://", url=url)
    return url


_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Addresses = Annotated[list[Annotated[str, AfterValidator(_checked_address)]], _ONE_OR_MANY]
_Patterns = Annotated[list[re.Pattern[str]], _ONE_OR_MANY]
_FieldName = Literal["isbn", "title", "authors", "publisher", "description", "id", "price", "category"]


class Rule(BaseModel):
    """Where a page keeps one field. `pattern` then cuts the value out of the text: its first group, or all of it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    xpath: str | None = None
    css: str | None = None
    pattern: re.Pattern[str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"xpath" if _XPATH_START.match(value) else "css": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> "Rule":
        if (self.xpath is None) == (self.css is None):
            raise InputError("site-rule-kind", "give either xpath or css")
        try:
            self.select(etree.Element("html"))
        except (etree.XPathError, SelectorError) as error:
            kind = "XPath" if self.xpath else "CSS"
            raise InputError(
                "site-bad-selector",
                "'{selector}' is not valid {kind} ({cause})",
                selector=self.xpath or self.css,
                kind=kind,
                cause=str(error),
            ) from error
        return self

    def select(self, page: Any) -> list[Any]:
        """The elements or strings that match."""
        found = page.xpath(self.xpath or _css_to_xpath(self.css or ""))
        return found if isinstance(found, list) else [f"{found:.15g}" if isinstance(found, float) else str(found)]


class Site(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str | None = None
    start: _Addresses = []
    sitemaps: _Addresses = []
    books: _Patterns = []
    follow: _Patterns = []
    skip: _Patterns = []
    delay: float = Field(default=1.0, ge=0, le=3600)
    max_pages: int = Field(default=500_000, ge=1)
    contact: str | None = Field(default=None, pattern=r"^[ -~]+$")
    fields: dict[_FieldName, Rule] = {}


def load_site(path: PathLike) -> Site:
    try:
        return Site.model_validate(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError as error:
        raise InputError(
            "site-not-utf8", "{path} is not in UTF-8, as TOML must be; save it as UTF-8", path=path
        ) from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            "site-not-toml",
            "{path} is not valid TOML: {cause}; put patterns and XPath in single quotes",
            path=path,
            cause=str(error),
        ) from error
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(part for part in problem["loc"] if isinstance(part, str) and part != "[key]")
        own_error = problem.get("ctx", {}).get("error")
        cause = own_error.message if isinstance(own_error, InputError) else problem["msg"]
        if problem["type"] == "extra_forbidden":
            keys = list((Rule if "." in key else Site).model_fields)
            cause = Message("site-unknown-key", "unknown key; the keys are {keys:all}", keys=keys)
        raise InputError("site-bad-value", "{path}: {key}: {cause}", path=path, key=key, cause=cause) from error


@lru_cache(maxsize=256)
def _css_to_xpath(css: str) -> str:
    ending = _CSS_ENDING.search(css)
    if ending is None:
        return HTMLTranslator().css_to_xpath(css)
    elements = HTMLTranslator().css_to_xpath(css[: ending.start()])
    return f"({elements})/@{ending[1]}" if ending[1] else f"({elements})/text()"
