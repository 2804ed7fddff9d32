def test_bits_flip_by_mouse_and_keyboard(lab):
    notebook = lab.open("01_floats")
    bits, keyboard = notebook.panel("FloatBits"), notebook.page.keyboard
    bits.pick("bit 31")
    bits.wait_for("= -6.5.")
    for key in ["ArrowRight"] * 8 + ["Space"]:  # only the last key flips
        keyboard.press(key)
    bits.wait_for("0xc0500000 = -3.25.")
    keyboard.press("Home")
    keyboard.press("Enter")
    bits.wait_for("0x40500000 = 3.25.")

    bits.choose("Type", "float16")
    bits.choose("Preset", "largest")
    bits.wait_for("65504")
    bits.click("Next up")
    bits.wait_for("this is infinity")
    bits.pick("bit 0")
    bits.wait_for("0x7c01 = NaN")
    bits.control("Value").fill("1e-7")
    bits.control("Value").press("Enter")
    bits.wait_for("subnormal")
    assert bits.layout_faults() == []
    bits.click("Reset")
    bits.wait_for("float32 0x40d00000")
    assert bits.layout_faults() == []
    notebook.assert_no_errors()
