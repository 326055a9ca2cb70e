"""Says what an expression stands for, and reports what is wrong in it on the way."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Callable
from dataclasses import replace

from ... import operator
from . import calls, differences, names, removed
from .findings import Finding
from .scopes import Scope
from .values import Instance, Namespace, Outcome, Own, Real, Settled, Subclass, Text, Value

# Words by which code asks where it runs. What depends on the answer was written with care, and is left alone.
ASKS_WHERE = re.compile(
    r"__version__|version_info|hexversion|platform|is_enabled|TYPE_CHECKING|pypy|(_?is_?|_)?py(thon)?_?[23]\d*"
    r"|_?(py|python|mx|mxnet|np|numpy|pil|pillow)_?ver\w*",
    re.IGNORECASE,
)
_TELL_WHERE = ("sys.version", "os.name", "numpy.version", "platform.system", "importlib.util.find_spec")
_IMPORTS = ("importlib.import_module", "builtins.__import__")


class Expressions:
    def __init__(self, scope: Scope, in_project: Callable[[Own, str], Outcome]) -> None:
        self.scope, self._in_project = scope, in_project
        self._supplied = scope.report.supplied

    def member(self, owner: Value, name: str) -> Outcome:
        match owner:
            case Real():
                return names.attribute(owner, name)
            case Namespace():
                return names.of_namespace(owner, name)
            case Instance():
                return names.of_instance(owner, name)
            case Own():
                return self._in_project(owner, name)
        return owner if owner == Settled(None) else None

    def told(self, node: ast.stmt | ast.expr | ast.alias, outcome: Outcome) -> Value:
        if isinstance(outcome, Finding):
            self.scope.tell(node, outcome)
            return None
        return outcome

    def bind(self, name: str, value: Outcome) -> None:
        if name in removed.BUILTINS:
            self._supplied.add(f"name:{self.scope.place.file}:{name}")
        self.scope.names[name] = value

    def if_mxnets(self, F: Namespace) -> Namespace | None:
        """An unknown `F` counts only in code that has imported MXNet."""
        imported = (value for value in self.scope.names.values() if isinstance(value, Real))
        return F if any(names.is_regluons(value.name) for value in imported) else None

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self._supplied.add(f"word:{name}")
                self.bind(name, self.if_mxnets(Namespace("variable")) if name == "F" and value is None else value)
            case ast.Attribute(owner, name):
                self._supplied.add(f"word:{name}")
                self.scope.names[f".{name}"] = None
                if isinstance(self.value(owner), Real):
                    self._supplied.add(f"lent:{name}")
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self.assign(part, None)
            case ast.Starred(inner):
                self.assign(inner, None)
            case _:
                self.value(target)

    def value(self, node: ast.expr) -> Value:
        if self.scope.hybrid:
            self.scope.tell(node, differences.in_hybrid_forward(node, self.scope.names))
        match node:
            case ast.Name(name):
                return self._name(node, name)
            case ast.Attribute(owner, name):
                holder = self.value(owner)
                found = self.told(node, self.member(holder, name))
                asks = ASKS_WHERE.fullmatch(name) or (isinstance(found, Real) and found.name in _TELL_WHERE)
                if name == "__dict__" and isinstance(holder, (Real, Namespace)):
                    return Settled(None)
                return Settled(None) if asks else found
            case ast.Constant(str(text)):
                if text.startswith("_"):  # as for setattr, hasattr or __slots__
                    self._supplied.add(f"word:{text}")
                return Text(text)
            case ast.Constant():
                return None
            case ast.Compare(left, [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
                value = self.value(left)
                if value == Settled(False):  # what `getattr` gave for a missing name, or a handler set
                    return Settled(isinstance(op, ast.Is))
                return value if value == Settled(None) else None
            case ast.Call():
                return self._call(node)
            case ast.NamedExpr(target, inner):
                self.assign(target, value := self.value(inner))
                return value
            case ast.IfExp(test, first, second):
                return self._either(self.value(test), first, second)
            case ast.BoolOp(op, parts):
                return self._all_or_any(parts, isinstance(op, ast.Or))
            case ast.UnaryOp(ast.Not(), inner):
                value = self.value(inner)
                return Settled(None if value.truth is None else not value.truth) if isinstance(value, Settled) else None
            case ast.Lambda() | ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self._inner_scope(node)
                return None
        values = [self.value(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        if isinstance(node, ast.Compare) and self.scope.hybrid:
            self.scope.tell(node, differences.of_test(values))
        return Settled(None) if Settled(None) in values else None

    def _name(self, node: ast.expr, name: str) -> Value:
        known = self.scope.names
        if name in known:
            value = self.told(node, known[name])
            return Settled(None) if name != "platform" and ASKS_WHERE.fullmatch(name) else value
        if hasattr(builtins, name):
            return Real(f"builtins.{name}", getattr(builtins, name))
        if name in removed.BUILTINS and "*" not in known:
            self.scope.tell(node, removed.builtin(name, self.scope.place.file))
        return None

    def _either(self, test: Value, first: ast.expr, second: ast.expr) -> Value:
        values = []
        for branch, when in ((first, True), (second, False)):
            with self.scope.muting(isinstance(test, Settled) and test.truth is not when):
                values.append(self.value(branch))
        if isinstance(test, Settled) and test.truth is not None:
            return values[0] if test.truth else values[1]
        return values[0] if values[0] == values[1] else None

    def _all_or_any(self, parts: list[ast.expr], decisive: bool) -> Value:
        values: list[Value] = []
        for part in parts:
            with self.scope.muting(Settled(decisive) in values or Settled(None) in values):
                values.append(self.value(part))
        for answer in (Settled(decisive), Settled(None)):
            if answer in values:
                return answer
        return values[0] if all(value == values[0] for value in values) else None

    def _inner_scope(self, node: ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> None:
        inner = Expressions(replace(self.scope, names=self.scope.names.new_child()), self._in_project)
        if isinstance(node, ast.Lambda):
            for default in filter(None, (*node.args.defaults, *node.args.kw_defaults)):
                self.value(default)
            for parameter in parameters(node.args):
                inner.bind(parameter, None)
            inner.value(node.body)
            return
        for loop in node.generators:
            inner.value(loop.iter)
            inner.assign(loop.target, None)
            for test in loop.ifs:
                inner.value(test)
        for part in (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,):
            inner.value(part)

    def _call(self, call: ast.Call) -> Value:
        callee = self.value(call.func)
        arguments: dict[int | str, Value] = {at: self.value(each) for at, each in enumerate(call.args)}
        arguments |= {keyword.arg or "**": self.value(keyword.value) for keyword in call.keywords}
        self.scope.tell(call, removed.dict_method(call))
        for finding in calls.findings(callee, call, arguments):
            self.scope.tell(call, finding)
        for finding in differences.of_call(callee, call, arguments, self.scope.hybrid):
            self.scope.tell(call, finding)
        match call.func, arguments.get(0):
            case ast.Attribute(_, "importorskip") | ast.Name("importorskip"), Text(name) if names.is_opened(name):
                return found if isinstance(found := names.module(name), Real) else None
        if isinstance(callee, Subclass):
            return Instance(callee.kind, exact=False)
        if isinstance(callee, Real) and isinstance(callee.value, type) and names.is_regluons_class(callee.value):
            return Instance(callee.value, exact=True)
        if isinstance(callee, Real) and (result := self._by_name(callee, call, list(arguments.values()))):
            return result
        return Settled(None) if Settled(None) in (callee, *arguments.values()) and not call.keywords else None

    def _by_name(self, callee: Real, call: ast.Call, arguments: list[Value]) -> Value:
        """Functions that take a name as a string, and others that tell what there is."""
        match callee.name, arguments:
            case "builtins.hasattr", [Real() | Namespace() as owner, Text(name)]:
                found = self.member(owner, name)
                return Settled(None if found is None else not isinstance(found, Finding))
            case ("builtins.getattr", [Real() | Namespace() as owner, Text(name), *default]):
                found = self.member(owner, name)
                return Settled(False) if default and isinstance(found, Finding) else self.told(call, found)
            case "builtins.setattr", [Real(), Text(name), _]:
                self._supplied.add(f"lent:{name}")
            case "builtins.dir" | "builtins.vars", [Real() | Namespace()]:
                return Settled(None)
            case "builtins.isinstance", _ if self.scope.hybrid:
                self.scope.tell(call, differences.of_test(arguments))
            case function, [Text(name)] if function in _IMPORTS and names.is_opened(name):
                found = self.told(call, names.module(name))
                return found if function == _IMPORTS[0] or "." not in name else None
            case _, [Text(name)] if callee.value is operator.register:
                self._supplied.add(f"custom:{name}")
        return None


def parameters(arguments: ast.arguments) -> list[str]:
    listed = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg)
    return [parameter.arg for parameter in listed if parameter]
