import json
import zipfile

import pytest

from tridic.errors import InputError
from tridic.tables import Origin, read_table

ROWS = [("a parcel, please", "post"), ('the "card"', "money; post")]


def pairs(path):
    return read_table(path, expect=["label"]).select("text", "label").rows()


def test_fasttext(tmp_path):
    (tmp_path / "a.train").write_text('__label__post a parcel, please\n\n__label__money the "card" __label__post')
    assert pairs(tmp_path / "a.train") == ROWS


def test_a_folder_for_each_class(tmp_path):
    for name, text in {
        "pošta/1.txt": "balík\n",
        "pošta/10": "dopis",
        "peníze/a.txt": "účet",
        "README.txt": "x",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert pairs(tmp_path) == [("účet", "peníze"), ("balík", "pošta"), ("dopis", "pošta")]


def test_label_studio(tmp_path):
    def annotation(*choices, **marks):
        return {"result": [{"from_name": "label", "type": "choices", "value": {"choices": choices}}], **marks}

    annotations = [
        [annotation("money"), annotation("post"), annotation("money", was_cancelled=True)],
        [annotation("money", "post", ground_truth=True), annotation("post")],
        [],
    ]
    texts = [*(text for text, _ in ROWS), "not yet"]
    tasks = [
        {"id": 1, "data": {"text": text}, "annotations": own} for text, own in zip(texts, annotations, strict=True)
    ]
    (tmp_path / "a.json").write_text(json.dumps(tasks))
    assert pairs(tmp_path / "a.json") == [*ROWS, ("not yet", None)]

    labels = ["post", {"choices": ["money", "post"]}]
    flat = [
        {"text": text, "label": label, "annotator": "a@b.invalid", "annotation_id": 1, "lead_time": 2.5}
        for text, label in zip(texts, labels, strict=False)
    ]
    (tmp_path / "min.json").write_text(json.dumps(flat))
    assert pairs(tmp_path / "min.json") == ROWS


@pytest.mark.parametrize("name", ["all.jsonl", "all.csv"])
def test_doccano(tmp_path, name):
    records = [{"id": 1, "text": text, "label": label.split("; "), "Comments": []} for text, label in ROWS]
    as_csv = 'id,text,label,Comments\n1,"a parcel, please",post,\n2,"the ""card""",money#post,\n'
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr(name, as_csv if name.endswith(".csv") else "\n".join(map(json.dumps, records)))
    assert pairs(tmp_path / "export.zip") == ROWS


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('Hello, world\r\n\r\n"Quoted" one; two\r\n', ["Hello, world", None, '"Quoted" one; two']),
        ("Yes, please\nNo, thanks", ["Yes, please", "No, thanks"]),
        ("only one", ["only one"]),
        ("Text\nunder a header\n", ["under a header"]),
    ],
)
def test_one_text_a_line(tmp_path, content, texts):
    (tmp_path / "a.txt").write_bytes(content.encode())
    assert read_table(tmp_path / "a.txt", expect=["text"], origin=Origin()).to_series().to_list() == texts


def test_a_table_with_other_names_is_not_taken_for_lines(tmp_path):
    (tmp_path / "a.txt").write_text("id\tmessage\n1\thello\n")
    assert read_table(tmp_path / "a.txt", expect=["text"], origin=Origin()).columns == ["id", "message"]


@pytest.mark.parametrize("start", [b"\xff\xd8\xff\xe0\0\x10JFIF", b"\x89PNG\r\n\x1a\n", b"\0\0\0\x18ftypheic"])
def test_a_photo_is_called_a_photo(tmp_path, start):
    (tmp_path / "a.csv").write_bytes(start + bytes(range(256)))
    with pytest.raises(InputError, match="is a photo"):
        read_table(tmp_path / "a.csv")
