"""Finds the checks in a module's syntax tree, and puts a switch from `probe.py` on each."""

import ast
import re

PACKAGES = ("jobs", "view", "policy")
_CHECKING_CALL = re.compile(r"_?(require|check|stop_if|protect)(_\w+)?")
# A filter on whether a verdict `is None` only picks what to read.
_ABOUT_HIDDEN_MAIL = re.compile(
    r"^(?!.* is None\)?$).*(withh|hidden|inside|shown|verdict|\bown\b|\bsent$|label_id in)"
)


def _probe(function, name, *arguments):
    target = ast.Attribute(ast.Name("_probe", ast.Load()), function, ast.Load())
    return ast.Call(target, [ast.Constant(name), *arguments], [])


def _called(node):
    node = node.value if isinstance(node, ast.Await) else node
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


def _raises(block):
    return bool(block) and isinstance(block[-1], ast.Raise)


class Switches(ast.NodeTransformer):
    """`found` gives each check's line by its name, which an edit elsewhere does not change."""

    def __init__(self, module):
        self.found = {}
        self._module = module
        self._function = ""

    def _name(self, node):
        name = f"{self._module.as_posix()} {self._function}: {ast.unparse(node)[:90]}"
        while name in self.found:
            name += " (again)"
        self.found[name] = node.lineno
        return name

    def _condition(self, node, fires_on):
        return _probe("condition", self._name(node), node, ast.Constant(fires_on))

    def visit_FunctionDef(self, node):
        outer, self._function = self._function, node.name
        self.generic_visit(node)
        self._function = outer
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_If(self, node):
        if _raises(node.body) or "reasons" in self._function + ast.unparse(node.test):
            node.test = self._condition(node.test, True)
        elif _raises(node.orelse):
            node.test = self._condition(node.test, False)
        return self.generic_visit(node)

    def visit_IfExp(self, node):
        if "reasons" in self._function:
            node.test = self._condition(node.test, ast.unparse(node.body) != "[]")
        return self.generic_visit(node)

    def visit_For(self, node):
        if _raises(node.body[:1]):
            node.body = [ast.If(_probe("reached", self._name(node.iter)), node.body, [])]
            return node
        return self.generic_visit(node)

    def visit_comprehension(self, node):
        if self._module.parts[0] == "view":
            node.ifs = [
                self._condition(each, False)
                if _ABOUT_HIDDEN_MAIL.search(ast.unparse(each))
                else each
                for each in node.ifs
            ]
        return self.generic_visit(node)

    def visit_Expr(self, node):
        if not _CHECKING_CALL.fullmatch(_called(node.value)):
            return self.generic_visit(node)
        name = self._name(node.value)
        watched = ast.With([ast.withitem(_probe("watching", name))], [node])
        return ast.If(_probe("is_on", name), [watched], [])

    def visit_Call(self, node):
        if _called(node) == "require_all":
            return _probe("require_all", self._name(node), node.func, *node.args)
        return self.generic_visit(node)


def with_switches(package):
    """Yield each module that has checks: its relative path, its new source, and the checks."""
    for path in sorted(file for each in PACKAGES for file in (package / each).glob("*.py")):
        switches = Switches(module := path.relative_to(package))
        tree = switches.visit(ast.parse(path.read_text("utf-8")))
        if switches.found:
            source = ast.unparse(ast.fix_missing_locations(tree))
            yield module, f"from guards import probe as _probe\n{source}\n", switches.found
