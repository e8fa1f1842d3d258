import inspect
import runpy
from pathlib import Path

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts/api_reference.py"))


def test_the_reference_is_current():
    assert SCRIPT["PAGE"].read_text(encoding="utf-8") == SCRIPT["reference"](), "run `make api`"


def test_each_public_docstring_explains_just_its_parameters():
    members = dict(entry for module in SCRIPT["PUBLIC"] for entry in SCRIPT["public_names"](module))
    assert {"tridic.train", "Classifier.predict"} <= set(members)
    assert [name for name, member in members.items() if not inspect.getdoc(member)] == []
    differences = {
        name: {parameter.name for parameter in SCRIPT["parameters"](member)} ^ set(SCRIPT["explanations"](member))
        for name, member in members.items()
    }
    assert {name: names for name, names in differences.items() if names} == {}
