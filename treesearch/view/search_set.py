"""The searches that `draw_paths`, `draw_landscape` and `explore` show: run here, or already run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

from attrs import evolve, frozen

from treesearch.core.errors import LimitError, MethodError
from treesearch.core.trace import Trace
from treesearch.data.dataset import Data
from treesearch.fitting.evidence import Evidence, conformed
from treesearch.metrics.metric import MetricLike
from treesearch.pruning.catalogue import as_method
from treesearch.pruning.method import Method
from treesearch.pruning.prune import prune
from treesearch.pruning.running import Result
from treesearch.study.design import distinct
from treesearch.tree.tree import Tree
from treesearch.view.changes import changes
from treesearch.view.colours import METHOD_COLOURS
from treesearch.view.limits import MAX_FOLLOWED_NODES
from treesearch.view.scoring import TreeScorer
from treesearch.view.trails import Edge, Stop, Traced, Trail, trace_of, traced_trail

TreeOrSearches: TypeAlias = Tree | Traced | Sequence[Traced] | Mapping[str, Traced]
"""A tree to run methods on, or searches that have been run."""
_MethodOrResult: TypeAlias = str | Method | Traced
MethodsOrResults: TypeAlias = (
    _MethodOrResult | Sequence[_MethodOrResult] | Mapping[str, _MethodOrResult]
)
"""Methods to run on a tree, or results of pruning it."""


@runtime_checkable
class CommitteeState(Protocol):
    """A state of ensemble selection, which lies in a layer above this one."""

    @property
    def members(self) -> Sequence[int]:
        """The positions in the pool of the members chosen, repeated if chosen again."""

    @property
    def pool(self) -> Sequence[object]:
        """The names of all that could be chosen."""


@runtime_checkable
class SizedInNodes(Protocol):
    """A state whose size is its number of nodes, as a sum of trees is."""

    @property
    def n_nodes(self) -> int: ...


@frozen(eq=False)
class SearchSet:
    """Some searches that are shown together.

    Attributes:
        trails: The way that each took.
        evidence: The tree that they start from, with its rows. None unless they are over trees.
        scorer: What their trees are scored by. None unless they are over trees.
        colours: The colour of each, in order.
    """

    trails: list[Trail]
    evidence: Evidence | None = None
    scorer: TreeScorer | None = None
    colours: Sequence[str] = METHOD_COLOURS

    @property
    def units(self) -> tuple[str, str]:
        """What a size counts, in the singular and in the plural."""
        if self.evidence is not None:
            return "leaf", "leaves"
        start = self.trails[0].start
        if isinstance(start, CommitteeState):
            return "member", "members"
        if isinstance(start, SizedInNodes):
            return "node", "nodes"
        return "in size", "in size"

    @property
    def size_title(self) -> str:
        """The title of an axis of sizes."""
        _, plural = self.units
        return plural.removeprefix("in ")

    def size_words(self, size: int) -> str:
        """A size with its unit, such as "3 leaves"."""
        singular, plural = self.units
        return f"{size:,} {singular if size == 1 else plural}"

    @property
    def notes(self) -> list[str]:
        """What a reader should be told of any of the searches."""
        return [note for trail in self.trails for note in trail.notes]


class _Named(NamedTuple):
    """A method or a search that the user gave, its name, and the Python that refers to it."""

    name: str
    item: object
    code: str


def gather_searches(
    subject: TreeOrSearches,
    methods: MethodsOrResults,
    train: Data | None,
    holdout: Data | None,
    metric: MetricLike,
) -> SearchSet:
    """Run the methods on a tree, or read searches that have been run."""
    if isinstance(subject, Tree):
        evidence = conformed(subject, train, holdout)
        scorer = TreeScorer.of(evidence, metric)
        named = _with_names(methods or [], one="methods", several="methods")
        trails = [_trail_from(evidence.tree, method, train, holdout) for method in named]
        return SearchSet(trails, evidence, scorer)
    if methods:
        raise MethodError(
            f"methods need a Tree to start from; got {type(subject).__name__}. Give a tree and "
            "methods, or a traced search alone"
        )
    return _read_searches(subject, train, holdout, metric)


def _read_searches(
    searches: object, train: Data | None, holdout: Data | None, metric: MetricLike
) -> SearchSet:
    """Searches that have been run. Those over trees must all start from the same tree."""
    named = _with_names(searches, one="result", several="results")
    if not named:
        raise MethodError("there is nothing to show; give a tree, or at least one traced search")
    trails = [traced_trail(search, name, code) for name, search, code in named]

    trees = [trail.start for trail in trails if isinstance(trail.start, Tree)]
    if not trees:
        if train is not None or holdout is not None or metric != "error":
            raise MethodError(
                "a search that is not over trees is shown by its own f; "
                "leave out train=, holdout= and metric="
            )
        return SearchSet(trails)
    if len(trees) < len(trails) or not all(_has_same_tests(tree, trees[0]) for tree in trees):
        raise MethodError("these searches start from different places; show each by itself")
    evidence = conformed(trees[0], train, holdout)
    return SearchSet(trails, evidence, TreeScorer.of(evidence, metric))


def _has_same_tests(state: object, tree: Tree) -> bool:
    """Whether a state is this tree, though perhaps with other rows counted in it."""
    # A tree's hash is that of its tests, while == would compare the counts too.
    return isinstance(state, Tree) and hash(state) == hash(tree)


def check_path_count(count: int) -> None:
    """Refuse more paths than there are colours for."""
    if count > len(METHOD_COLOURS):
        raise MethodError(f"{count} paths cannot be told apart; draw up to {len(METHOD_COLOURS)}")


def _with_names(items: object, *, one: str, several: str) -> list[_Named]:
    """Give distinct names to a mapping's values, to a list's items, or to a lone item.

    The code that a page shows calls a lone item ``one``, and a mapping or a list ``several``.
    """
    if isinstance(items, Mapping):
        listed = [_Named(str(key), item, f"{several}[{key!r}]") for key, item in items.items()]
    elif isinstance(items, Sequence) and not isinstance(items, str):
        listed = [_Named(_name(item), item, f"{several}[{at}]") for at, item in enumerate(items)]
    else:
        listed = [_Named(_name(items), items, one)]
    check_path_count(len(listed))

    by_name: dict[str, _Named] = {}
    for named in listed:
        name = distinct(named.name, by_name)
        by_name[name] = named._replace(name=name)
    return list(by_name.values())


def _name(item: object) -> str:
    if isinstance(item, Method):
        return item.name or "method"
    return item if isinstance(item, str) else "search"


def _trail_from(tree: Tree, named: _Named, train: Data | None, holdout: Data | None) -> Trail:
    """The trail of a method, which is run on the tree now, or of an earlier search from it."""
    name, search, code = named
    if not isinstance(search, Result | Trace):
        method_code = repr(search) if isinstance(search, str) else code
        search = _prune_with_trace(tree, as_method(search), train, holdout)
        code = _prune_call(method_code, search, train, holdout)

    trace = trace_of(search)
    if trace is None:
        assert isinstance(search, Result)
        return evolve(_untraced_trail(tree, search.tree, name, code), curve=search.curve)
    if not _has_same_tests(trace.start, tree):
        raise MethodError(
            f"the search {name!r} did not start from this tree; give the tree that was pruned"
        )
    trail = traced_trail(search, name, code)
    if trace.start != tree:
        trail.notes.append(f"Until its last step, {name} counts a teacher's or reweighted rows.")
    return trail


def _prune_with_trace(
    tree: Tree, method: Method, train: Data | None, holdout: Data | None
) -> Result:
    """A method's result, with a trace unless the tree or the search is too large for one."""
    if tree.n_nodes <= MAX_FOLLOWED_NODES:
        with suppress(LimitError):
            return prune(tree, method, train=train, holdout=holdout, trace=True)
    return prune(tree, method, train=train, holdout=holdout)


def _prune_call(method_code: str, result: Result, train: Data | None, holdout: Data | None) -> str:
    """The line of Python that gives this result."""
    arguments = ["tree", method_code]
    if train is not None:
        arguments.append("train=train")
    if holdout is not None:
        arguments.append("holdout=holdout")
    if result.trace is not None:
        arguments.append("trace=True")
    return f"ts.prune({', '.join(arguments)})"


def _untraced_trail(start: Tree, end: Tree, name: str, code: str) -> Trail:
    """A trail of one step, for a search of which only the result is known."""
    if end.schema.classes != start.schema.classes or end.schema.features != start.schema.features:
        raise MethodError(f"the result {name!r} is of other data; give the tree that was pruned")
    edge = Edge(
        operator="search",
        words="the whole search",
        size=end.n_leaves,
        reason="its moves were not recorded",
        rewrites=bool(changes(start, end).rebuilt),
    )
    stops = [Stop(start, start.n_leaves), Stop(end, end.n_leaves, 0, edge, ".tree")]
    note = (
        f"{name} is shown as one step. Moves are followed in a trace, on trees of up to "
        f"{MAX_FOLLOWED_NODES:,} nodes."
    )
    return Trail(name, code, stops, length=2, end=1, trace=None, notes=[note])
