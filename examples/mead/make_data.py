"""Writes a toy data set for config.json, and its index, to out/weather/. In an environment that has mead:

python examples/mead/make_data.py
export PYTHONPATH=examples/mead TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1
mead-train --config examples/mead/config.json --datasets out/weather/datasets.json \
    --modules reporting.integrations.mead --reporting console
"""

import json
import random
from pathlib import Path

WORDS = {"wet": ["rain", "drizzle", "storm", "puddles"], "dry": ["sun", "heat", "dust", "drought"]}
FILLERS = ["today", "again", "more", "some", "here", "later"]

folder = Path("out/weather").absolute()
folder.mkdir(parents=True, exist_ok=True)
chance = random.Random(0)
index = {"label": "weather"}
for part, size in (("train", 120), ("valid", 32), ("test", 32)):
    lines = []
    for label in chance.choices(list(WORDS), k=size):
        words = [chance.choice(WORDS[label]), *chance.choices(FILLERS, k=4)]
        chance.shuffle(words)
        lines.append(f"{label} {' '.join(words)}\n")
    (folder / f"{part}.txt").write_text("".join(lines))
    index[f"{part}_file"] = str(folder / f"{part}.txt")
(folder / "datasets.json").write_text(json.dumps([index], indent=2))
