"""SVE intrinsics, under their ACLE names. A register is as long as the machine's vector length."""

import functools
from typing import Any

import numpy as np

from qlab.simd import arithmetic as lanes
from qlab.simd import flows
from qlab.simd.intrinsic import Family, explain_missing, reading
from qlab.simd.loops import Array
from qlab.simd.machine import current

_sve = Family("sve", globals())
_define = _sve.define
_BYTES, _SIGNED, _INTEGERS = "s8 u8", "s8 s16 s32", "s8 u8 s16 s32"
_ALL = f"{_INTEGERS} f32"

# The patterns of svptrue_pat, with ACLE's codes, and how many lanes each asks for.
SV_VL1, SV_VL2, SV_VL3, SV_VL4, SV_VL5, SV_VL6, SV_VL7, SV_VL8 = range(1, 9)
SV_VL16, SV_VL32, SV_VL64, SV_VL128, SV_VL256 = range(9, 14)
SV_ALL = 31
_PATTERN_LANES = dict(enumerate([1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64, 128, 256], start=SV_VL1))
globals()["__all__"] += [name for name in dir() if name.startswith("SV_")]
__getattr__ = explain_missing(__name__)


def _count(size: int) -> int:
    return current().vl // 8 // size


def _while_less(size: int, start: int = 0, stop: int = 256) -> Array:
    bits = np.zeros(_count(1), bool)
    bits[: max(stop - start, 0) * size : size] = True
    return bits


def _pattern(size: int, pattern: int) -> Array:
    wanted = _PATTERN_LANES.get(pattern, _count(size))
    return _while_less(size, 0, wanted if wanted <= _count(size) else 0)


def _predicated(
    template: str, suffixes: str, instruction: str, *rest: Any, x_overwrites: bool, **options: Any
) -> None:
    """The _m, _z and _x forms. _x spares its operand where SVE has an instruction without a predicate."""
    head, operands = template.split("(")
    first = "c" if " c," in operands else "u"
    zeroing = "|".join(f"MOVPRFX {spelling}" for spelling in instruction.split("|"))
    for form, spelled, overwrites in (
        ("m", instruction, True),
        ("z", zeroing, False),
        ("x", instruction, x_overwrites),
    ):
        prototype = f"{head}_{form}(svbool_t pg, {operands}"
        _define(prototype, suffixes, spelled, *rest, inactive=form, overwrites=first * overwrites, **options)


def _add_in_order(active: Array, start: Array, u: Array) -> Array:
    return functools.reduce(lanes.add, (lanes.lane(u, k) for k in np.flatnonzero(active).tolist()), start)


# fmt: off
# Counts and predicates
for _letter, _size in ("b", 1), ("h", 2), ("w", 4):
    _b = f"b{8 * _size}"
    _define(f"int svcnt{_letter}()", "", f"CNT{_letter.upper()}",
            f"How many {8 * _size}-bit lanes a register has.", functools.partial(_count, _size))
    _define(f"svbool_t svptrue_{_b}()", "", "PTRUE", "Every lane active.",
            functools.partial(_while_less, _size))
    _define(f"svbool_t svptrue_pat_{_b}(svpattern pattern)", "", "PTRUE",
            "For SV_VLk, the first k lanes active, or none if the register has fewer.",
            functools.partial(_pattern, _size), allowed=(*_PATTERN_LANES, SV_ALL))
    for _suffix in "", "_s32", "_s64":
        _define(f"svbool_t svwhilelt_{_b}{_suffix}(int start, int stop)", "", "WHILELT",
                "Lane k is active while start + k < stop.", functools.partial(_while_less, _size))
    _define(f"int svcntp_{_b}(svbool_t pg, svbool_t p)", "", "CNTP", "How many lanes are active in both.",
            lambda pg, p, size=_size: int((pg & p)[::size].sum()))
_define("svbool_t svpfalse_b()", "", "PFALSE", "No lane active.", lambda: _while_less(1, 0, 0))
_define("svbool_t svnot_b_z(svbool_t pg, svbool_t p)", "", "NOT", "pg and not p.", lambda pg, p: pg & ~p)
for _name, _word in ("and", "and"), ("orr", "or"), ("eor", "xor"):
    _define(f"svbool_t sv{_name}_b_z(svbool_t pg, svbool_t p, svbool_t q)", "", _name.upper(),
            f"pg and (p {_word} q).", lambda pg, p, q, word=_word: pg & getattr(np, f"logical_{word}")(p, q))
_define("bool svptest_any(svbool_t pg, svbool_t p)", "", "PTEST", "Is any lane active in both?",
        lambda pg, p: bool(p[pg].any()))
_define("bool svptest_first(svbool_t pg, svbool_t p)", "", "PTEST", "Is pg's first active lane active in p?",
        lambda pg, p: bool(p[pg][:1].any()))

# Filling a register
for _t in _ALL.split():
    _define("{Z} svld1_{t}(svbool_t pg, {S}* p)", _t, {"8": "LD1B", "16": "LD1H", "32": "LD1W"}[_t[1:]],
            "Load the active lanes. The others are zero, and touch no memory.", reading(_t),
            flows.reinterpreted)
for _t in _BYTES.split():
    _define("{Z} svld1rq_{t}(svbool_t pg, {S}* p)", _t, "LD1RQB",
            "Load 16 bytes, and repeat them in every 128 bits.", reading(_t), flows.moved(lanes.same),
            elements=16)
    for _wide in 16, 32:
        _define(f"svint{_wide}_t svld1{_t[0]}b_s{_wide}(svbool_t pg, {{S}}* p)", _t, "LD1SB|LD1B",
                "Load one byte into each active lane, and widen it.",
                lambda raw, t=_t, wide=_wide: reading(t)(raw).astype(f"int{wide}"))
for _n in "_n", "":
    _dup = f"{{Z}} svdup{_n}_{{t}}"
    _define(f"{_dup}({{S}} s)", _ALL, "DUP", "s in every lane.", lanes.same)
    _define(f"{_dup}_m({{Z}} inactive, svbool_t pg, {{S}} s)", _ALL, "CPY", "s in every lane.", lanes.same,
            inactive="m", overwrites="inactive")
    _define(f"{_dup}_z(svbool_t pg, {{S}} s)", _ALL, "MOVPRFX CPY", "s in every lane.", lanes.same,
            inactive="z")
    _define(f"{_dup}_x(svbool_t pg, {{S}} s)", _ALL, "DUP", "s in every lane.", lanes.same, inactive="x")

# Moving lanes
_sve.define_reinterprets("svreinterpret", "{Z}", "s8 u8 s16 s32 s64 f32")
_define("{Z} svsel_{t}(svbool_t pg, {Z} u, {Z} inactive)", _ALL, "SEL", "u.",
        lanes.same, flows.moved(lanes.same), inactive="m")
for _name, (_move, _summary) in lanes.SHUFFLES.items():
    _define(f"{{Z}} sv{_name}_{{t}}({{Z}} u, {{Z}} v)", f"{_ALL} s64", _name.upper(), _summary, _move,
            flows.moved(_move))
for _t in _ALL.split():
    _define("{Z} svext_{t}({Z} u, {Z} v, int k)", _t, "EXT", "u from lane k on, then the first k lanes of v.",
            lanes.extract, flows.moved(lanes.extract), allowed=range(2048 // int(_t[1:])), overwrites="u")
for _name, _pick in ("lo", lanes.low), ("hi", lanes.high):
    _define(f"{{WZ}} svunpk{_name}_{{w}}({{Z}} u)", "s8 s16", f"SUNPK{_name.upper()}",
            f"Each lane of the {_pick.__name__} half, twice as wide.",
            lambda u, pick=_pick: lanes.widen(pick(u)), flows.on_half(_pick))

# Bits and arithmetic. The _n forms take a scalar in place of the last register.
for _n, _last in ("", "{Z} v"), ("_n", "{S} s"):
    for _name, _symbol, _types, _instruction, _compute, _flow in (
        ("and", "&", _INTEGERS, "AND", np.bitwise_and, flows.masked),
        ("orr", "|", _BYTES, "ORR", np.bitwise_or, flows.bitwise),
        ("eor", "^", _BYTES, "EOR", np.bitwise_xor, flows.bitwise),
        ("add", "+", _ALL, "ADD|ADD|FADD", lanes.add, flows.lanewise),
        ("sub", "-", _ALL, "SUB|SUB|FSUB", lanes.subtract, flows.lanewise),
        ("mul", "*", _ALL, "MUL|MUL|FMUL", lanes.multiply, flows.products),
    ):
        for _t in _types.split():
            _predicated(f"{{Z}} sv{_name}{_n}_{{t}}({{Z}} u, {_last})", _t, _instruction,
                        f"u {_symbol} {_last[-1]}.", _compute, _flow,
                        x_overwrites=_t != "f32" and (_n == "_n" or _name == "mul"))
    _predicated(f"{{Z}} svmla{_n}_{{t}}({{Z}} c, {{Z}} u, {_last})", "s16 s32 f32", "MLA||FMLA",
                f"c + u * {_last[-1]}. A float is rounded once.", lanes.multiply_add, flows.products,
                x_overwrites=True)
for _t in _INTEGERS.split():
    _right, _bits = "lsr" if _t == "u8" else "asr", int(_t[1:])
    _predicated(f"{{Z}} sv{_right}_n_{{t}}({{Z}} u, int k)", _t, _right.upper(),
                "u >> k. A signed lane keeps its sign.", np.right_shift, flows.shifted_right,
                x_overwrites=False, allowed=range(_bits + 1))
    _predicated("{Z} svlsl_n_{t}({Z} u, int k)", _t, "LSL", "u << k.",
                np.left_shift, flows.shifted_left, x_overwrites=False, allowed=range(_bits + 1))
_convert = "Each lane as a float.", lanes.to_float
_define("svfloat32_t svcvt_f32_s32_m(svfloat32_t inactive, svbool_t pg, svint32_t u)", "", "SCVTF", *_convert,
        inactive="m", overwrites="inactive")
_define("svfloat32_t svcvt_f32_s32_z(svbool_t pg, svint32_t u)", "", "MOVPRFX SCVTF", *_convert, inactive="z")
_define("svfloat32_t svcvt_f32_s32_x(svbool_t pg, svint32_t u)", "", "SCVTF", *_convert, inactive="x",
        overwrites="u")

# Dot products
_define("svint32_t svdot_s32(svint32_t c, svint8_t u, svint8_t v)", "", "SDOT",
        "Each lane of c gains the products of its four bytes of u and v.", *flows.SDOT, overwrites="c")
_define("svint32_t svmmla_s32(svint32_t c, svint8_t u, svint8_t v)", "", "SMMLA",
        "As vmmlaq_s32, in every 128 bits.", *flows.SMMLA, needs="i8mm", overwrites="c")

# Sums across lanes
_define("int64_t svaddv_{t}(svbool_t pg, {Z} u)", _SIGNED, "SADDV", "The sum of the active lanes.",
        lambda active, u: u[active].sum(axis=0, keepdims=True, dtype=np.int64), flows.of_active)
_define("{S} svaddv_{t}(svbool_t pg, {Z} u)", "f32", "FADDV",
        "The sum of the active lanes, neighbours first.",
        lambda active, u: lanes.add_across(lanes.select(active, u)), flows.of_active)
_define("{S} svadda_{t}(svbool_t pg, {S} s, {Z} u)", "f32", "FADDA",
        "s plus the active lanes, from left to right.", _add_in_order, flows.of_active, overwrites="s")
# fmt: on
