"""Turn the default model's published files into the one GGUF file that llama.cpp reads.

llama.cpp's own converter needs torch, which is several times the size of the model. This one
knows only the dense Granite layout.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float32]

_RENAMED = {
    "embed_tokens": "token_embd",  # the output layer shares it
    "norm": "output_norm",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "shared_mlp.output_linear": "ffn_down",
}


def convert(folder: Path, target: Path) -> None:
    """Write the model in `folder` to `target`, at eight bits a weight."""
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "granite")
    try:
        _describe_network(writer, config)
        _describe_tokenizer(writer, folder, config)
        for name, weights in _tensors(folder / "model.safetensors", config):
            kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
            writer.add_tensor(f"{name}.weight", gguf.quantize(weights, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = {id: (text, gguf.TokenType.NORMAL) for text, id in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    texts, kinds = zip(*(tokens[id] for id in range(config["vocab_size"])), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((folder / "chat_template.jinja").read_text(encoding="utf-8"))


def _tensors(path: Path, config: dict[str, Any]) -> Iterator[tuple[str, Weights]]:
    """Each tensor under llama.cpp's name for it, and in its layout."""
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    for name, weights in _read_bfloat16(path):
        block, part = "", name.removeprefix("model.").removesuffix(".weight")
        if part.startswith("layers."):
            _, number, part = part.split(".", 2)
            block = f"blk.{number}."
        if part == "shared_mlp.input_linear":
            yield from zip(
                [f"{block}ffn_gate", f"{block}ffn_up"], np.split(weights, 2), strict=True
            )
            continue
        part = _RENAMED[part]
        if part in heads:  # llama.cpp rotates neighbouring rows, not the two halves of a head
            halves = weights.reshape(heads[part], 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        yield block + part, weights


def _read_bfloat16(path: Path) -> Iterator[tuple[str, Weights]]:
    """The tensors of a safetensors file. numpy lacks bfloat16, the top half of a float32."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        data = file.tell()
        for name, entry in header.items():
            start, end = entry["data_offsets"]
            file.seek(data + start)
            bits = np.frombuffer(file.read(end - start), "<u2").astype(np.uint32)
            bits <<= 16
            yield name, bits.view(np.float32).reshape(entry["shape"])
