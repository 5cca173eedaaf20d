"""The named models. Reading the list needs no torch."""

import json
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
MANIFEST = PACKAGE / "weights_manifest.json"


def named_models() -> dict[str, dict[str, Any]]:
    return json.loads(MANIFEST.read_text(encoding="utf-8"))["models"]
