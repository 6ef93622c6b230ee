"""The inner loops of the joint recipe. harmonics.py documents the model; the callers make every index."""

from libc.math cimport expf
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

cdef enum:
    BINS = 32
    TERMS = 8  # cosine and sine of 1 to 4 times the direction
    SCORED = 4  # the terms that tests are chosen by
    MAX_LEAVES = 256
    SIDE = 32


def jitter(const uint8_t[:, :, :, ::1] heads, const int64_t[::1] rows, const int64_t[::1] donors,
           const uint8_t[:, ::1] masks, const uint8_t[::1] which, const int32_t[:, ::1] moves,
           uint8_t[:, :, :, ::1] out):
    """out[i] is heads[rows[i]], with heads[donors[i]] outside masks[which[i]], after moves[i]: x and
    y shifts, a zoom whose sign mirrors it, and gains for blue, green and red, all in 256ths."""
    cdef uint8_t blend[SIDE * SIDE * 3]
    cdef const uint8_t* source
    cdef const uint8_t* donor
    cdef const uint8_t* mask
    cdef int32_t line[SIDE * 3]
    cdef int left[SIDE]
    cdef int part[SIDE]
    cdef const uint8_t* upper
    cdef uint8_t* pixel
    cdef Py_ssize_t i
    cdef int x, y, c, at, zoom, down
    cdef int gain[3]
    with nogil:
        for i in range(rows.shape[0]):
            source, donor = &heads[rows[i], 0, 0, 0], &heads[donors[i], 0, 0, 0]
            if donor != source:
                mask = &masks[which[i], 0]
                for x in range(SIDE * SIDE * 3):
                    blend[x] = (source[x] * mask[x] + donor[x] * (16 - mask[x])) >> 4
                source = blend
            zoom = moves[i, 2]
            for c in range(3):
                gain[c] = moves[i, 3 + c]
            for x in range(SIDE):
                at = _source(x, zoom, moves[i, 0])
                left[x], part[x] = 3 * (at >> 8), at & 255
            for y in range(SIDE):
                at = _source(y, zoom if zoom > 0 else -zoom, moves[i, 1])
                upper, down = source + (at >> 8) * SIDE * 3, at & 255
                for x in range(SIDE * 3):
                    line[x] = (upper[x] * (256 - down) + upper[SIDE * 3 + x] * down) >> 4
                pixel = &out[i, y, 0, 0]
                for x in range(SIDE):
                    for c in range(3):
                        at = line[left[x] + c] * (256 - part[x]) + line[left[x] + 3 + c] * part[x]
                        pixel[3 * x + c] = min(255, (at * gain[c] + (1 << 19)) >> 20)


cdef inline int _source(int position, int zoom, int shift) noexcept nogil:
    cdef int at = ((2 * position - (SIDE - 1)) * zoom + (SIDE - 1) * 256) // 2 + shift
    return max(0, min(at, (SIDE - 1) * 256 - 1))


def choose_tests(const uint8_t[:, ::1] outcomes, const float[:, ::1] residual,
                 const int64_t[:, ::1] candidates, float damping, int64_t[::1] chosen,
                 uint8_t[::1] code):
    """Grows one tree: each level takes the one of its candidates (rows of `outcomes`) whose leaves
    explain most of the residual. Leaves `code` holding each sample's leaf."""
    cdef float total[MAX_LEAVES][SCORED]
    cdef float value[SCORED]
    cdef int32_t count[MAX_LEAVES]
    cdef const uint8_t* bit
    cdef Py_ssize_t level, c, i, k, leaf, samples = code.shape[0]
    cdef float gain, best
    with nogil:
        memset(&code[0], 0, samples)
        for level in range(candidates.shape[0]):
            best = -1
            for c in range(candidates.shape[1]):
                memset(total, 0, (2 << level) * sizeof(value))
                memset(count, 0, (2 << level) * sizeof(int32_t))
                bit = &outcomes[candidates[level, c], 0]
                for i in range(samples):
                    leaf = 2 * code[i] + bit[i]
                    memcpy(value, &residual[i, 0], sizeof(value))
                    for k in range(SCORED):
                        total[leaf][k] += value[k]
                    count[leaf] += 1
                gain = 0
                for leaf in range(2 << level):
                    for k in range(SCORED):
                        gain += total[leaf][k] * total[leaf][k] / (count[leaf] + damping)
                if gain > best:
                    best, chosen[level] = gain, candidates[level, c]
            for i in range(samples):
                code[i] = 2 * code[i] + outcomes[chosen[level], i]


cdef inline void _sum_terms(const uint8_t* code, const float* leaves, Py_ssize_t trees,
                            Py_ssize_t width, float* out) noexcept nogil:
    cdef float total[TERMS]
    cdef const float* leaf
    cdef Py_ssize_t tree, k
    memset(total, 0, sizeof(total))
    for tree in range(trees):
        leaf = leaves + (tree * width + code[tree]) * TERMS
        for k in range(TERMS):
            total[k] += leaf[k]
    memcpy(out, total, sizeof(total))


def sum_terms(const uint8_t[:, ::1] codes, const float[:, :, ::1] leaves, float[:, ::1] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            _sum_terms(&codes[i, 0], &leaves[0, 0, 0], leaves.shape[0], leaves.shape[1], &out[i, 0])


def descend(const uint8_t[:, ::1] codes, const uint8_t[::1] walk, const int64_t[::1] order,
            const float[:, ::1] labels, const float[:, ::1] basis, const float[::1] prior,
            const float[::1] rates, float[:, :, ::1] leaves):
    """Stochastic gradient steps over the samples in `order`, with a step size for each term.
    A sample's weak label is labels[walk[sample]]."""
    cdef float terms[TERMS]
    cdef float logits[BINS]
    cdef float wanted[BINS]
    cdef float given[BINS]
    cdef float top, like, wanted_sum, given_sum
    cdef float* leaf
    cdef const uint8_t* code
    cdef Py_ssize_t n, i, j, k, tree, trees = leaves.shape[0], width = leaves.shape[1]
    with nogil:
        for n in range(order.shape[0]):
            i = order[n]
            code = &codes[i, 0]
            _sum_terms(code, &leaves[0, 0, 0], trees, width, terms)
            memset(logits, 0, sizeof(logits))
            for j in range(TERMS):
                for k in range(BINS):
                    logits[k] += terms[j] * basis[j, k]
            top, wanted_sum, given_sum = logits[0], 0, 0
            for k in range(BINS):
                top = max(top, logits[k])
            for k in range(BINS):
                like = expf(max(logits[k] - top, -40))
                wanted[k], given[k] = like * labels[walk[i], k], like * prior[k]
                wanted_sum += wanted[k]
                given_sum += given[k]
            for k in range(BINS):  # the posterior with the weak label, less the one without
                wanted[k] = wanted[k] / wanted_sum - given[k] / given_sum
            for j in range(TERMS):
                terms[j] = 0
                for k in range(BINS):
                    terms[j] += wanted[k] * basis[j, k]
                terms[j] *= rates[j]
            for tree in range(trees):
                leaf = &leaves[tree, code[tree], 0]
                for k in range(TERMS):
                    leaf[k] += terms[k]
