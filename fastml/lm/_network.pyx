"""The steps of the neural model between its matrix products. Arrays are contiguous."""

from libc.math cimport exp, log
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from fastml._runtime._dispatch cimport Step, Weights, active_tiles
from fastml.lm._lexicon cimport BOS, HEAD, UNK

import numpy as np


def contexts_of(const int32_t[::1] stream, const int64_t[::1] places, int64_t width):
    """Return the words before each place. Before a sentence stands <s>, or else <unk>."""
    result = np.empty((places.shape[0], width), np.int32)
    cdef int32_t[:, ::1] contexts = result
    cdef int64_t i, j, place
    cdef int32_t cell
    with nogil:
        for i in range(places.shape[0]):
            place = places[i]
            for j in range(width - 1, -1, -1):
                place -= stream[place] >= 0
                cell = stream[place]
                contexts[i, j] = cell if cell >= 0 else <int32_t>BOS if cell == HEAD else UNK
    return result


def gather_rows(const float[:, ::1] table, const int32_t[::1] listed, float[:, ::1] out):
    """Copy the listed rows one after another into `out`, whatever its shape."""
    cdef int64_t i, dim = table.shape[1]
    with nogil:
        for i in range(listed.shape[0]):
            memcpy(&out[0, 0] + i * dim, &table[listed[i], 0], dim * sizeof(float))


def sum_rows(const float[:, ::1] rows, const int32_t[::1] places, int64_t first, float[:, ::1] out):
    """Set out[i] to the sum of the rows whose place is `first` + i."""
    cdef int64_t i, j
    cdef float* total
    cdef const float* row
    with nogil:
        memset(&out[0, 0], 0, out.shape[0] * out.shape[1] * sizeof(float))
        for i in range(places.shape[0]):
            if 0 <= places[i] - first < out.shape[0]:
                total, row = &out[places[i] - first, 0], &rows[i, 0]
                for j in range(out.shape[1]):
                    total[j] += row[j]


def drop_out(float[:, ::1] values, float drop, uint32_t seed):
    """Zero a share of the values, and scale the others up. The same seed picks the same ones."""
    with nogil:
        if drop:
            active_tiles().drop_out(&values[0, 0], values.shape[0] * values.shape[1], drop, seed)


def activate(float[:, ::1] values, const float[::1] biases):
    """Set values = tanh(values + biases)."""
    with nogil:
        active_tiles().activate(&values[0, 0], &biases[0], values.shape[0], values.shape[1])


def through_tanh(float[:, ::1] slopes, const float[:, ::1] hidden, float drop):
    """Take gradients back through the tanh, whose result after dropout is `hidden`."""
    cdef int64_t i
    cdef float keep = 1 - drop, value
    cdef float* slope = &slopes[0, 0]
    cdef const float* own = &hidden[0, 0]
    with nogil:
        for i in range(slopes.shape[0] * slopes.shape[1]):
            value = own[i] * keep
            slope[i] *= 1 - value * value


def softmax_slopes(float[:, ::1] scores, const float[::1] biases, const int32_t[::1] targets,
                   const float[::1] log_chances):
    """Turn scores into the gradients of the rows' losses, and return the sum of those.

    `biases` have had each column's log chance of being drawn taken off. A target was sure to be.
    """
    cdef int64_t i, j, width = scores.shape[1]
    cdef float top, total, wanted, share
    cdef float* row
    cdef double loss = 0
    with nogil:
        for i in range(scores.shape[0]):
            row = &scores[i, 0]
            row[targets[i]] += log_chances[targets[i]]
            wanted = row[targets[i]] + biases[targets[i]]
            total = active_tiles().exponentiate(row, &biases[0], width, &top)
            loss, share = loss + log(total) + top - wanted, 1 / total
            for j in range(width):
                row[j] *= share
            row[targets[i]] -= 1
    return loss


def add_exponentials(float[:, ::1] scores, const float[::1] biases, double[::1] logs):
    """Set logs = log(exp(logs) + the sum of exp(scores + biases)), for each row."""
    cdef int64_t i
    cdef float top, total
    cdef double high
    with nogil:
        for i in range(scores.shape[0]):
            total = active_tiles().exponentiate(&scores[i, 0], &biases[0], scores.shape[1], &top)
            high = max(logs[i], top)
            logs[i] = high + log(exp(logs[i] - high) + total * exp(top - high))


def step_rows(float[:, ::1] rows, float[::1] squares, int32_t[::1] last_steps,
              const int32_t[::1] listed, const float[:, ::1] gradients, step):
    """Move the listed rows against their gradients. `step` is (number, rate, decay, memory)."""
    cdef Weights weights = Weights(&rows[0, 0], &squares[0], &last_steps[0], rows.shape[1])
    cdef Step own = Step(step[0], step[1], step[2], step[3])
    with nogil:
        active_tiles().step_rows(&weights, &listed[0], listed.shape[0], &gradients[0, 0], &own)
