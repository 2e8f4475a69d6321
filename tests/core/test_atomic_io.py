from pathlib import Path

import pytest

from dawnchorus.core.atomic_io import write_directory_atomically, write_file_atomically


def deny_calls(monkeypatch, method, count):
    calls, original = [], getattr(Path, method)

    def call_unless_denied(source, target):
        calls.append(source)
        if len(calls) <= count:
            raise PermissionError(13, "Access is denied")
        return original(source, target)

    monkeypatch.setattr(Path, method, call_unless_denied)


def test_a_directory_is_renamed_after_a_brief_lock(tmp_path, monkeypatch):
    deny_calls(monkeypatch, "rename", 3)
    with write_directory_atomically(tmp_path / "export") as temporary:
        (temporary / "a.txt").write_text("new")
    assert (tmp_path / "export" / "a.txt").read_text() == "new"


def test_a_lasting_lock_raises_and_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "a.txt").write_text("old")
    deny_calls(monkeypatch, "replace", 10**6)
    with pytest.raises(PermissionError), write_file_atomically(path, timeout_s=0.05) as temporary:
        temporary.write_text("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
