"""Starting Spark, and what a user is told when it cannot start."""

import os
from pathlib import Path

import pytest

from sparkeval.spark import launching

SQL = ("python", "-m", "sparkeval", "sql", "SELECT 1")


def test_no_java(start, tmp_path):
    said = start(*SQL, JAVA_HOME=tmp_path).finish(3)
    assert said.startswith(f"error: Spark needs Java, and there is none in {tmp_path}. Install Java 25")
    assert len(said.splitlines()) == 1


@pytest.mark.parametrize(("version", "major"), [("1.8.0_402", 8), ("21.0.1", 21)])
def test_a_java_that_is_too_old(start, tmp_path, version, major):
    java = tmp_path / "bin" / "java"
    java.parent.mkdir()
    java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    java.chmod(0o755)
    assert f"which is Java {major}. Install Java 25" in start(*SQL, JAVA_HOME=tmp_path).finish(3)


def test_a_jar_that_cannot_be_fetched(start, tmp_path):
    (tmp_path / "mirror").mkdir()
    empty = {"DEFAULT_ARTIFACT_REPOSITORY": (tmp_path / "mirror").as_uri() + "/", "SPARKEVAL_JARS": tmp_path / "jars"}
    said = start(*SQL, **empty).finish(3)
    assert said.startswith("error: Could not fetch io.delta:delta-spark")
    assert "DEFAULT_ARTIFACT_REPOSITORY" in said and len(said.splitlines()) == 1
    assert not list(tmp_path.glob("jars/*/complete"))
    assert not (tmp_path / "lake").exists()


def test_only_the_class_archives_that_were_used_last_are_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARKEVAL_JARS", str(tmp_path))
    monkeypatch.setattr(launching, "is_fetched", lambda _: True)
    own = Path(launching.java_options().rpartition("SharedArchiveFile=")[2])
    archives = [own, *(tmp_path / f"classes-{number}.jsa" for number in range(4))]
    for used_at, archive in enumerate(archives):
        archive.touch()
        os.utime(archive, (used_at, used_at))
    launching.java_options()
    assert sorted(tmp_path.iterdir(), key=os.path.getmtime) == [*archives[-2:], own]
