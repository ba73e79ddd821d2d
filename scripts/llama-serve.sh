#!/usr/bin/env bash
# Serves SmolLM3-3B, a small open model that was trained to call tools, at 4 bits on
# http://127.0.0.1:8080, where belay looks for a local model. Arguments go to llama-server.
#
# The first run installs llama.cpp from conda-forge with micromamba, and downloads and
# converts the model. That needs 16 GB in $LLAMA_CACHE for a while, and leaves 4 GB.
# A llama-server on PATH is preferred: conda-forge's uses no AVX, and is several times slower.
set -euo pipefail

cache=${LLAMA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/belay/llama}
model=$cache/smollm3-3b-q4_0.gguf
PATH=$PATH:$cache/server/bin

[ -d "$cache/server" ] || micromamba create -q -y -p "$cache/server" -c conda-forge 'llama.cpp=*=cpu*' gguf numpy
if [ ! -f "$model" ]; then
	for file in config.json tokenizer.json chat_template.jinja model-0000{1,2}-of-00002.safetensors; do
		[ -f "$cache/hub/$file" ] && continue
		curl -fL --create-dirs -o "$cache/hub/part" "${HF_ENDPOINT:-https://huggingface.co}/HuggingFaceTB/SmolLM3-3B/resolve/main/$file"
		mv "$cache/hub/part" "$cache/hub/$file"
	done
	"$cache/server/bin/python" "$(dirname "$0")/llama-gguf.py" "$cache/hub" "$cache/hub/whole.gguf"
	llama-quantize "$cache/hub/whole.gguf" "$model.part" Q4_0 1
	mv "$model.part" "$model"
	rm -r "$cache/hub"
fi
exec llama-server --model "$model" --host 127.0.0.1 --ctx-size 16384 --reasoning off "$@"
