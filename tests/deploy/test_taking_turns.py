"""Writers on several machines, and a lake on a remote store."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import sparkeval
from sparkeval import storage
from sparkeval.lake import lease

WRITER = Path(__file__).parent / "scripts" / "writer.py"


@pytest.fixture(params=["s3", pytest.param("hdfs", marks=pytest.mark.slow)])
def lake(request, spark):
    request.getfixturevalue(request.param)
    return sparkeval.Lake()


@pytest.mark.slow
def test_two_machines_race_and_one_is_killed_holding_the_lock(lake, start, tmp_path):
    def writer(machine, *steps):
        # With a temporary folder each, they share no file lock.
        (tmp_path / machine).mkdir()
        return start("python", WRITER, *steps, TMPDIR=tmp_path / machine)

    killed, other = jobs = writer("one", "a1", "a2", "victim"), writer("two", "b1", "b2", "wait", "compact", "b3")
    for job in jobs:
        job.until(lambda job=job: "ready" in job.output())
    (tmp_path / "go").touch()
    killed.until((tmp_path / "holding").exists)
    killed.kill()
    assert lake.files.pending() == ["victim"] and "victim" not in set(lake.runs().run_id)
    (tmp_path / "killed").touch()
    other.finish()
    assert sorted(lake.runs().run_id) == ["a1", "a2", "b1", "b2", "b3"]
    for run_id in lake.runs().run_id:
        assert list(lake.read_run(run_id, ["metrics"])["metrics"].model) == [run_id] * 2
    assert not lake.files.pending() and not storage.exists(lake.files.report_path("victim"))


def test_a_lease_has_one_holder_and_a_silent_one_is_told_that_it_lost_it(lake, monkeypatch):
    place, holders = f"{lake.root}/.locks/results", []
    monkeypatch.setattr(lease, "POLL_EVERY", 0.02)

    def others_inside(_):
        with lease.Lease(place):
            holders.append(None)
            time.sleep(0.05)
            return holders.pop() or len(holders)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(others_inside, range(12))) == [0] * 12

    monkeypatch.setattr(lease, "RENEW_EVERY", 600)
    monkeypatch.setattr(lease, "DEAD_AFTER", 1)
    with pytest.raises(sparkeval.SparkevalError, match="another took its turn"), lease.Lease(place) as silent:
        with lease.Lease(place) as second:
            second.renew()
        silent.renew()
    assert len(storage.names_in(place)) == 4  # Of some fifty: the last holder's two, and the silent one's late tries.
