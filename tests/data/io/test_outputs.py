"""The rule for writing, apart from any command."""

import json
from pathlib import Path

import pytest

from evdeblur.data.errors import UserError
from evdeblur.data.io.outputs import Output, stamp, written_by_release

OUT = Path("out")


def run(names=("a", "b/c"), job="one", settings=0, stop_at=None, **more):
    """Returns the names that it had to write."""
    written = []
    with Output(OUT, "job", names, {"source": job}, settings=settings, **more).resuming():
        for name in (name for name in names if not (OUT / name).exists()):
            if name == stop_at:
                raise KeyboardInterrupt
            (OUT / name).parent.mkdir(exist_ok=True)
            (OUT / name).write_text(f"{job} {settings}")
            written.append(name)
    return written


def test_a_job_replaces_its_own_files_but_not_another_jobs():
    run()
    assert run(settings=1) == ["a", "b/c"]
    with pytest.raises(UserError, match=r"another job \(source was one\).*--overwrite"):
        run(["d"], job="two")
    assert (OUT / "a").read_text() == "one 1"
    run(["d"], job="two", overwrite=True)
    assert not (OUT / "a").exists()


def test_an_edited_file_is_the_users():
    run()
    (OUT / "a").write_text("one 9")
    with pytest.raises(UserError, match="holds a, which"):
        run()
    run(["d"], overwrite=True)
    assert (OUT / "a").read_text() == "one 9"


@pytest.mark.parametrize(("settings", "left"), [(1, ["b/c"]), (2, ["a", "b/c"])])
def test_only_the_very_same_run_goes_on(settings, left):
    run()
    with pytest.raises(KeyboardInterrupt):
        run(settings=1, stop_at="b/c")
    assert run(settings=settings) == left
    assert {(OUT / name).read_text() for name in ("a", "b/c")} == {f"one {settings}"}


def test_a_record_cannot_have_files_outside_its_folder_removed():
    run()
    Path("thesis").write_text("mine")
    record = json.loads((OUT / ".job.evdeblur").read_text())
    record["files"] |= dict.fromkeys(["../thesis", str(Path("thesis").absolute()), "."])
    (OUT / ".job.evdeblur").write_text(json.dumps(record))
    run(overwrite=True)
    assert Path("thesis").read_text() == "mine"


def test_results_without_a_record_are_known_by_their_report():
    for folder in ("out", "one", "two"):
        Path(folder).mkdir()
    report = {"format_version": 1, "complete": True, "output_white": 255, "recording": "one"}
    (OUT / "deblur.json").write_text(json.dumps(report))
    (OUT / "0.png").write_text("old")
    names = ["0.png", "deblur.json"]
    with pytest.raises(UserError, match=r"0\.png"):
        run(names, ours=written_by_release(OUT, Path("two")))
    assert run(names, ours=written_by_release(OUT, Path("one").absolute())) == names


def test_a_stamp_follows_the_files():
    run()
    before = stamp(OUT, None)
    assert stamp(OUT) == before
    (OUT / "b/c").write_text("longer than it was")
    assert stamp(OUT) != before
