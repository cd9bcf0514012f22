"""`make gpu`'s report as a GPU would fill it, with stand-ins for its processes."""

import runpy
import time
from pathlib import Path

from helpers import ROOT


def test_parts_that_fail_or_hang_are_reported_and_the_rest_go_on(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts" / "dev")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))  # which the script adds to
    script = runpy.run_path(str(ROOT / "scripts/dev/gpu-report"))["main"].__globals__
    sleeper = script["start"](["-c", "import time; time.sleep(99)"])
    assert script["finish"](sleeper, time.monotonic() + 0.2)[0] is None

    def finish(part, _deadline):
        if "eager" in part:
            return None, ""
        if '"short"' in part:
            return 1, "RuntimeError: no Triton"
        return 0, f'MEASURED [{0.3 if "plain torch" in part else 0.1}, 2, "a note"]'

    script |= {"start": lambda arguments, **_: arguments[-1], "send": lambda *_: None}
    script |= {"finish": finish, "describe_machine": lambda: (False, True, ["A GPU"])}
    assert script["main"](Path("report.md"), 8) == 1
    report = Path("report.md").read_text()
    assert "| Training step, `stednet/dsec` | ours, by default | 100.0 | 3.00x | 2.0 |" in report
    assert report.count("**failed**") == report.count("    RuntimeError: no Triton") == 2
    assert "compile=false` |  |  |  | out of time" in report and "toy size" not in report
