"""NEON intrinsics, under their ACLE names. A register is 128 bits; those without a q take or give 64."""

import numpy as np

from qlab.simd import arithmetic as lanes
from qlab.simd import flows
from qlab.simd.arithmetic import high, low
from qlab.simd.intrinsic import INTRINSICS, Family, Intrinsic, explain_missing, reading

_neon = Family("neon", globals())
_define = _neon.define
_BYTES, _SIGNED = "s8 u8", "s8 s16 s32"
_ALL = "s8 u8 s16 s32 f32"
__getattr__ = explain_missing(__name__)


# fmt: off
# Filling a register
for _t in _ALL.split():
    _define("{Q} vld1q_{t}({S}* p)", _t, "LDR", "Load 16 bytes.", reading(_t), flows.reinterpreted)
    _define("{D} vld1_{t}({S}* p)", _t, "LDR", "Load 8 bytes.", reading(_t), flows.reinterpreted)
_define("{Q} vdupq_n_{t}({S} s)", _ALL, "DUP", "s in every lane.", lanes.same)
_define("{D} vdup_n_{t}({S} s)", _BYTES, "DUP", "s in every lane.", lanes.same)
_define("{Q} float32x4_t({S} a, {S} b, {S} c, {S} d)", "f32", "INS INS INS",
        "Four scalars in one register: C's initializer {a, b, c, d}.", lanes.join, flows.moved(lanes.join))

# Moving lanes
_neon.define_reinterprets("vreinterpretq", "{Q}", "s8 u8 s16 s32 s64 f32")
_neon.define_reinterprets("vreinterpret", "{D}", _BYTES)
_define("{D} vget_low_{t}({Q} u)", _ALL, "", "Bytes 0 to 7.", low, flows.moved(low))
_define("{D} vget_high_{t}({Q} u)", _ALL, "", "Bytes 8 to 15.", high, flows.moved(high))
_define("{Q} vcombine_{t}({D} u, {D} v)", _ALL, "INS", "u, then v.",
        lanes.join, flows.moved(lanes.join), overwrites="u")
for _name, (_move, _summary) in lanes.SHUFFLES.items():
    _define(f"{{Q}} v{_name}q_{{t}}({{Q}} u, {{Q}} v)", f"{_ALL} s64", _name.upper(), _summary,
            _move, flows.moved(_move))
for _t in _ALL.split():
    _define("{Q} vextq_{t}({Q} u, {Q} v, int k)", _t, "EXT", "u from lane k on, then the first k lanes of v.",
            lanes.extract, flows.moved(lanes.extract), allowed=range(128 // int(_t[1:])))
_define("{S} vgetq_lane_{t}({Q} u, int k)", "s32 f32", "UMOV||DUP", "Lane k, as a scalar.",
        lanes.lane, flows.moved(lanes.lane), allowed=range(4))
_define("{Q} vdupq_laneq_{t}({Q} u, int k)", "s32 f32", "DUP", "Lane k in every lane.",
        lanes.lane, flows.moved(lanes.lane), allowed=range(4))
_define("{Q} vsetq_lane_{t}({S} s, {Q} u, int k)", "s32 f32", "INS", "u, with s in lane k.",
        lanes.insert, flows.moved(lanes.insert), allowed=range(4), overwrites="u")
_define("{Q} vqtbl1q_{t}({Q} table, uint8x16_t u)", _BYTES, "TBL",
        "table[u] in each lane, or 0 if u is over 15.",
        lambda table, u: np.take_along_axis(table, u & 15, axis=0) * (u < 16), flows.looked_up)

# Bits
for _q, _R in ("q", "{Q}"), ("", "{D}"):
    _define(f"{_R} vand{_q}_{{t}}({_R} u, {_R} v)", _BYTES, "AND", "u & v.", np.bitwise_and, flows.masked)
    _define(f"{_R} vorr{_q}_{{t}}({_R} u, {_R} v)", _BYTES, "ORR", "u | v.", np.bitwise_or, flows.bitwise)
    _define(f"{_R} veor{_q}_{{t}}({_R} u, {_R} v)", _BYTES, "EOR", "u ^ v.", np.bitwise_xor, flows.bitwise)
    for _t in ("s8 u8 s16 s32" if _q else _BYTES).split():
        _define(f"{_R} vshr{_q}_n_{{t}}({_R} u, int k)", _t, "SSHR|USHR",
                "u >> k. A signed lane keeps its sign.", np.right_shift, flows.shifted_right,
                allowed=range(1, int(_t[1:]) + 1))
        _define(f"{_R} vshl{_q}_n_{{t}}({_R} u, int k)", _t, "SHL", "u << k.",
                np.left_shift, flows.shifted_left, allowed=range(int(_t[1:])))
_define("{Q} vbslq_{t}(uint8x16_t mask, {Q} u, {Q} v)", _BYTES, "BSL",
        "u's bits where mask has ones, else v's.", lambda mask, u, v: (u ^ v) & mask.view(u.dtype) ^ v,
        flows.selected, overwrites="mask")

# Arithmetic in lanes of one width. Integers wrap.
for _q, _R, _types in ("q", "{Q}", _ALL), ("", "{D}", _BYTES):
    _define(f"{_R} vadd{_q}_{{t}}({_R} u, {_R} v)", _types, "ADD|ADD|FADD", "u + v.", lanes.add)
    _define(f"{_R} vsub{_q}_{{t}}({_R} u, {_R} v)", _types, "SUB|SUB|FSUB", "u - v.", lanes.subtract)
_define("{Q} vmulq_{t}({Q} u, {Q} v)", _ALL, "MUL|MUL|FMUL", "u * v.", lanes.multiply, flows.products)
_define("{Q} vmulq_n_{t}({Q} u, {S} s)", "s16 s32 f32", "MUL||FMUL", "u * s.", lanes.multiply, flows.products)
for _n, _factor in ("", "{Q} v"), ("_n", "{S} s"):
    _operands, _sum = f"({{Q}} c, {{Q}} u, {_factor})", f"c + u * {_factor[-1]}"
    _define(f"{{Q}} vmlaq{_n}_{{t}}{_operands}", "s16 s32", "MLA", f"{_sum}.",
            lanes.multiply_add, flows.products, overwrites="c")
    _define(f"{{Q}} vfmaq{_n}_{{t}}{_operands}", "f32", "FMLA", f"{_sum}, rounded once.",
            lanes.multiply_add, overwrites="c")
    _define(f"{{Q}} vmlaq{_n}_{{t}}{_operands}", "f32", "FMUL FADD",
            f"{_sum}, rounded twice unless fused=True.", lanes.split_multiply_add)
    _split = INTRINSICS[f"vmlaq{_n}_f32"]
    _split.when_fused = Intrinsic("neon", _split.prototype, "FMLA", f"{_sum}, rounded once.",
                                  lanes.multiply_add, overwrites="c")
_define("{Q} vfmaq_laneq_{t}({Q} c, {Q} u, {Q} v, int k)", "f32", "FMLA", "c + u * v[k], rounded once.",
        lambda c, u, v, k: lanes.multiply_add(c, u, lanes.lane(v, k)),
        lambda n, c, u, v, k: flows.lanewise(n, c, u, v.part(lambda each: lanes.lane(each, k))),
        overwrites="c", allowed=range(4))
_define("float32x4_t vcvtq_f32_s32(int32x4_t u)", "", "SCVTF", "Each lane as a float.", lanes.to_float)
_define("float32x4_t vcvtq_n_f32_s32(int32x4_t u, int k)", "", "SCVTF", "Each lane as a float, over 2**k.",
        lambda u, k: np.ldexp(lanes.to_float(u), -k), allowed=range(1, 33))

# Widening
for _high, _R, _2, _pick in ("", "{D}", "", lanes.same), ("_high", "{Q}", "2", high):
    _wider = f"{' of the high half' * bool(_high)}, in lanes twice as wide."
    _define(f"{{WQ}} vmovl{_high}_{{t}}({_R} u)", "s8 s16", f"SXTL{_2}", f"u{_wider}",
            lambda u, pick=_pick: lanes.widen(pick(u)), flows.on_half(_pick))
    _define(f"{{WQ}} vmull{_high}_{{t}}({_R} u, {_R} v)", "s8 s16", f"SMULL{_2}", f"u * v{_wider}",
            lambda u, v, pick=_pick: lanes.widening_multiply(pick(u), pick(v)),
            flows.on_half(_pick, flows.products))
    _define(f"{{WQ}} vmlal{_high}_{{t}}({{WQ}} c, {_R} u, {_R} v)", "s8 s16", f"SMLAL{_2}",
            f"c + u * v{_wider}", lambda c, u, v, pick=_pick: c + lanes.widening_multiply(pick(u), pick(v)),
            flows.on_half(_pick, flows.products), overwrites="c")
_define("{WQ} vpaddlq_{t}({Q} u)", "s8 s16", "SADDLP", "Add neighbouring lanes, into lanes twice as wide.",
        lanes.widening_add_pairs)
_define("{WQ} vpadalq_{t}({WQ} c, {Q} u)", "s8 s16", "SADALP", "c plus the sums of u's neighbouring lanes.",
        lambda c, u: c + lanes.widening_add_pairs(u), overwrites="c")

# Dot products
_define("int32x4_t vdotq_s32(int32x4_t c, int8x16_t u, int8x16_t v)", "", "SDOT",
        "Each lane of c gains the products of its four bytes of u and v.",
        *flows.SDOT, needs="dotprod", overwrites="c")
_define("int32x4_t vdotq_laneq_s32(int32x4_t c, int8x16_t u, int8x16_t v, int k)", "", "SDOT",
        "As vdotq_s32, but every lane takes bytes 4k to 4k + 3 of v.",
        *flows.dot_product(lambda lane, k: (4 * lane, 4 * k)), needs="dotprod", overwrites="c",
        allowed=range(4))
_define("int32x4_t vmmlaq_s32(int32x4_t c, int8x16_t u, int8x16_t v)", "", "SMMLA",
        "Lane 2i + j of c gains the dot product of half i of u and half j of v.",
        *flows.SMMLA, needs="i8mm", overwrites="c")

# Sums across lanes
_define("{Q} vpaddq_{t}({Q} u, {Q} v)", "s16 s32 f32", "ADDP||FADDP",
        "The sums of u's neighbouring lanes, then v's.", lambda u, v: lanes.add_pairs(lanes.join(u, v)),
        flows.pairs)
_define("{S} vaddvq_{t}({Q} u)", _SIGNED, "ADDV", "The sum of the lanes.", lanes.add_across)
_define("{S} vaddvq_{t}({Q} u)", "f32", "FADDP FADDP", "(u0 + u1) + (u2 + u3).", lanes.add_across)
_define("{WS} vaddlvq_{t}({Q} u)", _SIGNED, "SADDLV", "The sum of the lanes, twice as wide.",
        lambda u: lanes.add_across(lanes.widen(u)))
# fmt: on
