#!/usr/bin/env python3
"""Refresh internal/llm/catalog/models.jsonl from LiteLLM's table of models (MIT licence).

    scripts/catalog.py             fetch the newest litellm wheel with pip; nothing in it is run
    scripts/catalog.py TABLE.json  use this copy of model_prices_and_context_window.json

Nothing is written if a preset in providers.json is unknown, retired or about to be.
"""

from __future__ import annotations

import datetime
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

Row = dict[str, Any]

CATALOG = Path(__file__).resolve().parent.parent / "internal/llm/catalog"
# A preset must outlive the release that ships it.
PRESET_LIFE = datetime.timedelta(days=90)
# A retired model stays in the table this long, so that its users learn its successor.
KEEP_RETIRED = datetime.timedelta(days=365)
# Models for other work, and open weights, which cost something else at every host.
LEFT_OUT = re.compile(r"ft:|audio|search|computer-use|robotics|gemma|learnlm|-exp-|-law|-healthcare|rosalind|daybreak")
RATES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}


def fetch() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", folder, "litellm"]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            return wheel.read("litellm/model_prices_and_context_window_backup.json")


def rates(entry: Row, tier: str = "") -> Row:
    def rate(key: str) -> float:
        return float(next(entry[k] for k in (key + tier, key, RATES["input"] + tier) if k in entry))

    return {name: round(rate(key) * 1e6, 6) for name, key in RATES.items()}


def price(entry: Row) -> Row | None:
    if RATES["input"] not in entry or RATES["output"] not in entry:
        return None
    for key in entry:
        if long := re.fullmatch(RATES["input"] + r"(_above_(\d+)k_tokens)", key):
            return {**rates(entry), "long": rates(entry, long[1]), "long_above": int(long[2]) * 1000}
    return rates(entry)


def efforts(entry: Row) -> list[str]:
    """The levels that the model takes, or nothing where the table does not settle them."""
    if "reasoning_effort_levels" in entry:
        return list(entry["reasoning_effort_levels"])
    takes = {
        m[1]: value for key, value in entry.items() if (m := re.fullmatch(r"supports_(\w+)_reasoning_effort", key))
    }
    if entry["litellm_provider"] == "anthropic" and takes:
        takes["none"] = not entry.get("thinking_always_on")
    if "none" not in takes:
        return []
    takes = {"low": True, "medium": True, "high": True, **takes}
    return [level for level in ("none", "minimal", "low", "medium", "high", "xhigh", "max") if takes.get(level)]


def rows(table: dict[str, Row], providers: list[Row], today: datetime.date) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for provider in providers:
        own = {}
        for key, entry in table.items():
            usable = entry.get("mode") in ("chat", "responses") and entry.get("supports_function_calling")
            if entry.get("litellm_provider") != provider["name"] or not usable or LEFT_OUT.search(key):
                continue
            if "max_input_tokens" not in entry or entry.get("deprecation_date", "9") < str(today - KEEP_RETIRED):
                continue
            row = {
                "provider": provider["name"],
                "api": provider["api"],
                "context_window": int(entry["max_input_tokens"]),
                "max_output_tokens": int(entry.get("max_output_tokens", 0)),
                "images": entry.get("supports_vision"),
                "efforts": efforts(entry),
                "price": price(entry),
                "retires": entry.get("deprecation_date"),
                "successor": entry.get("successor_model", "").removeprefix(provider["name"] + "/"),
            }
            own[key.removeprefix(provider["name"] + "/")] = {name: value for name, value in row.items() if value}
        for model in sorted(own, key=lambda name: (version(name), name), reverse=True):
            undated = re.sub(r"-\d{4}-?\d\d-?\d\d$", "", model)
            if undated == model or own.get(undated) != own[model]:
                found[model] = own[model]
    return found


def version(model: str) -> list[int]:
    return [int(n) for n in re.findall(r"(?<!\d)\d(?!\d)", model)]


def main() -> None:
    today = datetime.datetime.now(datetime.timezone.utc).date()
    providers = json.loads((CATALOG / "providers.json").read_bytes())
    found = rows(json.loads(Path(sys.argv[1]).read_bytes() if sys.argv[1:] else fetch()), providers, today)
    for provider in providers:
        preset = provider["preset"]
        row = found.get(preset) or found.get(preset.rpartition("/")[2])
        if row is None:
            sys.exit(f"the preset {preset} is not in the table; choose another in providers.json")
        if row.get("retires", "9") <= str(today + PRESET_LIFE):
            successor = row.get("successor", "another")
            sys.exit(f"the preset {preset} is retired from {row['retires']}; choose {successor} in providers.json")
    lines = [json.dumps({"id": model, **row}, separators=(",", ":")) + "\n" for model, row in found.items()]
    (CATALOG / "models.jsonl").write_text("".join(lines), encoding="utf-8")
    print(f"wrote {len(lines)} models")


if __name__ == "__main__":
    main()
