import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.model.quantity import LARGEST, QuantityError, format_amount, parse_amount


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("cpu", "250m", 250),
        ("cpu", 0.1, 100),
        ("cpu", "1n", 1),
        ("cpu", ".5", 500),
        ("memory", "1.5Gi", 3 * 2**29),
        ("memory", "1G", 10**9),
        ("memory", "2e3", 2000),
        ("memory", "1500m", 2),
        ("memory", "8E", LARGEST),
    ],
)
def test_amounts_are_rounded_up(resource, text, amount):
    assert parse_amount(resource, text) == amount


@pytest.mark.parametrize("text", ["", "1 Gi", "1GB", "1K", "Mi", "-1", "1e999", "٣", True, float("nan")])
def test_what_is_no_amount_is_refused(text):
    with pytest.raises(QuantityError):
        parse_amount("memory", text)


@given(st.sampled_from(["cpu", "memory", "example.com/x"]), st.integers(0, 2**24), st.integers(0, 30))
def test_an_amount_survives_being_spelt(resource, number, shift):
    assert parse_amount(resource, format_amount(resource, number << shift)) == number << shift


@given(st.text("0123456789.+-eEmKMGi ", max_size=12))
def test_any_text_is_an_amount_or_a_clear_error(text):
    try:
        assert 0 <= parse_amount("cpu", text) <= LARGEST
    except QuantityError as error:
        assert repr(text) in str(error)
