"""Google Cloud on loopback: a storage emulator, and a stand-in for the Compute Engine API."""

import http.client
import json
import re
import socket
import threading
import urllib.parse
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gcp_storage_emulator.server import create_server


@contextmanager
def serve_json(answer):
    """`answer(method, path, headers, body)` gives a status, and bytes or a JSON value."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            status, content = answer(self.command, self.path, self.headers, body)
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def error(status, reason, message):
    return status, {"error": {"code": status, "message": message, "errors": [{"reason": reason}]}}


class Storage:
    """The emulator's bucket `bench`, behind a door that can be shut.

    The emulator ignores ifGenerationMatch=0, so the door enforces it as the service does.
    """

    def __init__(self, port):
        self._port = port
        self.intercept = lambda method, path, body: None

    def answer(self, method, path, headers, body):
        if refusal := self.intercept(method, path, body):
            return refusal
        if "ifGenerationMatch=0" in path:
            name = re.search(rb'"name": ?"([^"]+)"', body)[1].decode()
            if name in self.names():
                return error(412, "conditionNotMet", "Precondition Failed")
        return self._call(method, path, body, dict(headers))

    def names(self):
        listing = json.loads(self._call("GET", "/storage/v1/b/bench/o")[1])
        return sorted(item["name"] for item in listing.get("items", []))

    def read(self, name):
        return self._call("GET", f"/bench/{urllib.parse.quote(name)}")[1]

    def write(self, name, content):
        path = f"/upload/storage/v1/b/bench/o?uploadType=media&name={urllib.parse.quote(name)}"
        assert self._call("POST", path, content, {"Content-Type": "text/plain"})[0] == 200

    def cells(self):
        names = (
            name for name in self.names() if re.fullmatch(r"run/(?!retired).*/batch\d+.json", name)
        )
        return {name: self.read(name) for name in names}

    def _call(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self._port)
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read()


@contextmanager
def storage_emulator():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    storage = Storage(port)
    with (
        create_server("127.0.0.1", port, in_memory=True, default_bucket="bench"),
        serve_json(storage.answer) as storage.address,
    ):
        yield storage


class ComputeStandIn:
    """The calls of the Compute Engine v1 REST reference that a launch makes."""

    def __init__(self):
        self.zones = ["europe-west4-a", "us-central1-a", "us-central1-b"]
        self.faults = {}  # zone → an operation's error code
        self.is_forbidden = False
        self.instances = {}  # (zone, name) → resource
        self.tried = []

    def add(self, name, zone, status, labels):
        self.instances[zone, name] = {"name": name, "status": status, "labels": labels}

    def answer(self, method, path, headers, body):
        if self.is_forbidden:
            return error(403, "forbidden", "Required 'compute.instances.list' permission")
        parts = path.partition("?")[0].removeprefix("/compute/v1/projects/my-project/").split("/")
        match method, parts:
            case "GET", ["aggregated", "machineTypes"]:
                items = {
                    f"zones/{z}": {"machineTypes": [{"name": "g2-standard-16"}]} for z in self.zones
                }
                return 200, {
                    "items": items
                    | {"zones/asia-east2-a": {"warning": {"code": "NO_RESULTS_ON_PAGE"}}}
                }
            case "GET", ["aggregated", "instances"]:
                items = {}
                for (zone, _), one in self.instances.items():
                    items.setdefault(f"zones/{zone}", {"instances": []})["instances"].append(one)
                return 200, {"items": items}
            case "GET", ["zones", zone, "instances", name]:
                return 200, self.instances[zone, name]
            case "DELETE", ["zones", zone, "instances", name]:
                del self.instances[zone, name]
                return 200, {"name": "delete", "status": "RUNNING"}
            case "POST", ["zones", zone, "instances"]:
                self.tried.append(zone)
                [interface] = json.loads(body)["networkInterfaces"]
                if (
                    interface.get("network", "").endswith("/custom")
                    and "subnetwork" not in interface
                ):
                    return error(400, "invalid", "Subnetwork should be specified for this mode")
                if zone not in self.faults:
                    resource = json.loads(body)
                    self.instances[zone, resource["name"]] = {**resource, "status": "RUNNING"}
                return 200, {"name": "insert", "status": "PENDING"}
            case "POST", ["zones", zone, "operations", name, "wait"]:
                done = {"name": name, "status": "DONE"}
                if name == "insert" and (code := self.faults.get(zone)):
                    done["error"] = {"errors": [{"code": code, "message": "as the test says"}]}
                    done["httpErrorStatusCode"] = 403 if "QUOTA" in code else 503
                return 200, done
        return error(404, "notFound", path)
