"""What `nd` and `sym` share: argument binding, namespaces, methods and convenience functions."""

from . import arithmetic, creation, manipulation, samplers, updates  # they register their conveniences
