import pytest
from ipywidgets import IntSlider
from ipywidgets.widgets.widget import _instances

import qlab
from qlab.views.svg import notice
from qlab.widgets.panel import Panel, Stepper


class Reciprocal(Panel):
    def __init__(self, *rows):
        self.k, self.draws = IntSlider(1), 0
        self.fail = self.button("Fail", lambda: qlab.quantize([1.0], "Q8_0"))
        super().__init__([self.k, self.fail], *rows)

    def draw(self):
        self.draws += 1
        return notice(f"1/k = {1 / self.k.value}")


def test_an_error_in_drawing_shows_until_it_is_put_right():
    panel = Reciprocal()
    panel.k.value = 0
    assert panel.error == panel._picture.state["error"] == "ZeroDivisionError: division by zero"
    assert panel.still().summary == panel.error
    panel.k.value = 4
    assert (panel.error, panel.drawing.summary) == (None, "1/k = 0.25")


def test_an_error_in_a_callback_shows_and_keeps_the_picture():
    panel = Reciprocal()
    panel.fail.click()
    assert panel.error.startswith("A row of 1 weight")
    assert panel.drawing.summary == "1/k = 1.0"
    panel.when(panel.k, lambda: {}["gone"])
    panel.k.value = 2
    assert panel.error == "KeyError: 'gone'"


def test_several_changes_repaint_once():
    panel = Reciprocal()
    with panel.updating():
        panel.k.value = 0
        panel.k.value = 2
    assert (panel.draws, panel.error) == (2, None)


def test_one_bundle_has_the_view_and_stills_of_inner_panels():
    bundle = Reciprocal(qlab.widgets.BlockEditor(compact=True))._repr_mimebundle_()
    assert set(bundle) == {"application/vnd.jupyter.widget-view+json", "text/plain", "text/html"}
    assert bundle["text/plain"].startswith("Weights in Q6_K")
    assert bundle["text/plain"].endswith("1/k = 1.0")


@pytest.mark.parametrize("name", ["BlockEditor", "FloatBits", "ScaleSearch"])
def test_closing_leaves_no_widget_behind(name):
    before = set(_instances)
    getattr(qlab.widgets, name)().close()
    assert set(_instances) <= before


def test_a_stepper_stops_at_its_ends():
    stepper, seen = Stepper(3), []
    for button in [stepper.back, *[stepper.forward] * 3, stepper.back]:
        button.click()
        seen.append((stepper.value, stepper.slider.value))
    assert seen == [(step, step) for step in (0, 1, 2, 2, 1)]


def test_a_stepper_keeps_its_place_when_the_count_changes():
    stepper, seen = Stepper(10, 7), []
    for count in (20, 3, 0, 5, 10):
        stepper.count = count
        seen.append(stepper.value)
    assert seen == [7, 2, 0, 4, 7]
    stepper.count = 3
    stepper.back.click()
    stepper.count = 10
    assert stepper.value == 1
