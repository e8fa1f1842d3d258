import zipfile

import pytest
import safetensors.numpy

import tridic
from tridic.errors import InputError


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.tridic"
    rows = [{"text": f"{word} {number}", "label": word} for number in range(15) for word in ("pes", "kocka")]
    tridic.train(rows, label="label").save(path)
    return path


def test_no_flipped_bit_in_the_directory_escapes_as_another_error(saved, tmp_path):
    content, refused = saved.read_bytes(), 0
    for place in range(content.index(b"PK\x01\x02"), len(content)):
        (tmp_path / "bad").write_bytes(content[:place] + bytes([content[place] ^ 0x80]) + content[place + 1 :])
        try:
            tridic.load(tmp_path / "bad")
        except InputError:
            refused += 1
    assert refused > 50


def test_an_array_of_the_wrong_shape_is_refused(saved, tmp_path):
    with zipfile.ZipFile(saved) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    arrays = safetensors.numpy.load(parts["model/arrays.safetensors"])
    for name, array in arrays.items():
        with zipfile.ZipFile(tmp_path / "bad", "w") as archive:
            changed = {"model/arrays.safetensors": safetensors.numpy.save(arrays | {name: array[None]})}
            for part, content in (parts | changed).items():
                archive.writestr(part, content)
        with pytest.raises(InputError, match="damaged"):
            tridic.load(tmp_path / "bad")
