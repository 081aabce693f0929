import json

from hypothesis import given
from hypothesis import strategies as st

from kubestow.kube.nesting import prune

texts = st.text('{}[]"\\a', max_size=4)
values = st.recursive(texts, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8)


def cut(value, depth):
    if isinstance(value, str):
        return value
    if depth == 0:
        return None
    if isinstance(value, list):
        return [cut(item, depth - 1) for item in value]
    return {key: cut(item, depth - 1) for key, item in value.items()}


@given(values, st.integers(0, 3))
def test_only_what_lies_too_deep_is_cut(value, depth):
    assert json.loads(prune(json.dumps(value).encode(), depth)) == cut(value, depth)
