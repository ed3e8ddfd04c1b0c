"""A service needs nothing outside the requirements that its hardened folder lists."""

import csv
import subprocess
import sys
from importlib.metadata import packages_distributions
from importlib.resources import files

import pytest
from packaging.utils import canonicalize_name

import gadfly
from gadfly.text.defences.requirements import write_requirements

SERVICE = """
import sys

folder, *absent = sys.argv[1:]
sys.modules.update(dict.fromkeys(absent))  # Importing any of these now fails.
import gadfly

model = gadfly.load_hardened(folder)
model.prepare()
loaded = set(sys.modules)
texts = ["a dreadfu1 h o t e l, see www.example.org", "ѕtuріd ₴₮Ʉ₱łĐ", "das ist schön", "很好 ดี"]
assert len(model.check(texts)) == len(texts)
late = {name.partition(".")[0] for name in set(sys.modules) - loaded} - sys.stdlib_module_names
assert not late, late
"""


def listed_in(folder):
    lines = (folder / "requirements.txt").read_text().splitlines()
    return {line.partition("==")[0] for line in lines if not line.startswith("#")}


@pytest.mark.parametrize("settings", [{"defence": "guard"}, {"harmful": "complaint"}], ids=str)
def test_serving_imports_only_what_is_listed_and_all_of_it_beforehand(tmp_path, settings):
    small = {"attack": "random", "budget": 2, "max_texts": 2, "family_texts": 0, "workers": 1}
    with (files("gadfly.text") / "resources" / "messages.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[:200]
    gadfly.harden_text(rows, tmp_path, gadfly.HardenSettings(**small, **settings))
    listed = listed_in(tmp_path) | {"gadfly"}
    assert listed.isdisjoint({"jax", "scipy", "scikit-learn", "pyarrow"})
    absent = [
        module
        for module, packages in packages_distributions().items()
        if listed.isdisjoint(map(canonicalize_name, packages))
        and module not in sys.stdlib_module_names
    ]
    subprocess.run([sys.executable, "-c", SERVICE, tmp_path, *absent], check=True)


def test_a_pipeline_adds_the_packages_that_load_it(tmp_path):
    write_requirements(tmp_path, tmp_path / "pipeline.skops")
    assert {"skops", "scikit-learn", "scipy", "joblib"} <= listed_in(tmp_path)
