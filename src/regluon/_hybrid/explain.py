"""The report behind `block.explain()`."""

from __future__ import annotations

import textwrap
from typing import Any

from .cache import Entry
from .describe import listing


def report(root: Any) -> str:
    sections = [_about(block) for block in root._tree() if getattr(block, "_active", False) and block._cache.example]
    if sections:
        return "\n\n".join(dict.fromkeys(sections))
    return (
        f"{root._label} has not been {'called since hybridize()' if getattr(root, '_active', False) else 'hybridized'}."
    )


def _about(block: Any) -> str:
    cache = block._cache
    graphs = sum(entry.trace is not None for entry in cache.entries)
    lines = [f"{block._label}: {graphs} compiled graph{'s' * (graphs != 1)}"]
    if not cache.entries and cache.example.was_sparse:
        lines.append("its calls had sparse arrays, so they ran operator by operator")
    lines += [f"traced again, because {text} changed ({location})" for text, location in cache.retraces]
    lines += sorted(f"warned ({location}): {text}" for text, location in cache.told)
    names = {id(array): name for name, param in block.collect_params().items() for array in param._arrays.values()}
    return "\n  ".join(lines) + "".join(textwrap.indent(f"\n\n{_entry(entry, names)}", "  ") for entry in cache.entries)


def _entry(entry: Entry, names: dict[int, str]) -> str:
    recording, training, ctx = entry.key[0][:3]
    mode = f"In {'train' if training else 'predict'} mode, {'recording' if recording else 'not recording'}, on {ctx}"
    if entry.trace is None:
        return f"{mode}: imperative, because {entry.obstacle and '{} ({})'.format(*entry.obstacle)}"
    captured = [names.get(id(array), f"array{number}") for number, array in enumerate(entry.trace.captured)]
    graph, guards = listing(entry.trace.graph, captured)
    guards += [f"arg{position} is {detail!r:.60}" for position, detail in entry.constants.items()]
    parts = {
        "Graph": graph,
        "Guards": guards or ["none"],
        "Generated code": "\n".join(entry.trace.routine.sources()).splitlines(),
    }
    body = "".join(f"\n  {title}:" + "".join(f"\n    {line}" for line in lines) for title, lines in parts.items())
    return f"{mode}: compiled, and replayed {entry.replays} times{body}"
