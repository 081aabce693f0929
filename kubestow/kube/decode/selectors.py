"""Label selectors, node selectors, taints and tolerations, each in one canonical form."""

from collections.abc import Iterable

from kubestow.kube.decode.fields import Fields, Scalar, Unimplemented, at, one_of, text, texts
from scheduler.model.selectors import (
    NODE_NAME_FIELD,
    NOTHING,
    NodeSelector,
    Requirement,
    Selector,
    equal_to,
    requirement,
)
from scheduler.model.taints import NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE, Taint, Toleration

_EFFECTS = (NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE)


class Expression(Fields):
    key: str
    operator: str
    values: list[Scalar] = []


class LabelSelector(Fields):
    match_labels: dict[str, Scalar] = {}
    match_expressions: list[Expression] = []


class NodeSelectorTerm(Fields):
    match_expressions: list[Expression] = []
    match_fields: list[Expression] = []


class NodeSelectorTerms(Fields):
    node_selector_terms: list[NodeSelectorTerm] | None = None


class TaintFields(Fields):
    key: str
    effect: str
    value: Scalar = ""


class TolerationFields(Fields):
    key: str = ""
    operator: str = ""
    value: Scalar = ""
    effect: str = ""


def canonical(requirements: Iterable[Requirement]) -> Selector:
    """Sorted and without repeats, so that two spellings of a selector are equal."""
    return tuple(sorted(set(requirements), key=_order))


def _order(each: Requirement) -> tuple[object, ...]:
    bounds = repr((each.minimum, each.maximum))
    return (each.key, each.complement, each.may_be_absent, sorted(each.values), bounds)


def label_selector(given: LabelSelector | None) -> Selector:
    """A null selector matches nothing, and an empty one everything."""
    if given is None:
        return NOTHING
    expressions = _requirements(given.match_expressions, "matchExpressions")
    return canonical([*equal_to(texts(given.match_labels)), *expressions])


def node_selector(given: NodeSelectorTerms) -> NodeSelector:
    terms = []
    for index, term in enumerate(given.node_selector_terms or ()):
        with at(f"nodeSelectorTerms[{index}]"):
            terms.append(node_selector_term(term))
    return tuple(terms)


def node_selector_term(term: NodeSelectorTerm) -> Selector:
    """An empty term matches nothing."""
    for index, each in enumerate(term.match_fields):
        one_of(each.key, ("metadata.name",), f"matchFields[{index}].key")
    on_labels = _requirements(term.match_expressions, "matchExpressions")
    on_name = _requirements(term.match_fields, "matchFields", NODE_NAME_FIELD)
    return canonical(on_labels + on_name) or NOTHING


def _requirements(expressions: list[Expression], field: str, key: str = "") -> list[Requirement]:
    found = []
    for index, each in enumerate(expressions):
        with at(f"{field}[{index}]"):
            found.append(requirement(key or each.key, each.operator, map(text, each.values)))
    return found


def taint(given: TaintFields) -> Taint:
    return Taint(given.key, text(given.value), one_of(given.effect, _EFFECTS, "effect"))


def tolerations(given: list[TolerationFields]) -> list[Toleration]:
    found = []
    for index, each in enumerate(given):
        if each.operator in ("Gt", "Lt"):
            raise Unimplemented(f"[{index}].operator", f"Kubestow does not implement {each.operator}")
        operator = one_of(each.operator, ("", "Equal", "Exists"), f"[{index}].operator")
        effect = one_of(each.effect, ("", *_EFFECTS), f"[{index}].effect")
        found.append(Toleration(each.key, None if operator == "Exists" else text(each.value), effect))
    return found
