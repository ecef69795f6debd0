import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.errors import DeadpanError
from deadpan.models.xphemisms.patches import Stretch, apply_patch, make_patch


@given(st.binary(min_size=8), st.binary(min_size=8), st.integers(0, 4), st.integers(0, 4))
def test_a_patch_gives_the_network_back(network, base, start, base_start):
    patch = make_patch(network, base, [Stretch(start, base_start, 4)])
    assert apply_patch(patch, base) == network


def test_what_is_shared_leaves_only_zeros():
    assert make_patch(b"<weights>", b"weights", [Stretch(1, 0, 7)]).endswith(b"<%b>" % bytes(7))


@pytest.mark.parametrize("other", [b"heights", b"we"])
def test_another_base_is_refused(other):
    patch = make_patch(b"<weights>", b"weights", [Stretch(1, 0, 7)])
    with pytest.raises(DeadpanError, match="another span encoder"):
        apply_patch(patch, other)
