"""Three ways in which a user's class can stand for a built-in part without changing it."""

import copy

import attrs

import treesearch as ts


def subclassed(part):
    """An instance of an empty subclass."""
    subclass = type("Mine", (type(part),), {})
    fields = attrs.fields(type(part))
    return subclass(**{field.alias: copy.copy(getattr(part, field.name)) for field in fields})


class _Forwarding:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


class _ForwardingFunction(_Forwarding):
    def __call__(self, *arguments):
        return self.inner(*arguments)


def forwarding(part):
    """A wrapper that hands on every attribute."""
    return _ForwardingFunction(part) if callable(part) else _Forwarding(part)


def delegating(part):
    """A class with methods of its own, which only call the part's."""
    methods = ("sites", "apply", "propose", "search", "choose", "violations", "__call__")
    names = [name for name in methods if hasattr(part, name)]
    if not names:  # An evaluation is all attributes.
        return forwarding(part)
    members = {name: _calling(getattr(part, name)) for name in names}
    # These say what the part does with the rows or the tree, so a wrapper must repeat them.
    for name in ("name", "needs"):
        if hasattr(part, name):
            members[name] = getattr(part, name)
    if isinstance(part, ts.Regrow):
        members["effect"] = "rewrite"
    return type("Delegating", (), members)()


def _calling(method):
    return lambda self, *arguments: method(*arguments)


def with_one_part_swapped(method, swap):
    """Yield the method with each of its parts in turn replaced by ``swap(part)``."""
    for at, operator in enumerate(method.operators):
        operators = [*method.operators[:at], swap(operator), *method.operators[at + 1 :]]
        yield attrs.evolve(method, operators=operators)
    members = [swap(member) for member in method.evaluations]
    yield attrs.evolve(method, evaluation=members if len(members) > 1 else members[0])
    for name in ("strategy", "selection", "teacher"):
        if getattr(method, name) is not None:
            yield attrs.evolve(method, **{name: swap(getattr(method, name))})
    if method.finish:
        yield attrs.evolve(method, finish=[swap(step) for step in method.finish])
