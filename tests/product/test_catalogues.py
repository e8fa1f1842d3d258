"""The messages in the source, and their translations."""

import re
import runpy
import string
from collections import defaultdict
from pathlib import Path

import polib
import pytest

from tridic.locale import FOLDER

MESSAGES = list(runpy.run_path(str(Path(__file__).parents[2] / "scripts/update_messages.py"))["find_messages"]())
CATALOGUES = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.po")), ids=lambda path: path.name)


def fields(template):
    """Each field's name, its conversion and its format."""
    return [(name, conversion, spec) for _, name, spec, conversion in string.Formatter().parse(template) if name]


def comparable(template):
    """A translation may give a count its noun, or the reverse. It must not change how anything else is formatted."""
    return {(name, how, "" if "|" in spec or spec == "," else spec) for name, how, spec in fields(template)}


def test_a_code_has_one_template():
    templates = defaultdict(set)
    for message in MESSAGES:
        templates[message.code].add(message.template)
    assert len(templates) > 300
    assert {code: texts for code, texts in templates.items() if len(texts) > 1} == {}
    assert [code for code in templates if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", code)] == []


def test_each_field_is_given_a_value():
    def lacking(message):
        return {re.split(r"[.\[]", name)[0] for name, _, _ in fields(message.template)} - message.values

    assert [message.code for message in MESSAGES if None not in message.values and lacking(message)] == []


@CATALOGUES
def test_a_translation_has_the_fields_of_its_template(path):
    catalogue = polib.pofile(str(path))
    forms = int(re.search(r"nplurals=(\d)", catalogue.metadata["Plural-Forms"])[1])
    for entry in catalogue.translated_entries():
        assert comparable(entry.msgstr) == comparable(entry.msgid), entry.msgctxt
        assert {spec.count("|") for _, _, spec in fields(entry.msgstr)} <= {0, forms - 1}, entry.msgctxt


@CATALOGUES
def test_every_message_is_translated(path):
    translated = {(entry.msgctxt, entry.msgid) for entry in polib.pofile(str(path)).translated_entries()}
    lacking = sorted({message.code for message in MESSAGES if (message.code, message.template) not in translated})
    assert lacking == [], f"run `make messages`, and translate these in {path.name}"
