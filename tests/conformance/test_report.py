"""A report's JSON fits its schema, and its Markdown keeps users' text as text."""

import gzip
import hashlib
import json
import subprocess
from html.parser import HTMLParser

import jsonschema
import pytest
from executables import BIN_DIR
from markdown_it import MarkdownIt
from report_models import CLASSIFIER, MODULE, ODD_NAMES, ROOT, odd_model, report


def closed(schema):
    """The published schema lets fields be added. What is written today must all be in it."""
    return schema | {"additionalProperties": False} if "required" in schema else schema


SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text(), object_hook=closed)


def valid(path):
    document = json.loads(path.read_text())
    jsonschema.validate(document, SCHEMA)
    return document


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def model_hash(path):
    """A folder's is what the manual's command prints."""
    listing = "find . -type f -printf '%P\\n' | LC_ALL=C sort | xargs -d '\\n' sha256sum | sha256sum"
    return subprocess.check_output(listing, shell=True, cwd=path, text=True)[:64] if path.is_dir() else sha256(path)


@pytest.mark.parametrize("name", ["out.pb", "out.pbtxt", "out"])
def test_hashes_are_those_of_the_files(name, tmp_path):
    dry = valid(report(tmp_path / "r.json", MODULE, "-o", tmp_path / name, "--freeze", "--dry-run"))
    real = valid(report(tmp_path / "r.json", MODULE, "-o", tmp_path / name, "--freeze"))
    assert (dry["output_written"], real["output_written"]) == (False, True)
    assert dry["output"]["sha256"] == real["output"]["sha256"] == model_hash(tmp_path / name)
    assert real["input"]["sha256"] == model_hash(MODULE)
    assert [it["sha256"] for it in real["checkpoint"]] == [sha256(it) for it in sorted(MODULE.glob("variables/*"))]
    assert "serving_default" in real["signatures"]


def test_pipes_are_hashed_as_they_pass(tmp_path):
    zipped = gzip.compress(CLASSIFIER.read_bytes())
    command = [BIN_DIR / "grapline", "optimize", "-", "-o", "-", "--report", tmp_path / "r.json"]
    output = subprocess.run(command, input=zipped, capture_output=True, check=True).stdout
    document = valid(tmp_path / "r.json")
    assert [document[end]["sha256"] for end in ("input", "output")] == [
        hashlib.sha256(data).hexdigest() for data in (zipped, output)
    ]


def test_the_counts_add_up(tmp_path):
    document = valid(report(tmp_path / "r.json", CLASSIFIER, "--dry-run"))
    before, after, changes = document["before"], document["after"], document["changes"]["nodes"]
    assert before["nodes"] + changes["added"] - changes["removed"] == after["nodes"] == sum(after["ops"].values())
    assert after["nodes"] < before["nodes"]
    for step in document["passes"]:
        assert sum(rule["changes"] for rule in step["rules"]) == step["changes"]
        assert sum(rule["seconds"] for rule in step["rules"]) <= step["seconds"]


@pytest.mark.parametrize(
    ("flags", "code", "reached"),
    [
        (["--set", "no_field=1"], 2, []),
        (["--fetch", "absent"], 2, ["config", "before"]),
        (["--deny-warnings", "--stop-after", "1"], 1, ["config", "before", "after"]),
        (["--target", "tf2"], 1, ["config", "before", "after", "target"]),
    ],
)
def test_a_run_that_ends_badly_has_what_it_reached(flags, code, reached, tmp_path):
    document = valid(report(tmp_path / "r.json", odd_model(tmp_path), "--dry-run", *flags, code=code))
    assert [key for key in ("config", "before", "after", "target") if document[key]] == reached
    assert document["exit_code"] == code
    if document["target"]:
        assert {refusal["node"] for refusal in document["target"]["refusals"]} == set(ODD_NAMES)


def test_a_plugin_that_fails_is_named_after_the_passes_before_it(tmp_path, monkeypatch):
    library, sources = tmp_path / "libscripted.so", ROOT / "tests/plugins/c"
    include = f"-I{ROOT}/plugin-abi/include"
    subprocess.run(["cc", "-shared", "-fPIC", include, sources / "scripted.c", "-o", library], check=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ACT", "abort")
    document = valid(report(tmp_path / "r.json", CLASSIFIER, "--dry-run", "--plugin", library, code=3))
    *passes, last = document["passes"]
    assert (last["name"], last["is_plugin"], last["runs"]) == ("scripted", True, 1) and "SIGABRT" in last["failure"]
    assert any(step["changes"] for step in passes) and not any(step["is_plugin"] for step in passes)
    assert document["plugins"][0]["library"]["sha256"] == sha256(library)


@pytest.mark.parametrize(
    ("flags", "code", "outcome"),
    [([], 0, "passed"), (["--rtol", "0", "--atol", "0"], 1, "mismatch"), (["--fetch", "a|b"], 4, "inconclusive")],
)
def test_verification_is_in_each_format(flags, code, outcome, tmp_path):
    model, others = odd_model(tmp_path) if code == 4 else CLASSIFIER, [tmp_path / "r.md", tmp_path / "r.html"]
    flags = ["--dry-run", "--verify", "--report", others[0], "--report", others[1], *flags]
    verification = valid(report(tmp_path / "r.json", model, *flags, code=code))["verification"]
    assert verification["outcome"] == outcome and bool(verification["culprit"]) == (code == 1)
    for text in (Rendered(path.read_text()).text for path in others):
        assert f"Verification: {outcome}" in text
        assert code != 1 or f"caused by: {verification['culprit']}" in text
        assert code != 4 or "ops to blame: a|b" in text


def test_weights_stored_smaller_are_in_each_format(tmp_path):
    others = [tmp_path / "r.md", tmp_path / "r.html"]
    flags = ["--dry-run", "--store-weights", "int8", "--report", others[0], "--report", others[1]]
    note = valid(report(tmp_path / "r.json", CLASSIFIER, *flags))["notes"][0]
    assert "int8" in note and all(note in Rendered(path.read_text()).text for path in others)


class Rendered(HTMLParser):
    """The tags of a page, all its text, that of each `code`, and all the rest."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.codes, self.text, self.prose, self.is_code = set(), [], "", "", False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "code":
            self.is_code = True
            self.codes.append("")

    def handle_endtag(self, tag):
        self.is_code &= tag != "code"

    def handle_data(self, data):
        self.text += data
        if self.is_code:
            self.codes[-1] += data
        else:
            self.prose += data


def test_names_stay_text_in_markdown(tmp_path):
    text = report(tmp_path / "r.md", odd_model(tmp_path), "--dry-run", "--fetch", "y").read_text()
    page = Rendered(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))
    assert page.tags <= set("h3 h4 p strong ul li table thead tbody tr th td code wbr details summary".split())
    for shown in ODD_NAMES.values():
        # As a node's name, as its kind, and among the ops.
        assert page.codes.count(shown) == 3, shown
    assert not set(page.prose) & set("@<|`#$[*")
    assert text.replace("\n", "").isprintable()
