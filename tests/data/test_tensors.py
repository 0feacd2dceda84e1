"""PyTorch's tensors in the host's memory."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import covaria as cv

X = np.random.default_rng(0).normal(size=(30, 3))


class Tensor:
    """What matters here of PyTorch, which is too large to install for one test."""

    def __init__(self, values, requires_grad):
        self.values, self.requires_grad = values, requires_grad

    def __array__(self, dtype=None, copy=None):
        if self.requires_grad:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad")
        return self.values

    def detach(self):
        return Tensor(self.values, False)

    def is_floating_point(self):
        return True

    def element_size(self):
        return 8


def test_a_tensor_that_records_gradients(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor))
    assert cv.dcor(Tensor(X, True), Tensor(X[:, 0], True)) == cv.dcor(X, X[:, 0])


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16"])
def test_with_pytorch_itself(dtype):
    torch = pytest.importorskip("torch")
    x = torch.tensor(X, dtype=getattr(torch, dtype), requires_grad=True)
    plain = x.detach().double().numpy()
    np.testing.assert_array_equal(
        cv.screen(x, x[:, 0]).scores, cv.screen(plain, plain[:, 0]).scores
    )
    assert (
        cv.two_sample_test(x[:15], x[15:]).pvalue
        == cv.two_sample_test(plain[:15], plain[15:]).pvalue
    )
    assert cv.residual_variance(x[:, 1], x[:, 0]) == cv.residual_variance(plain[:, 1], plain[:, 0])
    assert x.requires_grad
