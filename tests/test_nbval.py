import subprocess
import sys
from pathlib import Path

LESSON = Path(__file__).parent.parent / "notebooks" / "05_the_missing_pointer.ipynb"


def test_nbval_goes_red_when_a_number_changes_in_print_or_in_a_picture(tmp_path):
    stored = LESSON.read_text(encoding="utf-8")
    changed = stored.replace("error 92.3%", "error 92.4%").replace("43 of 143", "44 of 143")
    (tmp_path / LESSON.name).write_text(changed, encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-q", LESSON.name]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "2 failed" in result.stdout
