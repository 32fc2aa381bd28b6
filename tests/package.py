"""Make `import lakegate` give this tree's package with the debug build of its extension, in child processes too.

With LAKEGATE_INSTALLED=1 the tests use the installed wheel instead.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def pytest_configure(config):
    if os.environ.get("LAKEGATE_INSTALLED"):
        return
    site = Path(tempfile.mkdtemp(prefix="lakegate-site-"))
    config.add_cleanup(lambda: shutil.rmtree(site))
    shutil.copytree(ROOT / "python" / "lakegate", site / "lakegate", ignore=shutil.ignore_patterns("*.so"))
    library = "liblakegate_python" + (".dylib" if sys.platform == "darwin" else ".so")
    debug = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "debug"
    (site / "lakegate" / "_native.abi3.so").symlink_to(debug / library)
    sys.path.insert(0, str(site))
    os.environ["PYTHONPATH"] = os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])
