"""What is downloaded, when, and what happens if that fails."""

import asyncio
import errno
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import gguf
import pytest
from huggingface_hub import constants, file_download
from local_helpers import GRANITE, tiny_granite

from agentscratch.local import LocalModel, LocalModelError, _cache, _convert, _program

pytestmark = pytest.mark.usefixtures("llama")


def serve(source=None):
    with LocalModel(source) as model:
        return model


def cached_files():
    files = [path for path in _cache.root().rglob("*") if path.is_file()]
    return sorted(path.name for path in files if path.suffix != ".lock")


@pytest.fixture
def nowhere():
    """An address of ours that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_importing_loads_nothing_heavy():
    heavy = {"gguf", "numpy", "rattler", "huggingface_hub", "tqdm"}
    code = f"import sys, agentscratch.local; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_only_the_first_start_uses_the_network(site, capsys):
    model = LocalModel()
    assert site.requests == 0 and not _cache.root().exists()
    model.start().close()
    assert f"Downloading {GRANITE} from Hugging Face, once: 0 MB" in capsys.readouterr().err
    assert "README.md" not in site.downloads
    assert cached_files() == ["complete", "granite-4.0-350m-Q8_0.gguf"]
    assert _cache.root().name == "local-v1"
    site.requests = 0
    serve()
    assert site.requests == 0 and capsys.readouterr() == ("", "")


def test_the_size_comes_before_a_bar_and_a_notebook_gets_no_stderr(site, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    site.publish("maker/big", {"big.gguf": b"GGUF" + bytes(12_000_000)})
    serve("maker/big")
    out, err = capsys.readouterr()
    assert out.index("once: 12 MB") < out.index("100%") and "\x1b" not in out and not err


def test_the_conversion(llama):
    serve()
    reader = gguf.GGUFReader(llama.flag("--model"))
    tensors = {each.name: gguf.dequantize(each.data, each.tensor_type) for each in reader.tensors}
    rows = {name: [round(row[0]) for row in t] for name, t in tensors.items() if t.ndim == 2}
    assert len(tensors) == 11
    assert rows["blk.0.attn_q.weight"] == [0, 2, 1, 3, 4, 6, 5, 7]
    assert rows["blk.0.attn_k.weight"] == [0, 2, 1, 3]
    assert rows["blk.0.attn_v.weight"] == [0, 1, 2, 3]
    assert (rows["blk.0.ffn_gate.weight"], rows["blk.0.ffn_up.weight"]) == ([0, 1, 2], [3, 4, 5])
    fields = {name: field.contents() for name, field in reader.fields.items()}
    assert fields["tokenizer.ggml.tokens"] == ["Ġ", "b", "<|end|>", "<tool_call>"]
    assert fields["tokenizer.ggml.token_type"] == [1, 1, 3, 4]
    scales = ["attention.scale", "embedding_scale", "residual_scale", "logit_scale"]
    assert [fields[f"granite.{name}"] for name in scales] == [0.5, 12, 0.25, 4]


def test_two_first_starts_at_once_download_once(site):
    with ThreadPoolExecutor(2) as pool:
        assert len(list(pool.map(serve, [None, None]))) == 2
    assert site.downloads.count("model.safetensors") == 1


def test_no_network(monkeypatch, nowhere):
    with monkeypatch.context() as patch:
        patch.setattr(constants, "ENDPOINT", nowhere)
        with pytest.raises(LocalModelError, match="Could not reach Hugging Face.*refused"):
            serve()
    serve()


def test_the_hubs_offline_switch_is_named(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(LocalModelError, match="HF_HUB_OFFLINE"):
        serve()


def test_a_download_that_is_cut_off(site, monkeypatch):
    monkeypatch.setattr(file_download, "time", SimpleNamespace(sleep=lambda seconds: None))
    site.cut = "model.safetensors"
    with pytest.raises(LocalModelError, match="was cut off"):
        serve()
    assert cached_files() == []
    site.cut = None
    serve()


@pytest.mark.parametrize(
    "fault, raised, sentence",
    [
        (KeyboardInterrupt(), KeyboardInterrupt, "Interrupted before granite-4.0-350m was ready"),
        (OSError(errno.ENOSPC, "No space left on device"), LocalModelError, "local-v1 is full"),
    ],
)
def test_a_conversion_that_stops_keeps_the_download(
    site, monkeypatch, capsys, fault, raised, sentence
):
    def stop_halfway(folder, target):
        target.write_bytes(b"GGUF, but only half")
        raise fault

    with monkeypatch.context() as patch, pytest.raises(raised) as caught:
        patch.setattr(_convert, "convert", stop_halfway)
        serve()
    assert sentence in capsys.readouterr().err + str(caught.value)
    assert not list(_cache.root().rglob("*.gguf"))
    serve()
    assert site.downloads.count("model.safetensors") == 1


def test_what_a_killed_process_left_is_not_trusted(llama):
    serve()
    path = Path(llama.flag("--model"))
    whole = path.read_bytes()
    path.with_name("complete").unlink()
    path.write_bytes(whole[:100])
    serve()
    assert path.read_bytes() == whole


def test_too_little_room_is_found_before_the_download(site, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=90_000_000))
    with pytest.raises(LocalModelError, match="too full: this needs 378 MB, and 90 MB is free"):
        serve()
    assert site.downloads == []


@pytest.mark.parametrize("module", ["gguf", "huggingface_hub", "filelock"])
def test_a_missing_extra_is_found_before_the_download(site, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(LocalModelError, match=f"needs the {module} package.*local"):
        serve()
    assert site.requests == 0


QUANTS = ["m-F16", "m-BF16", "m-Q6_K", "m-Q6_K_L", "m-Q4_K_M", "mmproj-m-F16"]
PARTS = ["Q8_0/m-Q8_0-00001-of-00002", "Q8_0/m-Q8_0-00002-of-00002"]


@pytest.fixture
def several(site):
    site.publish("maker/m-GGUF", {f"{name}.gguf": b"GGUF" for name in QUANTS + PARTS})


@pytest.mark.parametrize(
    "choice, files",
    [
        ("f16", ["m-F16.gguf"]),
        ("Q6_K", ["m-Q6_K.gguf"]),
        ("Q4", ["m-Q4_K_M.gguf"]),
        ("m-BF16.gguf", ["m-BF16.gguf"]),
        ("Q8_0", ["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf"]),
    ],
)
def test_choosing_among_a_repositorys_files(site, llama, several, choice, files):
    assert serve(f"maker/m-GGUF:{choice}").name == "m-GGUF"
    assert site.downloads == files and Path(llama.flag("--model")).name == files[0]
    site.requests = 0
    serve(f"maker/m-GGUF:{choice}")
    assert site.requests == 0


@pytest.mark.parametrize(
    "source, sentence",
    [
        ("maker/m-GGUF", r"several GGUF files: write maker/m-GGUF:NAME.* m-Q4_K_M \(0 MB\)"),
        ("maker/m-GGUF:Q6", r"one of m-Q6_K \(0 MB\), m-Q6_K_L \(0 MB\)\.$"),
        ("maker/m-GGUF:Q2", "no GGUF file that matches 'Q2'"),
        ("maker/plain", "has no GGUF file"),
        ("maker/absent", "neither a file here nor a public repository"),
        ("models/absent.gguf", "Could not read the model .*absent.gguf: No such file"),
        (__file__, "is not a GGUF file"),
        (Path(__file__).parent, "Is a directory"),
    ],
)
def test_a_source_that_cannot_be_served(site, several, source, sentence):
    site.publish("maker/plain", tiny_granite())
    with pytest.raises(LocalModelError, match=sentence):
        serve(source)
    assert site.downloads == []


@pytest.mark.skipif(sys.platform != "linux", reason="the mock channel has only a CPU build")
class TestInstallingTheServer:
    @pytest.fixture(autouse=True)
    def not_on_path(self, site, llama):
        site.publish_package(_program._VERSION, llama.program.read_bytes())
        llama.program.unlink()

    def test_once_and_inside_a_notebooks_event_loop(self, site, gguf_file, capsys):
        async def cell():
            serve(gguf_file)

        asyncio.run(cell())
        assert "about 200 MB to download" in capsys.readouterr().err
        assert not list(_cache.root().rglob("downloads"))
        site.requests = 0
        serve(gguf_file)
        assert site.requests == 0

    def test_no_network(self, gguf_file, monkeypatch, nowhere):
        with monkeypatch.context() as patch:
            patch.setattr(_program, "_CHANNEL", f"{nowhere}/channel")
            with pytest.raises(LocalModelError, match="Could not get llama.cpp.*network"):
                serve(gguf_file)
        serve(gguf_file)

    def test_a_download_that_is_cut_off(self, site, gguf_file):
        site.cut = ".tar.bz2"
        with pytest.raises(LocalModelError, match="Could not get llama.cpp"):
            serve(gguf_file)
        site.cut = None
        serve(gguf_file)

    def test_no_build_for_this_computer(self, site, gguf_file):
        site.publish_package(1, b"")
        with pytest.raises(LocalModelError, match="put a llama-server on PATH"):
            serve(gguf_file)
