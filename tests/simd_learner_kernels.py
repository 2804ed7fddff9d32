"""Two kernels as a learner might write them. verify/arm has their twins in C."""

from qlab.kernels import kernel
from qlab.kernels.with_neon import load_halves
from qlab.simd import neon, sve


@kernel(rows=(1, 2))
def two_rows(n, x, y):
    """Unpacks each weight block once for two activation rows."""
    acc = [neon.vdupq_n_f32(0) for _ in y]
    for i in range(n):
        low, high = load_halves(x[i])
        for r, row in enumerate(y):
            sums = neon.vdotq_s32(neon.vdupq_n_s32(0), low, neon.vld1q_s8(row[i].qs))
            sums = neon.vdotq_s32(sums, high, neon.vld1q_s8(row[i].qs + 16))
            acc[r] = neon.vfmaq_n_f32(acc[r], neon.vcvtq_f32_s32(sums), x[i].d * row[i].d)
    return [neon.vaddvq_f32(each) for each in acc]


@kernel(formats="Q8_0")
def any_length(n, x, y):
    """Right at every vector length."""
    everything = sve.svptrue_b32()
    acc = sve.svdup_n_f32(0)
    for i in range(n):
        sums = sve.svdup_n_s32(0)
        for j in range(0, 32, sve.svcntb()):
            pg = sve.svwhilelt_b8(j, 32)
            sums = sve.svdot_s32(sums, sve.svld1_s8(pg, x[i].qs + j), sve.svld1_s8(pg, y[i].qs + j))
        acc = sve.svmla_n_f32_x(everything, acc, sve.svcvt_f32_s32_x(everything, sums), x[i].d * y[i].d)
    return sve.svaddv_f32(everything, acc)
