"""Write SmolLM3 as GGUF, for llama-serve.sh.

Usage: python llama-gguf.py MODEL_DIRECTORY OUT.gguf

Needs numpy and llama.cpp's gguf package. llama.cpp's own converter would do the
same, but needs PyTorch and is not part of its binary packages.
"""

import json
import struct
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np

# The model's template lists tools in Python's spelling, which the model copies, and asks for tags around a call,
# which it leaves out. It also drops the calls from the history, where llama.cpp learns their form. These edits make
# all three plain JSON. They show the model no example.
REPLY_WITH_CALLS = r"""{{- content.lstrip("\n") -}}
{%- for call in message.tool_calls or [] -%}
{{- '{"name": "' + call.function.name + '", "arguments": ' -}}
{{- (call.function.arguments | tojson) + '}' -}}
{%- endfor -%}
{{- "<|im_end|>\n" -}}"""
EDITS = {
    "ns.xml_tool_string ~ (tool | string)": "ns.xml_tool_string ~ (tool.function | tojson)",
    r" within <tool_call></tool_call> XML tags:\n<tool_call>\n": r":\n",
    r"<args-json-object>}\n</tool_call>": "<args-json-object>}",
    r"""{{- content.lstrip("\n") + "<|im_end|>\n" -}}""": REPLY_WITH_CALLS,
}


def add_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(out: gguf.GGUFWriter, config: dict[str, Any], source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    tokens = {i: (text, gguf.TokenType.NORMAL) for text, i in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("llama-bpe")
    out.add_token_list([tokens[i][0] for i in range(len(tokens))])
    out.add_token_types([tokens[i][1] for i in range(len(tokens))])
    out.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    template = (source / "chat_template.jinja").read_text(encoding="utf-8")
    for old, new in EDITS.items():
        if old not in template:
            sys.exit("the model's chat template has changed: update EDITS in llama-gguf.py")
        template = template.replace(old, new)
    out.add_chat_template(template)


def add_weights(out: gguf.GGUFWriter, config: dict[str, Any], file: Path) -> None:
    """Add the tensors of one safetensors file, which are all bfloat16."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    data = np.memmap(file, mode="r")
    (size,) = struct.unpack("<Q", bytes(data[:8]))
    index = json.loads(bytes(data[8 : 8 + size]))
    index.pop("__metadata__", None)
    for name, entry in index.items():
        start, end = entry["data_offsets"]
        weights = np.asarray(data[8 + size :][start:end]).view("<u2").reshape(entry["shape"])
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, not its halves.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        target = names.get_name(name, try_suffixes=(".weight",)) or sys.exit(f"{name} has no name in GGUF")
        if weights.ndim == 1:  # llama.cpp wants the norms as float32
            out.add_tensor(target, (weights.astype("<u4") << 16).view("<f4"))
        else:
            out.add_tensor(target, weights, raw_dtype=gguf.GGMLQuantizationType.BF16)


def main(source: Path, path: str) -> None:
    config = json.loads((source / "config.json").read_bytes())
    out = gguf.GGUFWriter(path, "smollm3")
    add_shape(out, config)
    add_tokenizer(out, config, source)
    for file in sorted(source.glob("*.safetensors")):
        add_weights(out, config, file)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2])
