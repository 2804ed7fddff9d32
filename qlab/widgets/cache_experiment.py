"""Lesson 09's live experiment. Nothing is timed until the reader asks."""

import os

from ipywidgets import Button, IntSlider

from qlab.cost.experiment import MOST_THREADS, Timing, measure
from qlab.views.svg import Drawing
from qlab.views.timings import draw_timings
from qlab.widgets.panel import Panel


class CacheExperiment(Panel):
    """Measure takes a few seconds and 140 MB. `.timings` holds what it found."""

    def __init__(self) -> None:
        self.timings: list[Timing] = []
        self._measured_on = 0  # threads
        self.threads = IntSlider(1, min=1, max=min(os.cpu_count() or 1, MOST_THREADS), description="Threads")
        self.start = Button(description="Measure", tooltip="Time this machine, for a few seconds")
        self.start.on_click(lambda _: self.run())  # `Panel.button` would repaint only at the end
        super().__init__([self.start, self.threads])

    def run(self) -> None:
        """Measure afresh, and repaint after each point."""
        self.timings, self._measured_on = [], self.threads.value
        self.start.disabled = True
        try:
            self.repaint()
            for timing in measure(self._measured_on):
                self.timings.append(timing)
                self.repaint()
        except (MemoryError, RuntimeError, KeyboardInterrupt) as problem:
            with self.updating():
                self.error = f"The experiment was stopped. {type(problem).__name__}: {problem}"
        finally:
            self.start.disabled = False

    def draw(self) -> Drawing:
        return draw_timings(self.timings, self._measured_on)
