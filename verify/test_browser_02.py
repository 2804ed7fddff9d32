from playwright.sync_api import expect


def test_the_editor_links_weights_codes_and_bytes(lab):
    notebook = lab.open("02_blocks")
    editor, keyboard = notebook.panel("BlockEditor"), notebook.page.keyboard
    editor.pick("weight 3")
    editor.wait_for("low nibble of qs[3]")
    editor.drag("weight 19", 0.8)
    editor.wait_for("weight 19 = 0.4 has code 0, and decodes to -0.04999")
    assert "high nibble of qs[3]" in editor.text

    keyboard.press("ArrowUp")  # the focus has survived those repaints
    editor.wait_for("weight 19 = 0.41 ")
    keyboard.press("Shift+ArrowDown")
    editor.wait_for("weight 19 = 0.31 ")
    keyboard.press("ArrowRight")
    editor.wait_for("weight 20 =")

    editor.control("Paste").fill("0,5 1,5")
    editor.click("Load")
    expect(editor.error).to_contain_text("could be one number or two")
    assert notebook.python("round(float(editor.values[19]), 2)") == "0.31"
    editor.control("Paste").fill("[" + ",\n".join(str(i - 16) for i in range(32)) + "]")
    editor.click("Load")
    editor.wait_for("weight 20 = 4 has code 10")
    editor.control("by").fill("-0.5")
    editor.click("Scale")
    editor.wait_for("weight 20 = -2 has code 10")
    editor.choose("Format", "Q8_0")
    editor.wait_for("34 bytes")
    editor.click("Zero")
    editor.wait_for("weight 20 = 0 has code 0")
    editor.choose("Preset", "NaN")
    editor.wait_for("the first is NaN at [5]")
    editor.click("Reset")
    editor.wait_for("18 bytes")
    assert notebook.python("bool((editor.values == block).all())") == "True"
    notebook.assert_no_errors()
