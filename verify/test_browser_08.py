def test_predicates_and_vector_lengths_by_mouse_and_keyboard(lab):
    notebook = lab.open("08_sve_lanes", dark=True)
    stepper = notebook.panel("LaneStepper")
    stepper.click("Forward")
    stepper.pick("result lane 3")
    stepper.wait_for("Fed by weight 3 of block 0")
    stepper.frame.press("ArrowDown")
    stepper.wait_for("Lane 19 is inactive")
    stepper.click("Forward")
    stepper.wait_for("Fed by weight 19 of block 0")
    assert stepper.root.bounding_box()["height"] < 780  # what a 900-pixel window leaves for a notebook
    assert stepper.layout_faults() == []

    both = notebook.panel("NeonBesideSve")
    both.click("Go to the fault")
    both.wait_for("SVE at svdot_s32: Lane 8 ")
    assert both.layout_faults() == []
    both.control("Vector length").press("Home")
    both.wait_for("never gets weights 16–31")
    both.choose("SVE kernel", "sve")
    both.wait_for("sve at 128 bits: 0.1096664 is right")
    both.panel("BlockEditor").click("Zero")
    both.wait_for("sve at 128 bits: 0 is right")

    any_length = notebook.panel("NeonBesideSve", 1)
    any_length.choose("Vector length", "2048 bits")
    any_length.pick("SVE bytes from 192")
    any_length.wait_for("lanes 192–255 shown")
    assert "is wrong" not in any_length.summary
    assert any_length.layout_faults() == []
    notebook.assert_no_errors()
