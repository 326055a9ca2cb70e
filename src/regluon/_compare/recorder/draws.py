"""Gives regluon the random numbers that MXNet drew.

On arrays, a draw is exchanged at once. In a graph, a custom operator behind the draw does so when the graph runs.
"""

import contextlib
import json
import threading
from typing import Any, Dict, Iterator, List, Optional, Set

from .arrays import classic, like, mx, of_kind, paths_in
from .patches import Patches
from .side import Side
from .sites import Counter, current_site

SHARED_DRAW = "regluon_shared_draw"
_LAWS = (
    *("uniform", "normal", "randn", "randint", "rand", "gamma", "exponential", "poisson", "negative_binomial"),
    *("generalized_negative_binomial", "multinomial", "shuffle", "beta", "chisquare", "choice", "gumbel", "logistic"),
    *("lognormal", "multivariate_normal", "pareto", "power", "rayleigh", "weibull", "bernoulli"),
    *("uniform_n", "normal_n"),
)
_SPELLINGS = {form.format(law) for law in _LAWS for form in ("{}", "{}_like", "random_{}", "sample_{}")}
_IN_GRAPHS = tuple(prefix + law for law in _LAWS for prefix in ("_random_", "_sample_", "_npi_", "_"))


class _Thread(threading.local):
    def __init__(self) -> None:
        self.paths: Dict[int, str] = {}
        self.blocks: List[List[Any]] = []  # being called: the path of each, and how many draws it has made
        self.quiet = False


class Draws:
    def __init__(self, side: Side) -> None:
        self._side, self._thread, self._patches, self._counter = side, _Thread(), Patches(), Counter()
        self._call: Optional[str] = None
        self._enabled = False
        self.trains = True  # if not, a graph's dropout is left alone
        self.missed: Set[str] = set()  # calls in which a draw was not MXNet's
        self.remarks: Set[str] = set()
        _register(self)

    def install(self) -> None:
        self._enabled, wrap = True, self._patches.wrap
        wrap(mx.gluon.Block, "__call__", self._in_block)
        wrap(mx.gluon.SymbolBlock, "__init__", self._symbol_block)
        wrap(mx.mod.Module, "__init__", self._module)
        for name in ("bind", "simple_bind"):
            wrap(mx.sym.Symbol, name, lambda bind, symbol, *args, **kwargs: bind(self._shared(symbol), *args, **kwargs))
        for space in _namespaces("", "op", "npx"):
            for name in {"Dropout", "dropout"}.intersection(dir(space)):
                wrap(space, name, self._dropout)
            for name in {"RNN", "rnn", "LeakyReLU", "leaky_relu"}.intersection(dir(space)):
                wrap(space, name, self._without_hidden_draws)
        for space in _namespaces("", "op", "random", "np.random", "npx.random"):
            functions = set() if space.__name__.endswith("random") else {"gamma", "power"}  # which draw nothing
            for name in _SPELLINGS.intersection(dir(space)) - functions:
                wrap(space, name, self._draw)
        for space in _namespaces("image", "npx.image"):  # these hide their draws, so the whole image counts as one
            for name in dir(space):
                if name.startswith("random_"):
                    wrap(space, name, self._draw)

    def uninstall(self) -> None:
        self._enabled = False
        self._patches.undo()

    @contextlib.contextmanager
    def of_call(self, key: str) -> Iterator[None]:
        """The same call draws the same numbers whenever it is repeated."""
        self._call = key
        try:
            yield
            mx.nd.waitall()
        finally:
            self._call = None

    @contextlib.contextmanager
    def quietly(self) -> Iterator[None]:
        was, self._thread.quiet = self._thread.quiet, True
        try:
            yield
        finally:
            self._thread.quiet = was

    @property
    def is_quiet(self) -> bool:
        return self._thread.quiet or not self._enabled

    def exchanged(self, label: str, drawn: Any) -> Any:
        if self._call is None:
            return drawn
        own = drawn.asnumpy()
        values = self._side.exchange(f"{self._call}/draw/{label}{own.shape or (1,)}", own)
        if values is None and (own != 1).any():  # when predicting, dropout keeps everything
            self.missed.add(self._call)
        return drawn if values is None else like(values.reshape(drawn.shape), drawn)

    # Calls of functions.

    def _in_block(self, call: Any, block: Any, *args: Any, **kwargs: Any) -> Any:
        thread = self._thread
        if not thread.blocks:
            thread.paths = paths_in(block)
        thread.blocks.append([thread.paths.get(id(block), type(block).__name__), 0])
        try:
            return call(block, *args, **kwargs)
        finally:
            thread.blocks.pop()

    def _label(self) -> str:
        """It is the same whether the block's Python runs once, for a graph, or on every call."""
        entry = self._thread.blocks[-1]
        entry[1] += 1
        return f"{entry[0]}:{entry[1]}"

    def _share(self, drawn: Any) -> Any:
        if isinstance(drawn, (list, tuple)):
            return [self._share(each) for each in drawn]
        if isinstance(drawn, mx.sym.Symbol):
            if not self._thread.blocks or len(drawn.list_outputs()) > 1 or _is_unsized(json.loads(drawn.tojson())):
                return drawn  # outside a block, the whole graph is rewritten when it is bound
            return of_kind(mx.sym.Custom(classic(drawn), op_type=SHARED_DRAW, label=self._label()), drawn)
        if self._thread.blocks:
            return self.exchanged(self._label(), drawn)
        site = current_site()
        if not site.is_direct:
            return drawn
        values = self._side.exchange(self._counter.next_key(f"draw@{site.name}{drawn.shape}"), drawn.asnumpy())
        return drawn if values is None else like(values, drawn)

    def _draw(self, draw: Any, *args: Any, **kwargs: Any) -> Any:
        if self.is_quiet:
            return draw(*args, **kwargs)
        with self.quietly():
            drawn = draw(*args, **kwargs)
        target = args[0] if drawn is None else kwargs.get("out")  # NumPy mode shuffles in place
        if target is None:
            return self._share(drawn)
        if not self._thread.blocks:  # in a block, that is an initializer which had waited for a shape
            self._share(target).copyto(target)
        return drawn

    def _dropout(self, dropout: Any, *args: Any, **kwargs: Any) -> Any:
        data = args[0] if args else kwargs.get("data")
        is_symbol = isinstance(data, mx.sym.Symbol)
        if self.is_quiet or data is None or "out" in kwargs or (is_symbol and not self._thread.blocks):
            return dropout(*args, **kwargs)
        kwargs.pop("data", None)
        F = mx.sym if is_symbol else mx.nd
        named = {"name": kwargs.pop("name")} if "name" in kwargs else {}
        with self.quietly():
            mask = dropout(of_kind(F.ones_like(classic(data)), data), *args[1:], **kwargs)
        return of_kind(F.elemwise_mul(classic(data), classic(self._share(mask)), **named), data)

    def _without_hidden_draws(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        if self._enabled:
            self._settle(kwargs)
        return function(*args, **kwargs)

    def _settle(self, attrs: Dict[str, Any]) -> None:
        """These operators do not show what they drew."""
        if float(attrs.get("p") or 0):
            attrs["p"] = "0"
            self.remarks.add("The dropout between the layers of a fused RNN was off on both sides.")
        if attrs.get("act_type") == "rrelu":
            slope = (float(attrs.get("lower_bound", 0.125)) + float(attrs.get("upper_bound", 0.334))) / 2
            attrs.update(act_type="leaky", slope=str(slope))
            self.remarks.add("rrelu had its mean slope on both sides.")

    # Whole graphs.

    def _module(self, construct: Any, module: Any, symbol: Any, *args: Any, **kwargs: Any) -> None:
        construct(module, self._shared(symbol), *args, **kwargs)

    def _symbol_block(self, construct: Any, block: Any, outputs: Any, inputs: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(outputs, (list, tuple)) and all(isinstance(each, mx.sym.Symbol) for each in outputs):
            outputs = outputs[0] if len(outputs) == 1 else of_kind(mx.sym.Group([*map(classic, outputs)]), outputs[0])
        construct(block, self._shared(outputs), inputs, *args, **kwargs)

    def _shared(self, symbol: Any) -> Any:
        if not isinstance(symbol, mx.sym.Symbol):
            return symbol
        graph = json.loads(classic(symbol).tojson())
        before = json.dumps(graph["nodes"])
        if SHARED_DRAW in before:
            return symbol
        nodes: List[Dict[str, Any]] = []
        moved: List[int] = []

        def add(op: str, name: str, inputs: List[List[int]], attrs: Dict[str, str]) -> List[int]:
            nodes.append({"op": op, "name": name, "inputs": inputs, "attrs": attrs})
            return [len(nodes) - 1, 0, 0]

        for node in graph["nodes"]:
            op, name, attrs = node["op"], node["name"], node.get("attrs", {})
            node["inputs"] = inputs = [[moved[entry[0]], *entry[1:]] for entry in node["inputs"]]
            custom = {"op_type": SHARED_DRAW, "label": name}
            if op == "Dropout" and (self.trains or attrs.get("mode") == "always"):
                mask = add(op, name + "_mask", [add("ones_like", name + "_ones", inputs, {})], attrs)
                add("elemwise_mul", name, [inputs[0], add("Custom", name + "_draw", [mask], custom)], {})
            elif (op.replace("_like", "") in _IN_GRAPHS and _draws_one_array(node)) or op.startswith("_image_random_"):
                add("Custom", name, [add(op, name + "_own", inputs, attrs)], custom)
            else:
                if op in ("RNN", "LeakyReLU") and self.trains:
                    self._settle(attrs)
                nodes.append(node)
            moved.append(len(nodes) - 1)
        if json.dumps(nodes) == before:
            return symbol
        heads = [[moved[entry[0]], *entry[1:]] for entry in graph["heads"]]
        variables = [at for at, node in enumerate(nodes) if node["op"] == "null"]
        rewritten = {"nodes": nodes, "arg_nodes": variables, "heads": heads, "attrs": graph.get("attrs", {})}
        return of_kind(mx.sym.load_json(json.dumps(rewritten)), symbol)


def _draws_one_array(node: Dict[str, Any]) -> bool:
    if node["op"] in ("_power", "_npi_power") or node.get("attrs", {}).get("get_prob") in ("True", "1"):
        return False
    return not _is_unsized({"nodes": [node]})


def _is_unsized(graph: Dict[str, Any]) -> bool:
    """A draw that takes its shape from what follows it, which a custom operator would cut off."""
    node = graph["nodes"][-1]
    if node["inputs"] or node["op"].startswith("_npi"):
        return False
    sizes = node.get("attrs", {}).get("shape", "").strip("()[] ,L").split(",")
    return any(size.strip(" L") in ("", "0", "None") for size in sizes)


def _namespaces(*paths: str) -> List[Any]:
    """Those that this version has, each once."""
    found: Dict[int, Any] = {}
    for root in (mx.nd, mx.sym, mx):
        for path in paths:
            if root is not mx or path.startswith("np"):
                space = root
                for name in filter(None, path.split(".")):
                    space = getattr(space, name, None)
                found[id(space)] = space
    return [space for space in found.values() if space is not None]


def _register(draws: Draws) -> None:
    class Exchange(mx.operator.CustomOp):
        def __init__(self, label: str) -> None:
            super().__init__()
            self.label = label

        def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
            self.assign(out_data[0], req[0], draws.exchanged(self.label, in_data[0]))

        def backward(self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any) -> None:
            self.assign(in_grad[0], req[0], 0)

    class Description(mx.operator.CustomOpProp):
        def __init__(self, label: str) -> None:
            super().__init__(need_top_grad=False)
            self.label = label

        def create_operator(self, ctx: Any, shapes: Any, dtypes: Any) -> Any:
            return Exchange(self.label)

    mx.operator.register(SHARED_DRAW)(Description)
