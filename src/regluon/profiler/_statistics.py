"""Sums events up by name, and prints the sums in the layouts that tools written for MXNet read."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from typing import Any

SORT_KEYS = ("total", "avg", "min", "max", "count")
_MEMORY = "Device Storage"


@dataclass
class _Row:
    count: int = 0
    total: float = 0.0
    min: float = math.inf
    max: float = -math.inf

    @property
    def avg(self) -> float:
        return self.total / self.count


class Statistics:
    def __init__(self) -> None:
        self._groups: dict[tuple[str, str], dict[str, _Row]] = {}  # by kind and category

    def add(self, event: dict[str, Any]) -> None:
        if event["ph"] == "X":
            kind, value = "Time", event["dur"] / 1000
        elif event["ph"] == "C":
            value = event["args"][event["name"]]
            kind, value = ("Memory", value / 1000) if event["cat"] == _MEMORY else ("Counter", value)
        else:
            return
        row = self._groups.setdefault((kind, event["cat"]), {}).setdefault(event["name"], _Row())
        row.count, row.total = row.count + 1, row.total + value
        row.min, row.max = min(row.min, value), max(row.max, value)

    def _sorted(self, sort_by: str, ascending: bool) -> dict[tuple[str, str], dict[str, dict[str, float]]]:
        def fields(kind: str, row: _Row) -> dict[str, float]:
            total = {"Total": row.total} if kind == "Time" else {}
            return {"Count": row.count, **total, "Min": row.min, "Max": row.max, "Avg": row.avg}

        return {
            group: {
                name: fields(group[0], row)
                for name, row in sorted(rows.items(), key=lambda x: getattr(x[1], sort_by), reverse=not ascending)
            }
            for group, rows in sorted(self._groups.items())
        }

    def as_json(self, sort_by: str, ascending: bool) -> str:
        found: dict[str, Any] = {"Time": {}, "Memory": {}}
        for (kind, category), rows in self._sorted(sort_by, ascending).items():
            found.setdefault(kind, {})[category] = rows
        return json.dumps(found | {"Unit": {"Time": "ms", "Memory": "kB"}}, indent=4)

    def as_table(self, sort_by: str, ascending: bool) -> str:
        lines = ["", "Profile Statistics:"]
        for (kind, category), rows in self._sorted(sort_by, ascending).items():
            unit = {"Time": " Time (ms)", "Memory": " Use (kB)", "Counter": ""}[kind]
            heads = [
                "Total Count",
                *(["Time (ms)"] if kind == "Time" else []),
                *(part + unit for part in ("Min", "Max", "Avg")),
            ]
            table = [("Name", heads), ("----", ["-" * len(head) for head in heads])]
            for name, row in rows.items():
                count, *values = row.values()
                table.append((name, [str(count), *(f"{value:.4f}" for value in values)]))
            width = max(24, *map(len, rows))
            lines += [category, "=" * 17]
            lines += [name.ljust(width) + "".join(f" {cell:>16}" for cell in cells) for name, cells in table]
            lines.append("")
        return "\n".join(lines) + "\n"
