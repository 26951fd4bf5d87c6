import ast
import subprocess
import sys
from pathlib import Path

import soilresponse

PACKAGE = Path(soilresponse.__file__).parent
LAYERS = [
    {"__main__"},
    {"cli"},
    {"demo"},
    {"api"},
    {"grid"},
    {"report"},
    {"io"},
    {"published"},
    {"resilience", "trafficability"},
    {"suction", "retention"},
    {"inspection"},
    {"response"},
    {"physics"},
    {"metrics", "periods"},
    {"records", "errors", "compiled"},
    {"variables", "reasons"},
    {"__init__", "__version__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("soilresponse."))


def test_imports_point_down():
    upward = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:  # which names the API, lazily
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        upward += [(path, p) for p in imported_parts(path) if p != home and DEPTH[p] <= DEPTH[home]]
    assert not upward


def test_help_loads_no_heavy_library():
    code = "import sys, soilresponse.cli as c; c.build_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pandas", "xarray", "numba", "jax", "plotly", "dask"} & set(loaded.split())
