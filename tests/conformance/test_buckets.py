"""Models in buckets: S3 on a SeaweedFS server, and GCS on an emulator. Every run has an endpoint and credentials."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request

import numpy as np
import pytest
import tensorflow as tf
from gcs_emulator import Emulator
from plugin_tools import call

KEY_ID, SECRET, TOKEN = "test-key-id", "test-secret-access-key", "test-bearer-token"
WEIGHTS = "variables/variables.data-00000-of-00001"
X = np.ones([1, 2048], np.float32)


@pytest.fixture(scope="module", autouse=True)
def no_real_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith(("AWS_", "GOOGLE_", "STORAGE_EMULATOR")) or name.upper().endswith("_PROXY"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """`1` and `2` have other graphs and other weights, which take three parts to upload."""
    folder = tmp_path_factory.mktemp("models")
    for factor in (1, 2):
        root = tf.Module()
        root.w = tf.Variable(np.float32(factor + np.arange(2100) * np.arange(2048)[:, None] % 7))
        serve = tf.function(lambda x, root=root, factor=factor: {"y": x @ root.w + factor})
        tf.saved_model.save(root, folder / str(factor), serve.get_concrete_function(tf.TensorSpec(X.shape, name="x")))
    return folder


def result_of(folder):
    return tf.saved_model.load(folder).signatures["serving_default"](x=X)["y"].numpy()[0, 0]


def files_of(folder, prefix=""):
    return {f"{prefix}{path.relative_to(folder)}": path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Seaweed:
    def __init__(self, folder):
        self.folder = folder
        sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(8)]
        names = [f"{role}.port{kind}" for role in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        self.ports = {name: each.getsockname()[1] for name, each in zip(names, sockets, strict=True)}
        for each in sockets:
            each.close()
        identity = {"name": "test", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.env = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}

    def start(self):
        flags = ["-ip=127.0.0.1", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
        flags += ["-dir=.", "-volume.max=50", "-master.volumeSizeLimitMB=256", "-master.peers=none"]
        flags += [f"-{name}={port}" for name, port in self.ports.items()]
        self.process = subprocess.Popen(["weed", "server", *flags], cwd=self.folder, stderr=subprocess.DEVNULL)
        deadline = time.monotonic() + 90
        while True:
            try:
                self.filer("ready", data=b"." * 100_000)
                socket.create_connection(("127.0.0.1", self.ports["s3.port"])).close()
                return
            except OSError:
                assert self.process.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def filer(self, key, data=None):
        """Reads or writes an object past the S3 gateway. `None` if there is none."""
        url = f"http://127.0.0.1:{self.ports['filer.port']}/buckets/models/{key}"
        try:
            return urllib.request.urlopen(urllib.request.Request(url, data, method="PUT" if data else "GET")).read()
        except urllib.error.HTTPError as error:
            if error.code == 404:
                return None
            raise


@pytest.fixture(scope="module")
def s3(tmp_path_factory, models):
    if not shutil.which("weed"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("SeaweedFS's weed is not on the PATH")
    server = Seaweed(tmp_path_factory.mktemp("seaweed"))
    try:
        server.start()
        for key, data in files_of(models, "in/").items():
            server.filer(key, data)
        yield server
    finally:
        server.kill()


@pytest.fixture
def gcs(models, tmp_path):
    with Emulator() as server:
        server.objects = {**files_of(models, "in/"), "in/1/": b"", "in/1/variables/": b"", "in/1/assets/": b""}
        endpoint = f"http://127.0.0.1:{server.server_port}"
        server.env = {"GOOGLE_BASE_URL": endpoint, "GOOGLE_BEARER_TOKEN": TOKEN, "HOME": str(tmp_path)}
        yield server
        server.shutdown()


def test_from_s3_to_s3(bin_dir, s3, tmp_path):
    def grapline(*arguments, **options):
        return call(bin_dir / "grapline", *arguments, env=s3.env, cwd=tmp_path, **options)

    grapline("optimize", "s3://models/in/1", "-o", "s3://models/out/1/", "--freeze", "--verify", "--report=r.json")
    assert [path.name for path in tmp_path.iterdir()] == ["r.json"]
    assert json.loads((tmp_path / "r.json").read_text())["checkpoint"][0]["path"] == f"s3://models/in/1/{WEIGHTS}"
    for name in ("saved_model.pb", "variables/variables.index", WEIGHTS):
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "copy" / name).write_bytes(s3.filer(f"out/1/{name}"))
    assert result_of(tmp_path / "copy") == 2049

    grapline("diff", "copy", "s3://models/out/1/saved_model.pb")
    grapline("check", "s3://models/out/1", "--baseline", "s3://models/in/1", "--compatible")
    grapline("verify", "s3://models/in/2", "s3://models/out/1", code=1)
    weights = ["--checkpoint", "s3://models/in/2/variables/variables"]
    grapline("optimize", "s3://models/in/1", "-o", "s3://models/a b+é.pb", "--freeze", *weights)
    np.save(tmp_path / "x.npy", X)
    assert "4097" in grapline("run", "s3://models/a b+é.pb", "--inputs", "x.npy")
    assert 'it holds the folders "1", "2"' in grapline("inspect", "s3://models/in", code=2)
    assert "besides a SavedModel" in grapline("convert", "copy", "-o", "s3://models/in", code=2)
    assert "it holds the input" in grapline("optimize", "s3://models/in/1", "-o", "s3://models/in/1/", code=2)


def test_s3s_credentials_reach_no_message(bin_dir, s3, tmp_path):
    wrong = {**s3.env, "AWS_SECRET_ACCESS_KEY": "wrong-secret"}
    for model, env in [("s3://models/in/1", wrong), (f"s3://{KEY_ID}:wrong-secret@models/in/1", s3.env)]:
        printed = call(
            bin_dir / "grapline", "optimize", model, "--dry-run", "--report=r.json", env=env, cwd=tmp_path, code=2
        )
        everything = printed + (tmp_path / "r.json").read_text()
        assert "credentials" in printed and KEY_ID not in everything and "wrong-secret" not in everything


@pytest.mark.parametrize("victim", ["run", "server"])
def test_a_kill_leaves_no_graph_beside_other_weights(bin_dir, s3, models, tmp_path, victim):
    names = ["saved_model.pb", "variables/variables.index", WEIGHTS]
    whole = [[(models / version / name).read_bytes() for name in names] for version in "12"]
    env = {**s3.env, "AWS_MAX_ATTEMPTS": "2", "TMPDIR": str(tmp_path)}
    copy = [bin_dir / "grapline", "convert", "-o", f"s3://models/{victim}"]
    for delay in [0.0, 0.02, 0.05, 0.1, 0.2] if victim == "run" else [0.02]:
        call(*copy, models / "1", env=env)
        with subprocess.Popen([*copy, models / "2"], env={**os.environ, **env}, stderr=subprocess.DEVNULL) as run:
            while run.poll() is None and s3.filer(f"{victim}/saved_model.pb") == whole[0][0]:
                pass
            time.sleep(delay)
            (run if victim == "run" else s3).kill()
        if victim == "server":
            s3.start()
        found = [s3.filer(f"{victim}/saved_model.pb")]
        assert found == [None] or found + [s3.filer(f"{victim}/{name}") for name in names[1:]] in whole


def test_from_gcs_to_gcs_no_moment_has_half_a_model(bin_dir, gcs, tmp_path):
    finished = []
    for version, flags in [("1", []), ("2", ["--freeze"]), ("1", ["--freeze", "--embed-weights"])]:
        call(bin_dir / "grapline", "optimize", f"gs://b/in/{version}", "-o", "gs://b/out", *flags, env=gcs.env)
        finished.append({key: data for key, data in gcs.objects.items() if key.startswith("out/")})
        for key, data in finished[-1].items():
            (tmp_path / str(len(finished)) / key).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / str(len(finished)) / key).write_bytes(data)
    assert [result_of(tmp_path / number / "out") for number in "123"] == [2049, 4098, 2049]
    assert list(finished[2]) == ["out/saved_model.pb"] and len(gcs.states) > 15
    for state in gcs.states:
        model = {key: data for key, data in state.items() if key.startswith("out/")}
        assert "out/saved_model.pb" not in model or model in finished


def test_failed_requests_are_retried_and_then_reported(bin_dir, gcs):
    convert, failed = [bin_dir / "grapline", "convert", "gs://b/in/1", "-o", "gs://b/out"], set()
    gcs.fault = lambda *request: None if request in failed else failed.add(request) or 503
    call(*convert, env=gcs.env)
    assert gcs.objects[f"out/{WEIGHTS}"] == gcs.objects[f"in/1/{WEIGHTS}"]

    gcs.fault = lambda method, key: 403 if (method, key) == ("PUT", f"out/{WEIGHTS}") else None
    printed = call(*convert, env=gcs.env, code=2)
    assert "403" in printed and TOKEN not in printed and "out/saved_model.pb" not in gcs.objects and not gcs.parts


def test_a_model_that_is_replaced_while_it_is_read_is_refused(bin_dir, gcs):
    reads = itertools.count()

    def replace(method, key):
        if key == f"in/1/{WEIGHTS}" and next(reads) == 1:
            gcs.objects[key] = gcs.objects[f"in/2/{WEIGHTS}"]

    gcs.fault = replace
    assert "changed during the run" in call(bin_dir / "grapline", "inspect", "gs://b/in/1", env=gcs.env, code=2)


def test_a_build_skips_what_is_unchanged_without_downloading_it(bin_dir, gcs, tmp_path):
    entry = "{path: 'gs://b/i*', versions: latest, out: 'gs://b/out/{name}/{version}'}"
    (tmp_path / "grapline.yaml").write_text(f"version: 1\nmodels: [{entry}]")
    build, env = (
        [bin_dir / "grapline", "build", tmp_path],
        {"STORAGE_EMULATOR_HOST": gcs.env["GOOGLE_BASE_URL"], **gcs.env},
    )
    assert "1 built" in call(*build, env=env) and "out/in/2/saved_model.pb" in gcs.objects
    gcs.fault = lambda method, key: 403 if method != "HEAD" and key else None
    assert "1 unchanged" in call(*build, "--locked", env=env)
    gcs.fault = lambda method, key: None
    del gcs.objects[f"out/in/2/{WEIGHTS}"]
    assert "1 built" in call(*build, "--locked", env=env)
