"""The inner loops of training on a CPU, where PyTorch spends more on its calls than on a batch of 32 short rows."""

import numpy as np

from tridic.kernels import inlined, kernel

_ONE, _HALF = np.float32(1), np.float32(0.5)


@kernel
def find_peaks(responses: np.ndarray, lengths: np.ndarray, peaks: np.ndarray, places: np.ndarray) -> None:
    """Raise `peaks` to each filter's highest response in its row, and note where that is."""
    for row in range(len(lengths)):
        best, at = peaks[row], places[row]
        for place in range(lengths[row]):
            line = responses[row, place]
            for unit in range(len(best)):
                higher = line[unit] > best[unit]
                at[unit] = place if higher else at[unit]
                best[unit] = line[unit] if higher else best[unit]


@kernel
def spread_peaks(
    gradients: np.ndarray,
    places: np.ndarray,
    words: np.ndarray,
    filters: np.ndarray,
    word_gradients: np.ndarray,
    filter_gradients: np.ndarray,
) -> None:
    """A convolution's gradients. Only the window at a peak has any. `words` has each row's vectors end to end."""
    size = filters.shape[1]
    for row in range(len(gradients)):
        for unit in range(len(filters)):
            gradient, first = gradients[row, unit], places[row, unit]
            if gradient != 0:
                window, window_gradients = words[row, first : first + size], word_gradients[row, first : first + size]
                weights, weight_gradients = filters[unit], filter_gradients[unit]
                for step in range(size):
                    weight_gradients[step] += gradient * window[step]
                for step in range(size):
                    window_gradients[step] += gradient * weights[step]


@kernel
def run_gru(
    inputs: np.ndarray,
    lengths: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    gates: np.ndarray,
    states: np.ndarray,
    sums: np.ndarray,
) -> None:
    """PyTorch's GRU, from its projected inputs. `states[:, N + 1]` is the state after place N; `sums` is spare room."""
    units = len(weights)
    for row in range(len(lengths)):
        for place in range(lengths[row]):
            before, after = states[row, place], states[row, place + 1]
            given, kept = inputs[row, place], gates[row, place]
            for unit in range(3 * units):
                sums[unit] = biases[unit]
            _add_product(before, weights, sums)
            for unit in range(2 * units):
                kept[unit] = _HALF + _HALF * _tanh(_HALF * (given[unit] + sums[unit]))
            reset, update, new, recalled = _quarters(kept, units)
            given_new, summed_new = given[2 * units :], sums[2 * units :]
            for unit in range(units):
                recalled[unit] = summed_new[unit]
            for unit in range(units):
                new[unit] = _tanh(given_new[unit] + reset[unit] * recalled[unit])
            for unit in range(units):
                after[unit] = new[unit] + update[unit] * (before[unit] - new[unit])


@kernel
def unwind_gru(
    state_gradients: np.ndarray,
    lengths: np.ndarray,
    weights: np.ndarray,
    gates: np.ndarray,
    states: np.ndarray,
    gradients: np.ndarray,
    carried: np.ndarray,
) -> None:
    """Fill `gradients` for the three gates' recurrent sums, then for the new state's input. `carried` is spare room."""
    units = weights.shape[1]
    for row in range(len(lengths)):
        carried[:] = 0
        for place in range(lengths[row] - 1, -1, -1):
            reset, update, new, recalled = _quarters(gates[row, place], units)
            to_reset, to_update, to_recalled, to_new = _quarters(gradients[row, place], units)
            before, arriving = states[row, place], state_gradients[row, place]
            for unit in range(units):
                carried[unit] += arriving[unit]
            for unit in range(units):
                to_new[unit] = carried[unit] * (_ONE - update[unit]) * (_ONE - new[unit] * new[unit])
            for unit in range(units):
                to_update[unit] = carried[unit] * (before[unit] - new[unit]) * update[unit] * (_ONE - update[unit])
            for unit in range(units):
                to_recalled[unit] = to_new[unit] * reset[unit]
            for unit in range(units):
                to_reset[unit] = to_recalled[unit] * recalled[unit] * (_ONE - reset[unit])
            for unit in range(units):
                carried[unit] *= update[unit]
            _add_product(gradients[row, place], weights, carried)


@kernel
def gather_gradients(ids: np.ndarray, gradients: np.ndarray, sums: np.ndarray, touched: np.ndarray) -> None:
    for use in range(len(ids)):
        if ids[use]:  # Padding stays zero.
            touched[ids[use]] = True
            line, more = sums[ids[use]], gradients[use]
            for step in range(len(line)):
                line[step] += more[step]


@kernel
def adam_rows(
    ids: np.ndarray,
    sums: np.ndarray,
    touched: np.ndarray,
    table: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    rate: np.float32,
) -> None:
    """Adam's step for the touched lines of `table` alone; `sums` and `touched` are cleared."""
    for word in ids:
        if touched[word]:
            touched[word] = False
            gradients, line, mean, square = sums[word], table[word], means[word], squares[word]
            for step in range(len(line)):
                mean[step] += np.float32(0.1) * (gradients[step] - mean[step])
                square[step] += np.float32(0.001) * (gradients[step] * gradients[step] - square[step])
            for step in range(len(line)):
                line[step] -= rate * mean[step] / (np.sqrt(square[step]) + np.float32(1e-8))
            gradients[:] = 0


@inlined
def _add_product(vector: np.ndarray, matrix: np.ndarray, sums: np.ndarray) -> None:
    whole = len(matrix) // 4 * 4
    for first in range(0, whole, 4):
        a, b, c, d = vector[first], vector[first + 1], vector[first + 2], vector[first + 3]
        for step in range(len(sums)):
            near = a * matrix[first, step] + b * matrix[first + 1, step]
            sums[step] += near + (c * matrix[first + 2, step] + d * matrix[first + 3, step])
    for line in range(whole, len(matrix)):
        for step in range(len(sums)):
            sums[step] += vector[line] * matrix[line, step]


@inlined
def _quarters(line: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    return line[:size], line[size : 2 * size], line[2 * size : 3 * size], line[3 * size :]


@inlined
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction: within 1e-4, and unlike the library's call it vectorises."""
    x = min(max(x, np.float32(-4.97)), np.float32(4.97))
    square = x * x
    above = np.float32(135135) + square * (np.float32(17325) + square * (np.float32(378) + square))
    below = np.float32(135135) + square * (np.float32(62370) + square * (np.float32(3150) + square * np.float32(28)))
    return x * above / below
