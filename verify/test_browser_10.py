def test_token_differences_follow_mouse_and_keyboard(lab):
    notebook = lab.open("10_same_answer")
    kernels = notebook.panel("TokenDifferences")
    assert "On show: Q8_0: neon → sve256. Token 244, “ behind”" in kernels.summary
    kernels.pick("token 10")
    kernels.wait_for("Token 10,")
    notebook.page.keyboard.press("ArrowRight")
    kernels.wait_for("Token 11,")
    kernels.control("Token").press("ArrowRight")
    kernels.wait_for("Token 12,")
    kernels.click("Back")
    kernels.wait_for("Token 11,")
    kernels.click("Largest move")
    kernels.wait_for("Token 244,")
    kernels.pick("pair 3")
    kernels.wait_for("On show: Q4_0: neon → i8mm")
    assert kernels.layout_faults() == []

    faults = notebook.panel("TokenDifferences", 1)
    faults.choose("Pair", "sve256: 256 → 128 bits")
    faults.wait_for("On show: sve256: 256 → 128 bits")
    assert "off the axis" in faults.text
    assert faults.layout_faults() == []
    with faults.repainting():
        faults.control("Axis").press("End")
    assert "+30" in faults.text
    assert "off the axis" not in faults.text
    notebook.assert_no_errors()


def test_long_work_shows_a_bar_and_can_be_interrupted(lab):
    notebook = lab.scratch("import qlab; qlab.perplexity(format='Q8_0', chunks=1);", "")
    endless = "qlab.perplexity(qlab.data.lesson_text() * 50, 'Q8_0', 'neon', None)"
    notebook.evaluate(
        "panel.content.activeCellIndex = 1;"
        f"panel.content.activeCell.model.sharedModel.setSource({endless!r});"
        "void app.commands.execute('notebook:run-cell')"
    )
    output = notebook.cells.nth(1).locator(".jp-OutputArea")
    output.get_by_text("Scoring").wait_for()
    notebook.evaluate("await panel.sessionContext.session.kernel.interrupt()")
    output.get_by_text("KeyboardInterrupt").first.wait_for()
    assert "left" not in output.locator(".jp-OutputArea-output").first.inner_text()
    again = notebook.run_cell(1, "qlab.perplexity(format='Q8_0', kernel='i8mm', chunks=1)")
    assert again.startswith("perplexity")
