"""Symbol: some outputs of a graph that has not run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._compiler import backends
from .._core.context import Context, ContextLike
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentError, ArgumentTypeError, OutOfRangeError, UnsupportedError, suggestion
from .._formats.files import Path, writing
from .._frontend.argument_types import Integers
from .._frontend.methods import Arithmetic, Methods, shape_argument
from .._graph import VARIABLE, Node, Value, upstream
from .._ops.registry import OPERATORS
from ..base import NotImplementedForSymbol
from ..ndarray import NDArray
from . import _binding, _dtypes, _fusing, _infer, _json, _run
from ._executor import Executor
from ._node import output_name
from ._types import BoundArrays, GradReq, Groups, ShapeLike
from ._upgrade import STATE_NOTE

# Signs reach some operators by an alias, and automatic names come from it.
_SIGN_SPELLINGS = {"elemwise_add": "_plus", "elemwise_sub": "_minus", "elemwise_mul": "_mul", "elemwise_div": "_div"}
_SCALAR_SIGNS = ("plus", "minus", "rminus", "mul", "div", "rdiv", "mod", "rmod", "power", "maximum", "minimum", "hypot")
_SIGN_SPELLINGS |= {f"_{sign}_scalar": f"_{sign}scalar" for sign in _SCALAR_SIGNS}


class Symbol(Methods):
    """A symbolic expression, built from `sym.var` and the operators of `sym`."""

    __array_ufunc__ = None  # NumPy would take a Symbol for a sequence
    _TRAILING = ("name", "attr", "out")
    _backend: str | None = None

    def __init__(self, handle: Sequence[Value] | None) -> None:
        self._values = [] if handle is None else list(handle)  # the Symbols in MXNet's pickles begin blank

    @property
    def handle(self) -> Sequence[Value]:
        """What `Symbol()` takes, where MXNet gave a C pointer."""
        return tuple(self._values)

    def _node(self) -> Node | None:
        first = self._values[0].node
        return first if all(value.node is first for value in self._values) else None

    @property
    def name(self) -> str | None:
        """The name of the node that computes it; None for a group."""
        node = self._node()
        return node.name if node else None

    def __repr__(self) -> str:
        return f"<Symbol {self.name or 'group [' + ', '.join(str(v.node.name) for v in self._values) + ']'}>"

    def as_np_ndarray(self) -> _numpy._Symbol:
        """The same outputs as a symbol of NumPy mode."""
        return _numpy._Symbol(self._values)

    # Its outputs.

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Symbol]:
        return (Symbol([value]) for value in self._values)

    def __getitem__(self, index: int | str | slice) -> Symbol:
        """An output, by position or by name. To index its elements, use slice or take."""
        if isinstance(index, slice):
            return Symbol(self._values[index])
        if isinstance(index, str):
            names = self.list_outputs()
            if names.count(index) != 1:
                problem = "several outputs" if index in names else "no output"
                raise ArgumentError(
                    f"The symbol has {problem} named {index!r}.{suggestion(index, set(names) - {index})}"
                )
            index = names.index(index)
        if not isinstance(index, (int, np.integer)):
            raise ArgumentTypeError("Brackets on a Symbol choose an output. To index elements, use slice or take.")
        if not -len(self) <= index < len(self):
            raise OutOfRangeError(f"The symbol has {len(self)} outputs, so there is no output {index}.")
        return Symbol([self._values[index]])

    def list_outputs(self) -> list[str]:
        return [output_name(value) for value in self._values]

    def get_internals(self) -> Symbol:
        """A group of every value in the graph."""
        return Symbol([value for node in upstream(self._values) for value in node.outputs])

    def get_children(self) -> Symbol | None:
        """A group of the inputs of the nodes that compute it; None for a variable."""
        inputs = [value for node in dict.fromkeys(value.node for value in self._values) for value in node.operands()]
        return Symbol(inputs) if inputs else None

    # Its inputs.

    def _variables(self) -> tuple[list[Node], list[Node]]:
        """The arguments, and the auxiliary states."""
        nodes = upstream(self._values)
        states = {
            node.inputs[position].node
            for node in nodes
            if node.op != VARIABLE
            for position in OPERATORS[node.op].aux_positions(node.attrs)
        }
        variables = [node for node in nodes if node.op == VARIABLE]
        states.update(node for node in variables if STATE_NOTE in node.notes)
        return [node for node in variables if node not in states], [node for node in variables if node in states]

    def list_inputs(self) -> list[str]:
        return [str(node.name) for node in upstream(self._values) if node.op == VARIABLE]

    def list_arguments(self) -> list[str]:
        return [str(node.name) for node in self._variables()[0]]

    def list_auxiliary_states(self) -> list[str]:
        return [str(node.name) for node in self._variables()[1]]

    def __call__(self, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> Symbol:
        """A copy with other symbols in place of its arguments, given in order or by name."""
        given = _infer.by_name(self.list_arguments(), args, kwargs, self.list_inputs())
        if not all(isinstance(symbol, Symbol) and len(symbol) == 1 for symbol in given.values()):
            raise ArgumentTypeError("A symbol is composed with Symbols of one output each. To run it, use eval().")
        twins: dict[Value, Value] = {}
        for node in upstream(self._values):
            if node.op == VARIABLE:
                twins[node.outputs[0]] = given[node.name]._values[0] if node.name in given else node.outputs[0]
            else:
                twin = Node(node.op, [twins.get(value) for value in node.inputs], node.attrs, node.name, {**node.notes})
                twins.update((value, twin.add_output()) for value in node.outputs)
        result = Symbol([twins[value] for value in self._values])
        if name and (head := result._node()) and head.op != VARIABLE:
            head.name = name
        return result

    def _compose(self, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> None:
        self._values = self(*args, name=name, **kwargs)._values

    # Attributes.

    def list_attr(self, recursive: bool = False) -> dict[str, str]:
        """The attributes of the node that computes it, as text."""
        if recursive:
            raise UnsupportedError("list_attr(recursive=True) is not supported, as in MXNet. Use attr_dict().")
        node = self._node()
        return _json.listed_attributes(node) if node else {}

    def _set_attr(self, **notes: str) -> None:
        """Annotate its node, as in `_set_attr(mirror_stage="True")`, which many model definitions do."""
        node = self._node()
        if node is None or not all(isinstance(text, str) for text in notes.values()):
            raise ArgumentError("_set_attr takes strings, and a symbol that is not a group.")
        node.notes.update((_json.note_name(key), text) for key, text in notes.items())

    def attr(self, key: str) -> str | None:
        attrs = self.list_attr()
        return attrs.get(key, attrs.get(f"__{key}__"))

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """The attributes of every node that has some, by the node's name."""
        return {str(node.name): attrs for node in upstream(self._values) if (attrs := _json.listed_attributes(node))}

    def debug_str(self) -> str:
        """Its outputs and nodes, as text to read."""
        return _json.listing(self._values)

    # Inference and evaluation.

    def infer_shape(self, *args: ShapeLike, **kwargs: ShapeLike) -> tuple[Any, Any, Any]:
        """From some arguments' shapes, those of all arguments, outputs and auxiliary states; or three Nones."""
        return _infer.shapes(self._values, *self._variables(), args, kwargs, partial=False)

    def infer_shape_partial(self, *args: ShapeLike, **kwargs: ShapeLike) -> tuple[Any, Any, Any]:
        """Like `infer_shape`, with () for each shape that cannot be worked out."""
        return _infer.shapes(self._values, *self._variables(), args, kwargs, partial=True)

    def infer_type(self, *args: DTypeLike, **kwargs: DTypeLike) -> tuple[Any, Any, Any]:
        """From some arguments' dtypes, those of all arguments, outputs and auxiliary states; or three Nones."""
        found = self.infer_type_partial(*args, **kwargs)
        return (None, None, None) if any(dtype is None for group in found for dtype in group) else found

    def infer_type_partial(self, *args: DTypeLike, **kwargs: DTypeLike) -> tuple[Any, Any, Any]:
        """Like `infer_type`, with None for each dtype that cannot be worked out."""
        return _dtypes.dtypes(self._values, *self._variables(), args, kwargs)

    def eval(self, ctx: ContextLike = None, **kwargs: NDArray) -> list[NDArray]:
        """Compute the outputs from an NDArray for each input. Arrays that the graph does not read may be among them."""
        return _run.evaluate_on(self._values, kwargs, ctx)

    def bind(
        self,
        ctx: Context,
        args: BoundArrays,
        args_grad: BoundArrays | None = None,
        grad_req: GradReq = "write",
        aux_states: BoundArrays | None = None,
        group2ctx: Groups = None,
        shared_exec: Executor | None = None,
    ) -> Executor:
        """An executor that works on the given arrays: lists in the order of `list_arguments()`, or dicts by name."""
        return Executor(_binding.bind(self, ctx, args, args_grad, grad_req, aux_states, group2ctx), shared_exec)

    def simple_bind(
        self,
        ctx: Context,
        grad_req: GradReq = "write",
        type_dict: Mapping[str, DTypeLike] | None = None,
        stype_dict: dict[str, str] | None = None,
        group2ctx: Groups = None,
        shared_arg_names: Sequence[str] | None = None,
        shared_exec: Executor | None = None,
        shared_buffer: dict[str, NDArray] | None = None,
        **kwargs: Any,
    ) -> Executor:
        """An executor with arrays of zeros, whose shapes follow from those given by name.

        `shared_exec` lends its auxiliary states and `shared_arg_names`. Other arrays reuse `shared_buffer`'s memory.
        """
        shared = shared_exec._binding if isinstance(shared_exec, Executor) else None  # Executor refuses anything else
        binding = _binding.allocate(
            self, ctx, grad_req, type_dict, stype_dict, group2ctx, shared_arg_names, shared, shared_buffer, kwargs
        )
        return Executor(binding, shared_exec)

    def gradient(self, wrt: Sequence[str]) -> Symbol:
        """Not supported, as in MXNet."""
        raise UnsupportedError("Symbol.gradient is not supported, as in MXNet. Bind the symbol, and call backward().")

    def get_backend_symbol(self, backend: str) -> Symbol:
        """The same graph, whose Executors and SymbolBlocks use "inductor" or "onnxruntime". MXNet's names are hints."""
        fuses = str(backend).lower() == "mkldnn_quantize"  # the step before `contrib.quantization.quantize_model`
        twin = type(self)(_fusing.fused(self._values) if fuses else self._values)
        twin._backend = backends.chosen(backend)
        return twin

    def optimize_for(
        self,
        backend: str,
        args: BoundArrays | None = None,
        aux: BoundArrays | None = None,
        ctx: ContextLike = None,
        shape_dict: Mapping[str, ShapeLike] | None = None,
        type_dict: Mapping[str, DTypeLike] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        skip_infer: bool = False,
        **kwargs: object,
    ) -> Symbol:
        """Like `get_backend_symbol`. The other arguments were hints for the backend."""
        return self.get_backend_symbol(backend)

    # Files.

    def tojson(self, remove_amp_cast: bool = True) -> str:
        """The graph in MXNet's JSON format."""
        return _json.dump(self._values, remove_amp_cast)

    def save(self, fname: Path, remove_amp_cast: bool = True) -> None:
        """Write the graph as a `-symbol.json` file."""
        with writing(fname) as file:
            file.write(self.tojson(remove_amp_cast).encode())

    def __reduce__(self) -> tuple[object, ...]:
        return load_json, (self.tojson(remove_amp_cast=False),)

    # Operators.

    def _arithmetic(self, forms: Arithmetic, other: object, reverse: bool = False) -> Any:
        if isinstance(other, Symbol):
            op, operands, attrs = forms.same_shape, (other, self) if reverse else (self, other), {}
        elif isinstance(other, (int, float, np.number)):
            op, attrs = forms.reverse if reverse else forms.scalar, {"scalar": other}
            operands = (self,)  # type: ignore[assignment]
        elif isinstance(other, (Methods, np.ndarray)):
            raise ArgumentTypeError("Cannot combine a Symbol with an array. Make the array a variable or a parameter.")
        else:
            return NotImplemented
        return _build.call(op, operands, attrs, _SIGN_SPELLINGS.get(op.name, op.name))

    def reshape(self, *sizes: Integers, shape: ShapeLike = None, **kwargs: object) -> Symbol:
        """Another shape, in which 0, -1, -2, -3 and -4 stand for sizes taken from the input."""
        return self._namespace.reshape(self, shape=shape_argument(sizes, shape), **kwargs)

    def astype(self, dtype: DTypeLike, **kwargs: object) -> Symbol:
        return self._namespace.cast(self, dtype=dtype, **kwargs)

    # A symbol has no memory, so `inplace` is only a hint.

    def flatten(self, inplace: bool = False, **kwargs: object) -> Symbol:
        """Join all axes but the first."""
        return self._namespace.flatten(self, **kwargs)

    def expand_dims(self, axis: int, inplace: bool = False, **kwargs: object) -> Symbol:
        """Insert an axis of size 1."""
        return self._namespace.expand_dims(self, axis=axis, **kwargs)

    def squeeze(self, axis: Integers | None = None, inplace: bool = False, **kwargs: object) -> Symbol:
        """Drop axes of size 1."""
        return self._namespace.squeeze(self, axis=axis, **kwargs)

    def _needs_values(self, *args: object, **kwargs: object) -> Any:
        raise NotImplementedForSymbol(
            "A Symbol has no values to read, copy or branch on. "
            "Call the block with NDArrays: after hybridize() it is compiled all the same."
        )

    __bool__ = asnumpy = asscalar = wait_to_read = copy = as_in_context = detach = backward = _needs_values


def load_json(json_str: str) -> Symbol:
    """A symbol from the text of a `-symbol.json` file."""
    if not isinstance(json_str, (str, bytes)):
        raise ArgumentTypeError(f"load_json takes JSON text, got {type(json_str).__name__}. For a file, use load.")
    return Symbol(_json.parse(json_str, "The text"))


from . import _build, _numpy  # noqa: E402  (they make Symbols, so they come last)
