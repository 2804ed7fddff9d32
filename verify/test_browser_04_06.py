from playwright.sync_api import expect


def test_the_nan_path_steps_back_and_follows_the_editor(lab):
    notebook = lab.open("04_the_nan_bug")
    path = notebook.panel("NanPath")
    path.wait_for("aborts here")
    path.click("Back")
    path.wait_for("16 of the 16 products are NaN")
    path.control("Step").press("ArrowLeft")
    path.wait_for("−128 ÷ 0 = -Inf")
    path.click("Forward")
    path.panel("BlockEditor").drag("weight 3", 0.5)
    path.wait_for("Multiply. Sub-block 0")
    path.wait_for(" 0 of the 16 products")
    path.choose("Preset", "tiny")
    path.wait_for("16 of the 16 products")
    path.choose("Build", "release")
    expect(path.control("Step")).to_have_attribute("aria-valuemax", "6.0")
    path.control("Step").press("End")
    path.wait_for("256 of the 256 weights decode to zero")
    assert path.layout_faults() == []
    path.choose("Revision", "current")
    path.wait_for("210 of the 210 bytes")
    notebook.assert_no_errors()


def test_the_reader_types_the_missing_line_and_the_stepper_shows_it(lab):
    notebook = lab.open("05_the_missing_pointer")
    walk = notebook.panel("PointerWalk")
    walk.wait_for("6 of 11 live")
    expect(walk.control("Threads").locator("option:checked")).to_have_text("one")
    walk.choose("Threads", "many")
    walk.wait_for("2 of 11 live")
    walk.pick("zero or restore 0")
    walk.wait_for("5 of 10 live")
    notebook.page.keyboard.press("Enter")
    walk.wait_for("2 of 11 live")
    walk.control("Step").press("Home")
    walk.wait_for("x points at weight 0")
    walk.click("Forward")
    walk.wait_for("y[0] gets the encoded")
    assert walk.layout_faults() == []

    sources = notebook.evaluate("return [...panel.model.cells].map(cell => cell.sharedModel.getSource())")
    loop, stepper = (
        next(index for index, source in enumerate(sources) if words in source)
        for words in ("def quantize_row", "PointerWalk(")
    )
    mended = sources[loop].replace("continue", "x += QK_K  # mine\n            continue")
    assert "Solved: missing_pointer" in notebook.run_cell(loop, mended)
    notebook.run_cell(stepper)
    walk = notebook.panel("PointerWalk")
    walk.wait_for("0 of 11 live")
    assert "# mine" in walk.text
    notebook.assert_no_errors()


def test_the_map_follows_its_mode_its_cursor_and_the_editor(lab):
    notebook = lab.open("06_guards")
    guard_map = notebook.panel("GuardMap")
    guard_map.wait_for("pointer_fix silently zero")
    guard_map.choose("Apply to", "the first sub-block")
    guard_map.wait_for("pointer_fix aborts")
    guard_map.choose("Apply to", "the whole super-block")
    guard_map.pick("1e-4")
    guard_map.wait_for("at 0.0001")
    assert "Q6_K silently zero" in guard_map.summary
    notebook.page.keyboard.press("ArrowRight")
    guard_map.wait_for("Q6_K error")
    with guard_map.repainting():
        guard_map.control("Magnitude").press("ArrowRight")
    with guard_map.repainting():
        guard_map.choose("Preset", "outlier")
    assert guard_map.layout_faults() == []
    notebook.assert_no_errors()
