from tests.model_files import troubled, write_safetensors


def test_a_finding_leads_to_its_block_and_no_file_is_left(lab, tmp_path):
    notebook = lab.open("11_your_own_model")
    browser = notebook.panel("AuditBrowser")
    editor = browser.panel("BlockEditor")
    assert "h.1.mlp.c_proj.weight: row 447" in browser.summary
    editor.wait_for("14.82")
    browser.pick("finding 2")
    editor.wait_for("-8.42")
    browser.control("Finding").press("ArrowRight")
    editor.wait_for("7.479")
    assert browser.layout_faults() == editor.layout_faults() == []

    browser.control("Path").fill(str(write_safetensors(tmp_path / "mine.safetensors", {"w": troubled()})))
    browser.control("Path").press("Enter")
    browser.wait_for("nonfinite (fault)")
    editor.wait_for("NaN")
    browser.choose("Kind", "zero")
    browser.wait_for("zero (warning)")
    notebook.assert_no_errors()
    assert not list(lab.folder.rglob("*.gguf"))
