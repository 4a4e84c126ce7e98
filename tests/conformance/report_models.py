"""The models that the tests of reports share."""

import json
import subprocess
from pathlib import Path

from executables import BIN_DIR

ROOT = Path(__file__).resolve().parents[2]
CLASSIFIER, MODULE = ROOT / "examples/classifier.pb", ROOT / "cli/tests/data/module"

# Each name, and how a report is to show it.
ODD_NAMES = {
    name: name
    for name in [
        "<script>document.title='taken'</script>",
        "</script><img src=x onerror=alert(1)>",
        "<!--<script>",
        "</details></code># h",
        "a|b",
        "a\\|b\\",
        "`a``b",
        "@user #1 :smile: $x$",
        "me@example.com www.example.com http://example.com",
        "[a](b) **c** ~~d~~ &amp;",
        "\" onfocus='x",
        " é😀 ",
    ]
} | {"a\nb\x1b[31m\0\u202e": "a\\nb\\u{1b}[31m\\u{0}\\u{202e}"}


def node(name: str, op: str, *inputs: str) -> str:
    """A node of floats, in text."""

    def quoted(text: str) -> str:
        return json.dumps(text) if text.isalnum() else '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'

    attr = "dtype" if op == "Placeholder" else "T"
    fields = [f"name: {quoted(name)} op: {quoted(op)}", *(f"input: {quoted(source)}" for source in inputs)]
    return f'node {{ {" ".join(fields)} attr {{ key: "{attr}" value {{ type: DT_FLOAT }} }} }}\n'


def odd_model(folder: Path) -> Path:
    """Each odd name is that of a node, and of its op. Fetching `y` removes them."""
    path = folder / "<b>`in|@put.pbtxt"
    odd = [node(name, name, "x") for name in ODD_NAMES]
    path.write_text("".join([node("x", "Placeholder"), *odd, node("y", "Neg", "x")]))
    return path


def report(path: Path, model: Path, *flags: object, code: int = 0) -> Path:
    command = [BIN_DIR / "grapline", "optimize", model, "--report", path, *flags]
    run = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert run.returncode == code, run.stderr
    return path
