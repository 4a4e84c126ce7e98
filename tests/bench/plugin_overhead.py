"""Measures what a plugin that changes nothing adds to `grapline optimize`, beside the time of a file copy."""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# How the plugin returns the graph, and the compiler's flags for that.
PLUGINS = {"its input buffer": ["-DLEND"], "a copy that it makes": []}


def clocks() -> dict[str, float]:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {"elapsed": time.perf_counter(), "processor": usage.ru_utime + usage.ru_stime}


def milliseconds(command: list[str | Path], output: Path) -> dict[str, float]:
    output.unlink(missing_ok=True)
    start = clocks()
    subprocess.run([*command, output], check=True, capture_output=True)
    return {clock: (now - start[clock]) * 1e3 for clock, now in clocks().items()}


def measure(grapline: Path, model: Path, folder: Path, repeat: int) -> None:
    optimize: list[str | Path] = [grapline, "optimize", model, "--quiet"]
    commands: dict[str, list[str | Path]] = {"copy": ["cp", "--reflink=never", model], "plain": [*optimize, "-o"]}
    for number, (name, flags) in enumerate(PLUGINS.items()):
        library, source = folder / f"libidle{number}.so", ROOT / "tests/plugins/c/idle.c"
        compiler: list[str | Path] = ["cc", "-O2", "-shared", "-fPIC", "-I", ROOT / "plugin-abi/include"]
        subprocess.run([*compiler, *flags, source, "-o", library], check=True)
        commands[name] = [*optimize, "--plugin", library, "-o"]
    # Taking turns spreads any drift over all commands, and the best time is the one that was least disturbed.
    turns = [{name: milliseconds(each, folder / "out.pb") for name, each in commands.items()} for _ in range(repeat)]
    for clock in clocks():
        best = {name: min(turn[name][clock] for turn in turns) for name in commands}
        print(f"{model.name}, {clock} time: a file copy takes {best['copy']:.1f} ms, optimize {best['plain']:.1f} ms")
        for name in PLUGINS:
            added = best[name] - best["plain"]
            print(f"  a plugin that returns {name} adds {added:.1f} ms, or {added / best['copy']:.1f} file copies")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="*", help="GraphDefs to measure after a small one of our own")
    parser.add_argument("--bin", type=Path, default=ROOT / "target/release/grapline")
    parser.add_argument("--repeat", type=int, default=15)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for graph in [ROOT / "optimizer/src/plugin/samples/convolution.pbtxt", *arguments.models]:
            measure(arguments.bin, graph, Path(scratch), arguments.repeat)
