"""A mock of Hugging Face and of a conda channel, and a model small enough to make in a test."""

import hashlib
import io
import json
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np
import psutil

GRANITE = "ibm-granite/granite-4.0-350m"
HELLO = [{"role": "user", "content": "Hello"}]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Site(ThreadingHTTPServer):
    """Serves `files` by path. While `cut` is set, it sends only half of a file that ends so."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.downloads, self.requests, self.cut = {}, [], 0, None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def publish(self, repository, files):
        tree = [{"type": "file", "path": n, "size": len(b), "oid": "0"} for n, b in files.items()]
        self.files[f"/api/models/{repository}"] = json.dumps({"id": repository}).encode()
        self.files[f"/api/models/{repository}/tree"] = json.dumps(tree).encode()
        self.files |= {f"/{repository}/resolve/{name}": body for name, body in files.items()}

    def publish_package(self, version, program):
        """A conda package of llama.cpp whose server is the script `program`."""
        index = {"name": "llama.cpp", "version": str(version), "build": "cpu_0", "depends": []}
        index |= {"build_number": 0, "subdir": "noarch", "noarch": "generic"}
        path = {"_path": "bin/llama-server", "path_type": "hardlink"}
        members = {
            "info/index.json": json.dumps(index).encode(),
            "info/paths.json": json.dumps({"paths_version": 1, "paths": [path]}).encode(),
            "bin/llama-server": program,
        }
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:bz2") as tar:
            for name, body in members.items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(body), 0o755
                tar.addfile(member, io.BytesIO(body))
        body, name = archive.getvalue(), f"llama.cpp-{version}-cpu_0.tar.bz2"
        index |= {"size": len(body), "sha256": hashlib.sha256(body).hexdigest()}
        self.files[f"/channel/noarch/{name}"] = body
        self.files["/channel/noarch/repodata.json"] = json.dumps(
            {"packages": {name: index}}
        ).encode()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        parts = unquote(urlsplit(self.path).path).split("/")
        for word in {"tree", "resolve"} & set(parts):
            del parts[parts.index(word) + 1]  # the revision
        body = self.server.files.get("/".join(parts))
        self.send_response(404 if body is None else 200)
        if body is None:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(body or b"").hexdigest())
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        return body or b""

    def do_GET(self):
        body = self.do_HEAD()
        if "/resolve/" in self.path:
            self.server.downloads.append(self.path.rpartition("/")[2])
        cut = self.server.cut and self.path.endswith(self.server.cut)
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *ignored):
        pass


def tiny_granite():
    """The files of a one-layer model in Granite's layout. Each weight is the number of its row."""
    shapes = {
        "embed_tokens": (4, 32),
        "norm": (32,),
        "layers.0.input_layernorm": (32,),
        "layers.0.post_attention_layernorm": (32,),
        "layers.0.self_attn.q_proj": (8, 32),
        "layers.0.self_attn.k_proj": (4, 32),
        "layers.0.self_attn.v_proj": (4, 32),
        "layers.0.self_attn.o_proj": (32, 32),
        "layers.0.shared_mlp.input_linear": (6, 32),
        "layers.0.shared_mlp.output_linear": (32, 32),
    }
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, shape in shapes.items():
        weights = np.indices(shape)[0].astype("<f4")
        raw = (weights.view("<u4") >> 16).astype("<u2").tobytes()
        span = [len(data), len(data := data + raw)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": span}
    head = json.dumps(header).encode()
    config = {
        "num_hidden_layers": 1,
        "max_position_embeddings": 512,
        "hidden_size": 32,
        "shared_intermediate_size": 3,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10_000,
        "attention_multiplier": 0.5,
        "embedding_multiplier": 12,
        "residual_multiplier": 0.25,
        "logits_scaling": 4,
        "vocab_size": 4,
        "bos_token_id": 2,
        "eos_token_id": 2,
    }
    tokenizer = {
        "model": {"vocab": {"b": 1, "Ġ": 0}, "merges": [["Ġ", "b"]]},
        "added_tokens": [
            {"id": 2, "content": "<|end|>", "special": True},
            {"id": 3, "content": "<tool_call>", "special": False},
        ],
    }
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer, ensure_ascii=False).encode(),
        "chat_template.jinja": b"{{ messages }}",
        "model.safetensors": len(head).to_bytes(8, "little") + head + data,
        "README.md": b"Not needed.",
    }
