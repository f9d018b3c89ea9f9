"""The names of models, and the hub as a server on loopback."""

import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cellbench.core.errors import BadInput
from cellbench.suites.inference.files import find_model
from cellbench.suites.inference.infer import name_of
from cellbench.suites.inference.settings import Recipe, Source, read_milliseconds, read_source
from support.jobs import write

FIND = """
import sys
from cellbench.core.errors import exit_on_error
from cellbench.suites.inference.files import find_model
from cellbench.suites.inference.settings import Recipe, read_source
with exit_on_error():
    find_model(read_source("hf:a/b"), Recipe(model="hf:a/b"), "my.yaml", refreshes=True)
"""


@pytest.mark.parametrize(
    ("text", "source", "name"),
    [
        ("hf:timm/net.a1", Source("folder", "", "", "timm/net.a1"), "net_a1"),
        ("HF:a/b/onnx/m.onnx@v2", Source("onnx", "onnx/m.onnx", "", "a/b", "v2"), "b"),
        ("/my models/Net.ONNX", Source("onnx", "/my models/Net.ONNX"), "Net"),
        ("/a b/model.py:build", Source("function", "/a b/model.py", "build"), "model"),
        ("/saved:1/", Source("folder", "/saved:1"), "saved_1"),
    ],
)
def test_a_model_is_told_by_its_spelling(text, source, name):
    assert (read_source(text), name_of(text)) == (source, name)


def test_a_latency_needs_its_unit():
    assert [*map(read_milliseconds, ("20ms", " 0.5 S", "250µs"))] == [20, 500, 0.25]
    for text in (20, "0ms", "fast"):
        with pytest.raises(ValueError, match="such as 20ms"):
            read_milliseconds(text)


@pytest.mark.parametrize(
    ("files", "message", "consent"),
    [
        ({"pytorch_model.bin": ""}, "give allow_pickle", "allow_pickle"),
        (
            {"model.safetensors": "", "config.json": json.dumps({"auto_map": {}})},
            "needs its own code",
            "trust_remote_code",
        ),
        ({"onnx/model.onnx": ""}, "To run its ONNX file, name net/onnx/model.onnx", None),
        ({"config.json": "{"}, "no readable config.json", None),
    ],
)
def test_no_code_or_pickle_is_run_unless_asked_for(files, message, consent):
    for name, text in {"config.json": "{}", **files}.items():
        write(f"net/{name}", text)
    with pytest.raises(BadInput, match=message):
        find_model(read_source("net"), Recipe(model="net"), "my.yaml")
    if consent:
        assert find_model(read_source("net"), Recipe(model="net", **{consent: True}), "").is_dir()


class NoSuchModel(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()


@pytest.mark.heavy
def test_an_unknown_name_and_no_network_each_get_one_error(monkeypatch, tmp_path):
    def find(port):
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{port}")
        done = subprocess.run([sys.executable, "-c", FIND], capture_output=True, text=True)
        assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
        return done.stderr

    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    with HTTPServer(("127.0.0.1", 0), NoSuchModel) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        assert "my.yaml: hf:a/b: the hub has no such model" in find(hub.server_port)
        hub.shutdown()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "not on this machine, and cannot be fetched" in find(deaf.getsockname()[1])
