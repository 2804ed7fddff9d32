def test_the_speedup_widgets_answer_mouse_and_keyboard(lab):
    notebook = lab.open("09_speedups")
    keyboard = notebook.page.keyboard

    pipes = notebook.panel("Pipes")
    pipes.control("Kernel").focus()
    for key in ("Space", "ArrowDown", "Enter"):
        keyboard.press(key, delay=300)
    pipes.wait_for("neon_dotprod, Q4_0, neoverse-v1: 3.50 cycles")
    pipes.choose("Kernel", "sve256")
    pipes.choose("Format", "Q8_0")
    pipes.wait_for("3.00 cycles per block pair (modelled). Bottleneck: vector 0, vector 1.")
    assert not pipes.layout_faults()
    pipes.choose("Core", "neoverse-n1 (Graviton2)")
    pipes.wait_for("neoverse-n1 has no SVE")
    pipes.choose("Kernel", "neon")
    pipes.choose("Format", "Q4_0")
    pipes.wait_for("11.00 bottleneck")
    assert not pipes.layout_faults()

    tile = notebook.panel("LaneStepper")
    tile.pick("result lane 2")
    tile.wait_for("Lane 2 is 0 + ")
    tile.click("Forward")
    tile.wait_for("Lane 2 is 335 + ")

    model = notebook.panel("Throughput")
    model.control("Threads").focus()
    keyboard.press("ArrowRight")
    model.wait_for("threads = 9:")
    model.control("Threads").drag_to(model.frame, target_position={"x": 810, "y": 5})
    model.wait_for("threads = 64:")
    model.choose("Model", "roofline")
    model.wait_for("neon 21.4, neon_dotprod 21.4, sve256 21.4")
    with model.repainting():
        model.control("Bandwidth, GB/s").drag_to(model.frame, target_position={"x": 810, "y": 5})
    assert "21.4" not in model.summary
    model.click("Fitted bandwidth")
    model.wait_for("sve256 21.4")
    model.choose("Core", "neoverse-n1 (Graviton2)")
    model.wait_for("no SVE")
    assert not model.layout_faults()

    experiment = notebook.panel("CacheExperiment")
    experiment.click("Measure")
    experiment.wait_for("Measuring: ")
    experiment.wait_for("Measured on this machine, on 1 thread.")
    assert experiment.frame.locator("circle").count() == 21
    assert not experiment.layout_faults()
    experiment.root.locator("button").press("Enter")
    experiment.wait_for("Measuring: ")
    experiment.wait_for("Measured on this machine")
    notebook.assert_no_errors()
