"""Bytecode changes with each Python, and a read that is taken for bookkeeping would mean a stale answer."""

import pytest

from regluon._hybrid import bytecode

BOOKKEEPING = [
    *("self.n += 1", "self.n = self.n + x", "self.a.n += 1", "self.n['k'] += 1", "self.n[x] = 2", "self.n.append(x)"),
    *("n += 1", "n = n + 1", "n[0] += 1", "n.add(x)", "if x:\n        self.n += 1", "self.n += 1; self.m = 2"),
    "for _ in x:\n        self.n += 1",
]
READS = [
    *("return self.n", "self.n += 1; return self.n", "self.n = k = self.n + 1", "k = self.n = self.n + 1", "return n"),
    *("self.n = (k := self.n + 1)", "self.n, k = self.n + 1, 2", "k, self.n = self.n, 1", "self.n, k = 1, self.n"),
    *("self.m = self.n", "self.m[self.n] = 1", "self.m.append(self.n)", "if self.n: self.n = 0", "self.n = x(self.n)"),
    *("return lambda: self.n", "return [n for _ in x]", "return getattr(self, 'n')", "k = self.n; k[0] += 1"),
    *("self.n[0] += 1; return self.n[0]", "x[0] = n", "return self.n.pop()"),
]


@pytest.mark.parametrize("statement", BOOKKEEPING + READS)
def test_reads_are_told_from_bookkeeping(statement):
    code = compile(f"def forward(self, x):\n    global n\n    {statement}", "<test>", "exec").co_consts[0]
    found = [use.role == "read" for use in bytecode.uses(code) if use.name == "n"]
    assert found and any(found) == (statement in READS)
