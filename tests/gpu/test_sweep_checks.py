"""A sweep's verdicts, on small launches written in torch: pytest -m gpu"""

import pytest

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")


def checker(out, original):
    from warphouse._reproduce.checking import Checker

    return Checker({"out": out, "n": 8}, ["out"], original)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32", "float8_e4m3fn"])
def test_a_missing_store_is_wrong_even_where_the_output_began_right(dtype):
    right = torch.tensor([1, 2, 3, 4, 0, 0, 0, 0], device="cuda").to(getattr(torch, dtype))
    out = right.clone()
    check = checker(out, lambda: out.copy_(right)).check
    assert check(lambda: out.copy_(right)) == ("identical", "")
    assert check(lambda: out[:5].copy_(right[:5])) == ("wrong", "out: 3 of 8 elements were never written")


@pytest.mark.parametrize(("error", "verdict"), [(1e-5, "close"), (1e-2, "wrong"), (float("nan"), "wrong")])
def test_a_huge_element_does_not_widen_the_tolerance(error, verdict):
    right = torch.tensor([1.0, 2.0, 3.0, -1e30, float("inf")], device="cuda")
    out = torch.zeros_like(right)
    assert checker(out, lambda: out.copy_(right)).check(lambda: out.copy_(right + error))[0] == verdict


def test_an_accumulator_keeps_its_inputs():
    out = torch.ones(8, device="cuda")
    check = checker(out, lambda: out.add_(2)).check
    assert [check(lambda: out.add_(4))[0], check(lambda: out[:4].add_(2))[0]] == ["wrong", "wrong"]
    assert (check(lambda: out.add_(2))[0], out.tolist()) == ("identical", [3] * 8)


def test_an_original_that_proves_nothing_is_doubted():
    out = torch.ones(8, device="cuda")
    assert "changes no tensor" in checker(out, lambda: None).doubt
    assert "does not reproduce itself" in checker(out, out.normal_).doubt
