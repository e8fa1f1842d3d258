from contextlib import nullcontext

import pytest
import torch
from torch.nn.functional import linear

from tridic.models.neural.training.int16 import Int16Products


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def in_int16(*given):
    with Int16Products():
        return linear(*given)


def passes(context, inputs, weights, *biases):
    """The outputs, and the gradients of all that wants one."""
    with context:
        outputs = linear(inputs, weights, *biases)
    learning = [each for each in (inputs, weights, *biases) if each.requires_grad]
    return outputs, *torch.autograd.grad(outputs, learning, random(*outputs.shape))


def error(got, exact):
    assert got.shape == exact.shape
    return ((got - exact).norm() / exact.norm()).item()


@pytest.mark.parametrize("rows", [(), (1,), (17,), (3, 11), (64,), (2, 5, 31)])
def test_outputs_and_gradients_are_nearer_to_the_truth_than_in_bf16(rows):
    given = [random(*shape).requires_grad_() for shape in ((*rows, 128), (352, 128), (352,))]
    exact, int16, bf16 = (passes(each, *given) for each in (nullcontext(), Int16Products(), torch.autocast("cpu")))
    for place in range(3):
        assert 0 < error(int16[place], exact[place]) < min(1e-3, error(bf16[place], exact[place]))
    assert torch.allclose(int16[3], exact[3], atol=1e-4)


@pytest.mark.parametrize("learns", [0, 1])
def test_a_layer_may_be_frozen_first_or_without_biases(learns):
    given = [random(160, 9).T, random(160, 128).T]
    given[learns].requires_grad_()
    pairs = zip(passes(Int16Products(), *given), passes(nullcontext(), *given), strict=True)
    assert all(0 < error(*pair) < 1e-3 for pair in pairs)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_nothing_overflows(scale):
    """Lines that point the same way have the largest sums, and a lone number is the largest that a line can have."""
    lines = torch.cat([torch.ones(1, 4096), -torch.ones(1, 4096), torch.eye(63, 4096), -torch.eye(63, 4096)])
    assert torch.allclose(in_int16(lines * scale, lines) / scale, lines @ lines.T, rtol=1e-3, atol=0)


def test_a_row_does_not_depend_on_the_others():
    inputs, weights = random(40, 128), random(128, 128)
    inputs[0], inputs[1], inputs[2], inputs[3, 5], inputs[4, 5] = 1e9, 0, 1e-25, torch.nan, torch.inf
    outputs = in_int16(inputs, weights)
    assert torch.equal(outputs[5:], in_int16(inputs[5:], weights))
    assert not outputs[1:3].any()
    assert not outputs[3:5].isfinite().any()


def test_the_threads_do_not_change_the_result():
    given, threads, results = (
        [random(*shape).requires_grad_() for shape in ((70, 160), (128, 160))],
        torch.get_num_threads(),
        [],
    )
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(passes(Int16Products(), *given))
    finally:
        torch.set_num_threads(threads)
    assert all(map(torch.equal, *results))


def test_other_layers_are_left_to_pytorch():
    for given in (random(5, 128), random(3, 128)), (random(5, 312), random(128, 312)), (random(128, 128).double(),) * 2:
        assert torch.equal(in_int16(*given), linear(*given))
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        in_int16(random(5, 160), random(128, 128))
