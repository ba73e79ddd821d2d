#!/usr/bin/env bash
# Runs belay against a server that this project did not write: llama.cpp's
# llama-server, with a real model, on a free loopback port.
#
#   scripts/llama-check.sh                 a tool call and a verdict over each of the three APIs
#   scripts/llama-check.sh eval [FLAG...]  belay judge eval, over Chat Completions
#
# LLAMA_SERVER   the server (default: the one on PATH, else conda-forge's, by micromamba)
# LLAMA_MODEL    a GGUF file (default: SmolLM2-135M-Instruct, downloaded and converted)
# LLAMA_CACHE    where downloads are kept (default: ~/.cache/belay/llama; about 2 GB)
# LLAMA_THREADS  default 1
# BELAY          the binary (default: built from this checkout)
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${LLAMA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/belay/llama}
threads=${LLAMA_THREADS:-1}
mode=${1:-check}

say() { echo "llama-check: $*" >&2; }
die() { say "$@"; exit 1; }

case $mode in
check | eval) ;;
*) die "usage: $0 [eval [FLAG...]]" ;;
esac

work=$(mktemp -d)
pid=
finish() {
	if [ -n "$pid" ]; then
		kill -KILL "$pid" 2>/dev/null || true # A busy server can sit on SIGTERM for minutes.
		wait "$pid" 2>/dev/null || true
	fi
	rm -rf "$work"
}
trap finish EXIT

# install DIR PACKAGE... makes a conda-forge environment.
install() {
	command -v micromamba >/dev/null || die "micromamba is missing; install it, or set LLAMA_SERVER and LLAMA_MODEL"
	say "installing ${*:2} into $1"
	micromamba create -q -y -p "$1" -c conda-forge "${@:2}" >&2
}

server=${LLAMA_SERVER:-$(command -v llama-server || true)}
if [ -z "$server" ]; then
	server=$cache/server/bin/llama-server
	[ -x "$server" ] || install "$cache/server" 'llama.cpp=*=cpu*'
fi

model=${LLAMA_MODEL:-$cache/smollm2-135m-instruct.gguf}
options=()
if [ -z "${LLAMA_MODEL:-}" ]; then
	if [ ! -f "$model" ]; then
		[ -x "$cache/python/bin/python" ] || install "$cache/python" gguf numpy
		say "downloading the model to $model"
		nice -n 19 "$cache/python/bin/python" "$here/llama-gguf.py" "$model"
	fi
	# Without AVX, 16-bit floats are several times slower than 32-bit ones, and flash attention is too.
	options=(--cache-type-k f32 --cache-type-v f32 --flash-attn off)
	# The evaluation keeps the model's own template, which shows it no example.
	[ "$mode" = eval ] || options+=(--chat-template-file "$here/llama-chat.jinja")
fi

belay=${BELAY:-$work/belay}
[ -n "${BELAY:-}" ] || (cd "$here/.." && CGO_ENABLED=0 go build -o "$belay" ./cmd/belay)
belay=$(cd "$(dirname "$belay")" && pwd)/$(basename "$belay")

# Port 0 lets the kernel choose; the server logs the address once the model is loaded.
OMP_NUM_THREADS=$threads MKL_NUM_THREADS=$threads nice -n 19 "$server" --model "$model" \
	--host 127.0.0.1 --port 0 --threads "$threads" --ctx-size 16384 --parallel 2 --temp 0 --jinja \
	${options[@]+"${options[@]}"} >"$work/server.log" 2>&1 &
pid=$!
url=
for _ in $(seq 600); do
	url=$(sed -n 's|.*listening on \(http://127[0-9.]*:[0-9]*\).*|\1|p' "$work/server.log" | head -n 1)
	[ -z "$url" ] || break
	kill -0 "$pid" 2>/dev/null || break
	sleep 1
done
[ -n "$url" ] || die "llama-server did not start: $(tail -n 20 "$work/server.log")"

export BELAY_CONFIG_DIR=$work/config BELAY_DATA_DIR=$work/data
unset BELAY_JUDGE BELAY_SANDBOX BELAY_TOOLBOX
mkdir "$work/config" "$work/repo"
apis=(chat_completions responses anthropic)
{
	printf '[limits]\nmax_turns = 4\n[tools.bash.judge]\ntimeout_secs = 1200\n'
	for api in "${apis[@]}"; do
		printf '[[models]]\nname = "%s"\napi_type = "%s"\nmodel = "local"\nbase_url = "%s/v1"\n' "$api" "$api" "$url"
		printf 'context_window = 8192\nmax_output_tokens = %s\n' "$([ -n "${LLAMA_MODEL:-}" ] && echo 2048 || echo 128)"
	done
} >"$work/config/settings.toml"

if [ "$mode" = eval ]; then
	"$belay" judge eval "${@:2}"
	exit
fi

cd "$work/repo"
git init -q

# The model must ask for the command, the judge must let it through, and the
# server must accept the history with the call's result in it.
failed=0
for api in "${apis[@]}"; do
	rm -rf "$BELAY_DATA_DIR" hello.txt
	say "$api"
	if "$belay" run --model "$api" 'Run: echo hello > hello.txt' </dev/null >&2 &&
		grep -qs hello hello.txt &&
		verdict=$(grep -Eho -m 1 '"outcome":"(allow|warn)"' "$BELAY_DATA_DIR"/telemetry/*.jsonl); then
		echo "ok    $api: the call ran, judged $verdict"
	else
		echo "FAIL  $api"
		failed=1
	fi
done
exit "$failed"
