"""Walks through statements in the order in which they would run. The bodies of functions come last."""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

from . import differences, names
from .expressions import Expressions, parameters
from .findings import Finding
from .scopes import Scope
from .values import Instance, Namespace, Outcome, Own, Real, Settled, Subclass, Text, Value

_EXPECTING = ("suppress", "raises", "assertRaises", "assertRaisesRegex")
_A_PROBE = 3  # statements. A longer `try` that catches everything is there to log errors, not to try an alternative


class Modules(Protocol):
    """The project's own."""

    def find(self, name: str, level: int, importer: str) -> Own | None: ...
    def shadows(self, name: str) -> bool: ...
    def member(self, module: Own, name: str) -> Outcome: ...
    def members(self, module: Own) -> dict[str, Outcome]: ...


def _gives_up(body: list[ast.stmt]) -> bool:
    match body[-1]:
        case ast.Raise() | ast.Expr(ast.Call(ast.Name("exit" | "quit") | ast.Attribute(_, "exit"))):
            return True
    return False


def _is_probe(body: list[ast.stmt]) -> bool:
    others = [each for each in body if not isinstance(each, (ast.Import, ast.ImportFrom))]
    return sum(isinstance(node, ast.stmt) for each in others for node in ast.walk(each)) <= _A_PROBE


def _flags(handlers: list[ast.ExceptHandler]) -> Iterator[tuple[str, Settled]]:
    """Such as `HAS_RTC = False`, which later lines ask before they use what is missing."""
    for statement in (statement for handler in handlers for statement in handler.body):
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(truth)):
                yield name, Settled(None if truth is None else bool(truth))


def _pair_off(targets: list[ast.expr], sources: list[ast.expr]) -> bool:
    return len(targets) == len(sources) and not any(isinstance(each, ast.Starred) for each in (*targets, *sources))


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """A function's own nodes, without those of the scopes inside it."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension)):
            yield child
            yield from _own_nodes(child)


class Statements:
    def __init__(self, scope: Scope, modules: Modules, later: list[Callable[[], None]], base: Value = None) -> None:
        """In the body of a class, `base` is the class."""
        self._scope, self._modules, self._later, self._base = scope, modules, later, base
        self._expressions = Expressions(scope, modules.member)
        self._value = self._expressions.value
        self._outer = scope.names  # which its functions see

    def run(self, body: list[ast.stmt]) -> None:
        with contextlib.ExitStack() as rest:
            for statement in body:
                if self._statement(statement):
                    rest.enter_context(self._scope.muting(True))

    def _statement(self, node: ast.stmt) -> bool:
        """Whether what follows it is only for other installations."""
        assign = self._expressions.assign
        if self._scope.hybrid:
            self._scope.tell(node, differences.in_hybrid_forward(node, self._scope.names))
        match node:
            case ast.Import(aliases):
                for alias in aliases:
                    found = self._module(alias, alias.name)
                    root = alias.name.partition(".")[0]
                    whole = alias.asname or root == alias.name
                    self._expressions.bind(alias.asname or root, found if whole else self._module(alias, root))
            case ast.ImportFrom():
                self._import_from(node)
            case ast.Assign([ast.Tuple(parts)], ast.Tuple(sources)) if _pair_off(parts, sources):
                for part, value in zip(parts, list(map(self._value, sources)), strict=True):
                    assign(part, value)
            case ast.Assign([ast.Name("__all__") as target], ast.List(parts) | ast.Tuple(parts)):
                self._scope.exported = [each.text for each in map(self._value, parts) if isinstance(each, Text)]
                assign(target, None)
            case ast.Assign(targets, source):
                value = self._value(source)
                for target in targets:
                    assign(target, value)
            case ast.AnnAssign(target, _, source):
                assign(target, self._value(source) if source else None)
            case ast.AugAssign(target, _, source):
                self._value(source)
                assign(target, None)
            case ast.If():
                return self._if(node)
            case ast.For(target, source) | ast.AsyncFor(target, source):
                self._value(source)
                assign(target, None)
                self.run(node.body + node.orelse)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._function(node)
            case ast.ClassDef():
                self._class(node)
            case _:
                self._children(node)
        return False

    def _children(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self._value(child)
            elif isinstance(child, ast.stmt):
                self._statement(child)
            elif isinstance(child, (ast.MatchAs, ast.MatchStar)) and child.name:
                self._expressions.bind(child.name, None)
            else:
                self._children(child)

    def _module(self, node: ast.stmt | ast.alias, name: str, level: int = 0) -> Value:
        root = name.partition(".")[0]
        if level or not names.is_opened(name) or self._modules.shadows(root):
            if root == "pandas":  # whose old releases have that method
                self._scope.report.supplied.add("word:iteritems")
            return self._modules.find(name, level, self._scope.place.file)
        return self._expressions.told(node, names.module(name))

    def _import_from(self, node: ast.ImportFrom) -> None:
        if node.module == "__future__" and any(alias.name == "annotations" for alias in node.names):
            self._scope.annotates = False
        source = self._module(node, node.module or "", node.level)
        for alias in node.names:
            if alias.name == "*":
                self._star(source)
                continue
            found = self._expressions.member(source, alias.name)
            if isinstance(found, Finding):
                found = found._replace(raises=ImportError)
            self._expressions.bind(alias.asname or alias.name, self._expressions.told(alias, found))

    def _star(self, source: Value) -> None:
        known = self._scope.names
        if isinstance(source, Real):
            given = names.star(source)
            known.update((name, found) for name, found in given if not (isinstance(found, Finding) and name in known))
        elif isinstance(source, Own):
            known.update(self._modules.members(source))
        else:  # it may bring any name, as pylab brings another `random`
            for name, value in list(known.items()):
                if isinstance(value, Real) and not names.is_regluons(value.name) and value.name != "numpy":
                    known[name] = None
            known["*"] = None

    def _if(self, node: ast.If) -> bool:
        scope, test = self._scope, self._value(node.test)
        if isinstance(node.test, ast.Constant):  # `if False:` puts code aside
            test = Settled(bool(node.test.value))
        before, after, leaves = scope.saved(), [], False
        for body, when in ((node.body, True), (node.orelse, False)):
            scope.restore(before)
            with scope.muting(isinstance(test, Settled) and test.truth is not when):
                self.run(body)
            if test != Settled(not when):
                after.append(scope.saved())
                if isinstance(test, Settled) and body:
                    # A check of a version that raises passes, as a rule.
                    stops = (ast.Return, ast.Continue) if test.truth is None else (ast.Return, ast.Continue, ast.Raise)
                    leaves |= isinstance(body[-1], stops)
        scope.restore(*after)
        return leaves

    def _errors(self, kinds: list[ast.expr]) -> tuple[type, ...]:
        parts = [part for kind in kinds for part in (kind.elts if isinstance(kind, ast.Tuple) else [kind])]
        values = (value.value for value in map(self._value, parts) if isinstance(value, Real))
        return tuple(value for value in values if isinstance(value, type))

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        scope, caught = self._scope, []
        for handler in node.handlers:
            errors = self._errors([handler.type]) if handler.type else (BaseException,)
            is_broad = any(issubclass(Exception, error) for error in errors)
            caught.append(() if _gives_up(handler.body) or (is_broad and not _is_probe(node.body)) else errors)
        with scope.guarded(sum(caught, ())) as guard, contextlib.ExitStack() as rest:
            for statement in node.body:
                self._statement(statement)
                rest.enter_context(scope.muting(guard.sprung))
        with scope.muting(guard.sprung):
            self.run(node.orelse)
        passed = scope.saved()
        for handler, errors in zip(node.handlers, caught, strict=True):
            if handler.name:
                self._expressions.bind(handler.name, None)
            with scope.muting(bool(errors) and not guard.sprung):  # an alternative for other installations
                self.run(handler.body)
        if not guard.sprung:
            scope.restore(scope.saved() | passed)
        else:
            scope.names.update(_flags(node.handlers))
        self.run(node.finalbody)

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        errors: tuple[type, ...] = ()
        for item in node.items:
            self._value(item.context_expr)
            match item.context_expr:
                case ast.Call(ast.Name(name) | ast.Attribute(_, name), kinds) if name in _EXPECTING:
                    errors += self._errors(kinds)
            if item.optional_vars:
                self._expressions.assign(item.optional_vars, None)
        with self._scope.guarded(errors):
            self.run(node.body)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        arguments = (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
        annotations = [node.returns, *(each.annotation for each in arguments)] if self._scope.annotates else []
        for part in filter(None, (*node.decorator_list, *node.args.defaults, *node.args.kw_defaults, *annotations)):
            self._value(part)
        self._expressions.assign(ast.Name(node.name), None)
        hybrid = node.name == "hybrid_forward"
        scope = replace(self._scope, names=self._outer.new_child(), guards=[], hybrid=hybrid or self._scope.hybrid)
        inner, listed = Statements(scope, self._modules, self._later), parameters(node.args)
        for name in listed:
            inner._expressions.bind(name, None)
        if isinstance(self._base, Subclass):
            self._scope.tell(node, differences.of_method(self._base.kind, node.name))
            if listed[:1] == ["self"]:
                scope.names["self"] = Instance(self._base.kind, exact=False)
        if "F" in listed:
            first = listed[0] == "F" or listed[:2] == ["self", "F"]
            scope.names["F"] = self._expressions.if_mxnets(Namespace("first argument" if first else "variable"))
        if hybrid and len(node.args.args) > 1:
            scope.names[listed[1]] = Namespace("hybrid_forward")
        self._later.append(functools.partial(inner._body, node))

    def _body(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        nodes, known = list(_own_nodes(function)), self._scope.names
        own, module = known.maps[0], known.maps[-1]
        shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        for name in stored - shared - own.keys():
            if name in known:  # a local name hides the outer one from the function's first line
                own[name] = None
        self.run(function.body)
        # Later functions see what this one makes of a global name, as when it imports MXNet on demand.
        for name in shared & own.keys():
            module[name] = own[name] if module.get(name) in (None, own[name]) and isinstance(own[name], Real) else None

    def _class(self, node: ast.ClassDef) -> None:
        for part in (*node.decorator_list, *(keyword.value for keyword in node.keywords)):
            self._value(part)
        derived: Value = None
        match [base for base in map(self._value, node.bases) if base != Real("builtins.object", object)]:
            case [Subclass() as base]:
                derived = base
            case [Real(_, type() as kind)] if names.is_regluons_class(kind):
                derived = Subclass(kind)
        inner = Statements(replace(self._scope, names=self._outer.new_child()), self._modules, self._later, derived)
        inner._outer = self._outer
        inner.run(node.body)
        self._expressions.assign(ast.Name(node.name), derived)
