"""Write the parts of the manual that repeat the declarations of metrics and tables: `python docs/reference.py`."""

import re
from pathlib import Path

from sparkeval.metrics import METRICS
from sparkeval.tables import MONITOR_TABLES, SCHEMAS

DOCS = Path(__file__).parent


def metrics():
    better = {1: "higher", -1: "lower", 0: ""}
    rows = [f"| `{m.name}` | {m.definition} | {better[m.direction]} | {m.trust} |" for m in METRICS.values()]
    return ["| Metric | Definition | Better | Use it |", "|---|---|---|---|", *rows]


def tables():
    lines = []
    for name, table in SCHEMAS.items():
        lines += [f"## {name}", "", f"{table.comment}.", "", "| Column | Type | Meaning |", "|---|---|---|"]
        own = table.fields if name == "runs" or name in MONITOR_TABLES else table.fields[3:]
        lines += [*(f"| `{field.name}` | `{field.type}` | {field.comment} |" for field in own), ""]
    return lines


def current(part):
    name = part.__name__
    fresh = "\n".join([f"<!-- {name} -->", *part(), f"<!-- /{name} -->"])
    return re.sub(f"<!-- {name} -->.*<!-- /{name} -->", lambda _: fresh, (DOCS / f"{name}.md").read_text(), flags=re.S)


if __name__ == "__main__":
    for part in (metrics, tables):
        (DOCS / f"{part.__name__}.md").write_text(current(part))
