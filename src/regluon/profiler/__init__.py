"""Measures where the time goes: a table by operator, and a trace for chrome://tracing or Perfetto."""

from ._control import (
    dump,
    dump_profile,
    dumps,
    pause,
    profiler_set_config,
    profiler_set_state,
    resume,
    set_config,
    set_kvstore_handle,
    set_state,
)
from ._objects import Counter, Domain, Event, Frame, Marker, Task
