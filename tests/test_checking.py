"""The exercise framework, on small exercises of its own."""

import dataclasses
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qlab
from qlab.exercises import BreakIt, FindTheBug, Implement, Mistake, Predict, running
from qlab.exercises.judging import judge
from qlab.exercises.sources import solution_source

WIDTH = 4


def split(x: np.ndarray, width: int = WIDTH) -> np.ndarray:
    return x.reshape(-1, width)


def peaks(x):
    return np.abs(split(x)).max(axis=1)


def rows(rng):
    yield rng.normal(size=64).astype(np.float32)
    yield np.arange(8, dtype=np.float32)
    yield rng.normal(size=32).astype(np.float32)


def tiny_block():
    return np.full(4, 1e-30, np.float32)


COMMON = {"minutes": 2, "hints": ["First <b>hint</b>.", "Second hint."], "reasoning": "Because."}
SIGN = Mistake(lambda x: split(x).max(axis=1), "The sign is in the way.")
LEAST = Mistake(lambda x: np.abs(split(x)).min(axis=1), "That is the least.")
PEAKS = Implement("peaks", answer=peaks, cases=rows, block=4, mistakes=[SIGN, LEAST], **COMMON)
BUG = FindTheBug("bug", answer=peaks, cases=rows, starter=SIGN.answer, mistakes=[LEAST], **COMMON)
BYTE = Predict("byte", answer=0x88, mistakes=[Mistake(8, "That is one nibble.")], **COMMON)
TINY = BreakIt(
    "tiny",
    answer=tiny_block,
    judge=lambda x: None if x.all() and not (x * x).any() else "No square underflows.",
    **COMMON,
)


def page(result):
    return "".join(result._repr_mimebundle_().values())


@pytest.fixture
def short_fuse(monkeypatch):
    monkeypatch.setattr(running, "CPU_SECONDS", 0.05)


def test_any_correct_approach_passes():
    assert judge(
        PEAKS, lambda x: [max(abs(float(v)) for v in x[i : i + 4]) for i in range(0, len(x), 4)]
    ).passed


def test_a_mistake_is_named_by_behaviour_on_the_smallest_input():
    result = judge(PEAKS, lambda x: [max(block) for block in split(x)])
    assert SIGN.message in result.message
    (x,) = result.case
    assert len(x) == 4
    assert np.count_nonzero(x) == 1
    assert result.got != result.expected == peaks(x)
    assert repr(result) == repr(judge(PEAKS, SIGN.answer))


def test_a_mistake_that_only_partly_matches_gets_no_guess():
    result = judge(PEAKS, lambda x: SIGN.answer(x) + (len(x) == 64))
    assert result.status == "failed"
    assert SIGN.message not in page(result)
    assert result.case


def test_shrinking_stays_within_the_spec():
    (x,) = judge(dataclasses.replace(PEAKS, valid=lambda x: x.all()), SIGN.answer).case
    assert x.all()
    assert len(x) == 4


def test_quantized_operands_shrink_together(rng):
    def pairs(rng):
        yield tuple(qlab.quantize(rng.normal(size=160), format) for format in ("Q4_0", "Q8_0"))

    exercise = Implement(
        "dot", answer=lambda w, a: w.dequantize() @ a.dequantize(), cases=pairs, block=32, **COMMON
    )
    result = judge(exercise, lambda w, a: 1.0)
    assert [item.shape for item in result.case] == [(32,), (32,)]
    assert "w = " in repr(result)


def test_the_first_wrong_byte_is_marked():
    exercise = Implement("bytes", answer=lambda n: bytes(range(n)), cases=lambda _: [200], **COMMON)
    assert judge(exercise, lambda n: np.arange(n).astype(np.int8)).passed
    assert judge(exercise, lambda n: list(range(n))).passed
    assert "byte 150: yours is 0x00, the right one is 0x96" in repr(
        judge(exercise, lambda n: np.arange(n) % 150)
    )


def blank(x):
    """Nothing yet."""
    ...


def half_done(x):
    scale = ...
    return x * scale


def no_return(x):
    peaks(x)


@pytest.mark.parametrize("stub", [..., None, blank, half_done, no_return, lambda x: ..., lambda x: (1, ...)])
def test_a_stub_is_told_so_calmly(stub):
    result = judge(PEAKS, stub)
    assert (result.status, result.case) == ("not started", None)


def test_an_untouched_bug_gets_a_counterexample_and_no_diagnosis():
    result = judge(BUG, lambda x: np.max(split(x), axis=-1))
    assert result.status == "not started"
    assert result.case
    assert LEAST.message in judge(BUG, LEAST.answer).message


def test_an_exception_points_to_the_learners_line():
    def mine(x):
        blocks = split(x)
        return np.concatenate([blocks, x])

    message = judge(PEAKS, mine).message
    assert "line 3 of `mine`: `return np.concatenate([blocks, x])`" in message
    assert "ValueError" in message
    assert ".py" not in message


def test_a_line_in_a_notebook_cell_is_found():
    cell = "import qlab.exercises.running as r\ndef mine():\n    return 1 // 0\nprint(r.attempt(mine).where)"
    shell = f"from IPython import InteractiveShell; InteractiveShell.instance().run_cell({cell!r})"
    output = subprocess.check_output([sys.executable, "-c", shell], text=True)
    assert output.strip() == "line 2 of `mine`: `return 1 // 0`"


@pytest.mark.parametrize(
    ("answer", "sentence"),
    [
        (np.zeros(2), "Pass the function itself"),
        (lambda x: "peaks", "Expected numbers, but got 'peaks'"),
        (lambda x: x, "Expected one number, but got 4 numbers"),
        (lambda x: [x, 1], "a list of 2"),
        (lambda x: (v for v in x), "`generator`"),
        (lambda x, y: 0, "TypeError"),
        (lambda x: sys.exit(), "SystemExit"),
    ],
)
def test_a_wrong_type_or_shape_gets_a_sentence(answer, sentence):
    assert sentence in repr(judge(PEAKS, answer))


def test_changing_the_input_spoils_nothing():
    def vandal(x):
        result = peaks(x)
        x[:] = 0
        return result

    assert judge(PEAKS, vandal).passed
    assert not judge(PEAKS, lambda x: peaks(np.multiply(x, 0, out=x))).passed


def stalled(x):
    cursor = 0
    while cursor < len(x):
        split(x[cursor : cursor + 4])


def swallowing(x):
    while True:
        try:  # noqa: SIM105
            stalled(x)
        except:  # noqa: E722
            pass


def spinning(x):
    while True: pass  # noqa: E701  # fmt: skip


def chatty(x):
    while True:
        print("still here")


@pytest.mark.parametrize("loop", [stalled, swallowing, spinning, chatty])
def test_an_endless_loop_is_stopped_in_any_thread(loop, short_fuse, capsys):
    tracer = sys.gettrace()
    with ThreadPoolExecutor() as pool:
        results = [pool.submit(judge, PEAKS, loop).result(), judge(PEAKS, loop)]
    assert all("was stopped" in result.message and len(page(result)) < 5000 for result in results)
    assert capsys.readouterr().out == ""
    assert sys.gettrace() is tracer


def test_a_loop_that_hoards_memory_is_stopped(monkeypatch):
    monkeypatch.setattr(running, "MEMORY_BYTES", 2**24)
    hoard = bytearray(1)

    def doubling(x):
        while len(hoard) < 2**29:
            hoard.extend(hoard)

    assert "was stopped" in judge(PEAKS, doubling).message
    assert len(hoard) < 2**27


def test_waiting_is_not_looping(short_fuse):
    def patient(x):
        for _ in range(5):
            time.sleep(0.02)
        return peaks(x)

    assert judge(PEAKS, patient).passed


def test_compiling_is_not_looping(short_fuse):
    magnitudes = numba.njit(lambda x: np.abs(x).max())
    assert judge(PEAKS, lambda x: [magnitudes(block) for block in split(x)]).passed


def test_slow_plain_python_passes():
    def plodding(x):
        for _ in range(100_000):
            pass
        return peaks(x)

    assert judge(PEAKS, plodding).passed


def test_prints_on_the_failing_input_are_shown_as_text():
    result = judge(PEAKS, lambda x: print("<script>", len(x)) or LEAST.answer(x))
    assert result.printed == "<script> 4\n"
    assert "<script>" not in result._repr_mimebundle_()["text/html"]


def test_tolerances_and_further_conditions():
    def rough(x):
        return peaks(x) * 1.001

    assert not judge(PEAKS, rough).passed
    assert judge(dataclasses.replace(PEAKS, tolerance=0.01), rough).passed
    assert judge(dataclasses.replace(PEAKS, tolerance=lambda x: np.abs(x).max() / 100), rough).passed
    assert judge(
        dataclasses.replace(PEAKS, accept=lambda got, expected, x: all(got >= expected)), rough
    ).passed
    assert judge(dataclasses.replace(PEAKS, judge=lambda _: "Too slow."), peaks).message == "Too slow."


def test_an_exercise_can_draw_its_own_picture():
    class Walk:
        def _repr_mimebundle_(self, **_):
            return {"text/html": "<i>the walk</i>", "text/plain": "a walk"}

    assert "<i>the walk</i>" in page(
        judge(dataclasses.replace(PEAKS, picture=lambda f, x: Walk()), SIGN.answer)
    )
    assert "the right one is" in page(
        judge(dataclasses.replace(PEAKS, picture=lambda f, x: 1 / 0), SIGN.answer)
    )


@pytest.mark.parametrize("typed", [0x88, 136.0, np.uint8(136), [136], "0x88", " 136 ", "0b10001000", b"\x88"])
def test_a_value_may_be_typed_in_any_way(typed):
    assert judge(BYTE, typed).passed


def test_a_wrong_prediction_is_not_told_the_answer():
    assert judge(BYTE, "8").message == "That is one nibble."
    assert not re.search(r"\b(136|0x88)\b|Because", page(judge(BYTE, 7)))
    lanes = Predict("lanes", answer=[771, np.nan, -np.inf], **COMMON)
    assert judge(lanes, ("771", "NaN", "−inf")).passed
    assert "index 0" in judge(lanes, [1, np.nan, 2]).message
    assert "771" not in page(judge(lanes, [1, np.nan, 2]))


def test_choices_sets_and_tuples():
    choice = Predict("choice", answer="silently zero", choices=["sound", "silently zero"], **COMMON)
    assert judge(choice, " Silently  Zero").passed
    assert judge(choice, "sound").message == "That is not it."
    assert "Choose from" in judge(choice, "zero").message
    assert judge(Predict("set", answer={1, 5}, **COMMON), np.array([5, 1])).passed
    assert judge(Predict("sums", answer={"0 / 0", "inf - inf"}, **COMMON), ["Inf−Inf", "0/0"]).passed
    assert judge(Predict("pair", answer=("nan", 3), **COMMON), ["NaN", 3.0]).passed


def test_a_crafted_input_is_judged_by_what_it_does():
    assert judge(TINY, [1e-25, -1e-28, 1e-30, 1e-40]).passed
    assert judge(TINY, [1e300] * 4).message == "No square underflows."
    assert judge(TINY, [1e-30] * 3).message == "Expected 4 numbers, but got 3 numbers."
    codes = BreakIt("codes", answer=lambda: np.int8([1]), judge=lambda _: None, **COMMON)
    assert "fit int8" in judge(codes, 200).message


ANYTHING = st.recursive(
    st.none()
    | st.integers()
    | st.floats()
    | st.complex_numbers()
    | st.text(max_size=4)
    | st.binary(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=4) | st.tuples(inner, inner) | st.dictionaries(st.integers(), inner)
    ),
    max_leaves=6,
)


@given(ANYTHING)
def test_any_answer_gets_a_verdict_that_draws(value):
    others = [
        Predict("other", answer=answer, **COMMON) for answer in ("text", {1, 2}, (1, "a"), [1, 2], b"ab")
    ]
    for result in [*(judge(each, value) for each in (BYTE, TINY, *others)), judge(PEAKS, lambda x: value)]:
        assert result.message
        assert page(result)


def test_a_solution_is_shown_with_just_what_it_needs():
    source = solution_source(PEAKS, "mine")
    namespace = {}
    exec(source, namespace)
    assert judge(PEAKS, namespace["mine"]).passed
    assert set(namespace) == {"__builtins__", "np", "WIDTH", "split", "peaks", "mine"}
    assert "def split(x, width=WIDTH):" in source
    assert solution_source(BYTE) == "answer = 136"
    assert solution_source(TINY).endswith("answer = tiny_block()")


def test_the_documented_example_works_beside_a_broken_lesson(tmp_path):
    package = tmp_path / "qlab"
    shutil.copytree(
        Path(qlab.__file__).parent, package, ignore=shutil.ignore_patterns("lesson_*", "__pycache__")
    )
    manual = (Path(__file__).parent.parent / "docs" / "exercises.md").read_text(encoding="utf-8")
    declaration, stub = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    (package / "exercises" / "lesson_02.py").write_text(declaration)
    (package / "exercises" / "lesson_01.py").write_text('BROKEN = Predict("broken", ')
    (tmp_path / ".qlab" / "solved").mkdir(parents=True)

    def python(code):
        return subprocess.check_output(
            [sys.executable, "-c", f"import qlab, sys\n{code}"], cwd=tmp_path, text=True
        )

    output = python(f"""{stub}
print(qlab.check("extreme_weights", extreme_weights).status)
exercise = qlab.exercises.EXERCISES["extreme_weights"]
assert all(each.message in qlab.check(exercise.name, each.answer).message for each in exercise.mistakes)
assert qlab.check("Extreme_Weights", exercise.solution).passed
assert not {{"qlab.models", "ipywidgets", "matplotlib"}} & set(sys.modules)
print(qlab.hint("extreme_weights"), "|", qlab.hint("extreme_weights"), "|", qlab.solution("extreme_weights"))
""")
    first, second, solution = output.split("|")
    assert first.startswith("not started")
    assert ("Reshape" in first, "argmax" in first, "argmax" in second) == (True, False, True)
    assert "def extreme_weights" in solution
    assert "its sign survives" in solution
    lesson, course = python("print(qlab.progress(2), '|', qlab.progress())").split("|")
    assert "1 of 2" in lesson
    assert "1 of 3" in course


def test_unknown_names_are_refused():
    for call in (qlab.hint, qlab.solution, qlab.progress, lambda name: qlab.check(name, 1)):
        with pytest.raises(qlab.QlabError, match=r"Unknown .* Choose from"):
            call("nonesuch")
