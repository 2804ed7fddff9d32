def test_zeros_from_the_editor_stop_the_old_quantizer(lab):
    notebook = lab.open("00_start_here")
    editor = notebook.panel("BlockEditor")
    editor.drag("weight 2", -0.8)
    editor.wait_for("weight 2 = -0.4 ")
    editor.pick("sub-block 9")
    editor.wait_for("weight 144 =")
    replay = next(i for i, text in enumerate(notebook.cells.all_inner_texts()) if "replay(editor" in text)
    assert notebook.run_cell(replay) == "No assertion fails."

    editor.control("Preset").press("ArrowDown")  # zeros
    editor.wait_for("error 0.00%")
    assert "nan" in notebook.run_cell(replay).lower()
    editor.choose("Preset", "small")
    editor.wait_for("all lost")
    assert editor.layout_faults() == []
    notebook.assert_no_errors()


def test_the_stored_lesson_shows_its_picture_without_running(lab):
    notebook = lab.open("00_start_here", run=False)
    still = notebook.page.locator("img[alt^='Weights in Q6_K']")
    still.scroll_into_view_if_needed()
    assert still.evaluate("image => image.decode().then(() => image.naturalWidth)") > 800
    notebook.assert_no_errors()
