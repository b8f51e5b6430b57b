"""Hub names, against a stand-in for the hub on this machine and an empty cache."""

import hashlib
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

NAME = "someone/tiny"


@pytest.fixture
def generate(spawn, tmp_path):  # in a process, since the library reads its settings at import
    pytest.importorskip("huggingface_hub")

    def run(name, port, offline="0", script=None):
        home = tmp_path / "home"
        variables = {"HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub"), "HF_TOKEN": ""}
        variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HUB_OFFLINE": offline}
        variables |= {"no_proxy": "127.0.0.1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        # An inherited timeout of over 2³¹ ms overflows in the HTTP client.
        variables |= {"HF_HUB_ETAG_TIMEOUT": "10", "HF_HUB_DOWNLOAD_TIMEOUT": "10"}
        command = ["generate", name, "--prompt", "The", "--tokens", 3, "--greedy"]
        process = spawn(*([name] if script else command), script=script, **variables)
        out, err = process.communicate()
        return process.returncode, out.decode(), err.decode()

    return run


@pytest.fixture
def hub(gpt2, tmp_path):
    folder = shutil.copytree(gpt2, tmp_path / "served")
    (folder / "pytorch_model.bin").write_bytes(b"never wanted")
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.command, self.path.rpartition("/")[2]))
            if self.server.failures.get(requests[-1]):
                status, headers = self.server.failures[requests[-1]].pop()
                self.send_response(status)
                for header in {"Content-Length": 0, **headers}.items():
                    self.send_header(*header)
                self.end_headers()
                return b""
            path, is_known = folder / requests[-1][1], self.path.startswith(f"/{NAME}/resolve/")
            content = path.read_bytes() if is_known and path.is_file() else b""
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", len(content))
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound" if is_known else "RepoNotFound")
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.requests = folder, requests
        server.failures = {}  # by (method, filename): the (status, headers) to send first
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def downloads(hub):
    return {
        name for method, name in hub.requests if method == "GET" and (hub.folder / name).exists()
    }


def test_only_needed_files_are_fetched_and_only_once(generate, hub, gpt2):
    (hub.folder / "generation_config.json").unlink()
    status, text, err = generate(NAME, hub.server_port)
    assert (status, text[:3]) == (0, "The"), err
    needed = {"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    assert downloads(hub) == needed
    hub.requests.clear()
    assert generate(NAME, hub.server_port) == (0, text, "")
    assert hub.requests == []


def test_refusals_come_before_the_weights(generate, hub):
    (hub.folder / "model.safetensors").unlink()
    assert "only pickled weights" in generate(NAME, hub.server_port)[2]
    assert "pytorch_model.bin" not in downloads(hub)
    assert (
        "no folder someone/else, and the hub has no" in generate("someone/else", hub.server_port)[2]
    )


@pytest.mark.parametrize("offline", ["0", "1"])
def test_with_no_network_the_error_says_what_to_get(generate, offline):
    with socket.socket() as deaf:  # bound but not listening, so a connection is refused
        deaf.bind(("127.0.0.1", 0))
        status, _, err = generate(NAME, deaf.getsockname()[1], offline)
    (line,) = err.splitlines()  # and none about trying again
    assert status == 2
    for part in ("config.json, model.safetensors, tokenizer.json", f"{NAME}/tree/main", "./tiny"):
        assert part in line


def test_gated_model_error_says_to_request_access(generate, hub):
    hub.failures["HEAD", "config.json"] = [(401, {"X-Error-Code": "GatedRepo"})]
    status, _, err = generate(NAME, hub.server_port)
    assert status == 2
    assert f"gated model; request access at https://huggingface.co/{NAME}," in err


def test_rate_limited_requests_are_retried(generate, hub):
    rate_limited = 429, {"Retry-After": "0"}
    hub.failures["HEAD", "config.json"] = [rate_limited] * 2
    hub.failures["HEAD", "tokenizer.json"] = [(503, {})]
    hub.failures["GET", "model.safetensors"] = [rate_limited]
    status, text, err = generate(NAME, hub.server_port)
    assert (status, text[:3]) == (0, "The"), err
    assert not any(hub.failures.values())


def test_cached_model_without_a_tokenizer_loads_offline_and_is_completed_online(generate, hub):
    script = "import sys, pyneuro as pn; print(type(pn.from_pretrained(sys.argv[1])[1]).__name__)"
    hidden = (hub.folder / "tokenizer.json").rename(hub.folder / "hidden")
    for offline in "01":
        status, out, err = generate(NAME, hub.server_port, offline, script)
        assert (status, out.strip()) == (0, "MissingTokenizer"), err
    hidden.rename(hub.folder / "tokenizer.json")
    assert generate(NAME, hub.server_port, "0", script)[1].strip() == "PretrainedTokenizer"
