import ast
import subprocess
import sys

import pytest

import qlab
from qlab.compiler import PACKAGE

LAYERS = [
    "errors", "compiler", "floats", "data", "formats", "guards", "simd", "kernels", "cost", "models",
    "views", "widgets", "lessons", "exercises", "warm_up", "cli", "__main__",
]  # fmt: skip


def test_the_public_names_load_no_heavy_library_and_compile_nothing():
    program = """
import gc, sys, numba, qlab
for name in "quantize from_bytes replay dot matmul trace cycles load audit load_model perplexity".split():
    getattr(qlab, name)
print([name for name in ("ipywidgets", "matplotlib", "gguf", "huggingface_hub") if name in sys.modules])
compiled = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
print([each for each in compiled if each.signatures])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["[]", "[]"]


@pytest.mark.parametrize("module", [qlab, qlab.widgets])
def test_every_listed_name_exists(module):
    assert len(module.__all__) > 10
    for name in module.__all__:
        assert getattr(module, name)


def test_a_module_imports_only_from_its_own_layer_or_those_before_it():
    for file in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}):
        own = LAYERS.index(file.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        for node in ast.parse(file.read_bytes()).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("qlab."):
                assert LAYERS.index(node.module.split(".")[1]) <= own, f"{file.name} imports {node.module}"
