import subprocess
from pathlib import Path

import pytest

from cellbench.identity.binary import own_libraries


@pytest.mark.parametrize("is_linked_by_path", [True, False])
def test_a_programs_own_library_is_found_however_it_was_linked(tmp_path, is_linked_by_path):
    library = tmp_path / "my libs" / "libengine.so"
    library.parent.mkdir()
    Path("engine.c").write_text("int run(void) { return 0; }")
    Path("main.c").write_text("int run(void); int main(void) { return run(); }")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, "engine.c"], check=True)
    link = [library] if is_linked_by_path else ["-L", library.parent, "-lengine"]
    subprocess.run(["cc", "-o", "driver", "main.c", *link], check=True)
    env = {"LD_LIBRARY_PATH": str(library.parent)}
    assert own_libraries("mine", tmp_path / "driver", env) == [library]
