def test_the_lane_stepper_by_mouse_and_keyboard(lab):
    notebook = lab.open("07_neon_lanes")
    stepper = notebook.panel("LaneStepper")
    stepper.pick("result lane 2")
    stepper.wait_for("Fed by weights 8–11 of block 0")
    stepper.frame.press("ArrowRight")
    stepper.wait_for("Fed by weights 12–15 of block 0")
    stepper.click("Forward")
    stepper.wait_for("Fed by weights 12–15, 28–31 of block 0")
    stepper.control("Step").press("ArrowLeft")
    stepper.wait_for("Fed by weights 12–15 of block 0")

    stepper.panel("BlockEditor").drag("weight 12", 0.5)
    stepper.wait_for("Lane 3 is 0 + (-6 × 5)")
    stepper.click("Edit activations")
    stepper.panel("BlockEditor", 1).choose("Preset", "zeros")
    stepper.wait_for("Lane 3 is 0 + (-6 × 0)")
    assert stepper.root.bounding_box()["height"] < 780  # what a 900-pixel window leaves for a notebook

    with stepper.repainting():
        stepper.root.get_by_text("Show bookkeeping").click()
    assert stepper.layout_faults() == []

    without_sdot = notebook.panel("LaneStepper", 1)
    without_sdot.click("Back")
    without_sdot.wait_for("vaddq_s32. Lane 0 is 334")
    assert without_sdot.layout_faults() == []
    notebook.assert_no_errors()
