import json
import random
from pathlib import Path

import pytest

from sparkeval.credentials import without_secrets
from sparkeval.errors import InputError
from sparkeval.lake import Lake
from sparkeval.lake.names import new_run_id
from sparkeval.lake.publishing import publishing

UNSAFE = ["", ".", "..", "../up", "/abs", "a/b", "a\\b", "x' OR '1'='1", "a`b", "a b", "a\n", "a\0", "-rf", "_log"]
UNSAFE += ["${env:HOME}", "a*", "a%2Fb", "x" * 101, "語" * 100]


@pytest.mark.parametrize("name", UNSAFE, ids=range(len(UNSAFE)))
def test_an_unsafe_name_is_refused_before_anything_is_written(lake, name):
    for use in (
        lambda: publishing(lake, None, {"run_id": name}, {}).__enter__(),
        lambda: lake.write_dataset(None, name),
        lambda: lake.delete_runs([name]),
        lambda: lake.register(name),
        lambda: lake.files.model_path("run", name),
        lambda: lake.files.report_path(name),
    ):
        with pytest.raises(InputError):
            use()
    assert list(Path(lake.root).parent.iterdir()) == []


def test_any_name_gives_a_run_id_that_stays_in_the_lake(lake):
    chance = random.Random(0)
    names = ["".join(chance.choices("ab./\\'` é語\n-_", k=chance.randrange(150))) for _ in range(300)]
    paths = {Path(lake.files.models_path(new_run_id(name))).resolve() for name in names}
    assert len(paths) == len(names)
    assert {path.parent for path in paths} == {Path(lake.root, "models")}


def test_the_lake_is_the_argument_then_the_variable_then_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SPARKEVAL_LAKE", raising=False)
    assert Lake().root == str(tmp_path / "lake")
    monkeypatch.setenv("SPARKEVAL_LAKE", "s3a://bucket/lake/")
    assert Lake().root == "s3a://bucket/lake"
    assert Lake("file:///data/lake").root == "/data/lake"


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (__file__, "is a file"),
        ("https://example.com/lake", "Download"),
        ("s3a://KEY:hun/ter2@bucket/lake", "Take the credentials out"),
        ("s3a://KEY:12/ter2@bucket/lake", "Take the credentials out"),
        ("s3a://", "names no bucket"),
    ],
    ids=["file", "web", "credentials", "like a port", "no bucket"],
)
def test_what_cannot_be_a_lake_is_refused(path, message):
    with pytest.raises(InputError, match=message) as refusal:
        Lake(path)
    assert "ter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("gs://bucket/lake", "hadoop-gcp"),
        ("abfss://box@account.invalid/lake", "hadoop-azure"),
        ("s3://b/lake", "s3a://"),
    ],
)
def test_a_store_that_spark_has_no_connector_for_is_named(spark, path, advice):
    with pytest.raises(InputError, match=f"no connector for .*{advice}"):
        Lake(path).runs()


@pytest.mark.parametrize(
    "text",
    [
        "s3a://KEY:hunter2@bucket/a",
        "fs.s3a.secret.key=hunter2",
        "fs.azure.account.key.a.dfs.core.windows.net=hunter2",
        "https://h/a?X-Amz-Signature=hunter2&b=1",
    ],
)
def test_secrets_are_blanked_and_json_stays_valid(text):
    assert "hunter2" not in json.loads(without_secrets(json.dumps({"source": text})))["source"]


@pytest.mark.parametrize(
    "text",
    [
        '{"source": "s3a://bucket/day=3/me@work.csv", "where": "tokens > 3"}',
        "abfss://container@account.dfs.core.windows.net/lake",
        "hdfs://name-node:8020/user/me@work/lake",
        "s3a://bucket/events/has_token=1/token=abc/part.parquet",
        '{"where": "has_token=1 AND token=2 AND password_resets=0"}',
    ],
)
def test_ordinary_text_is_kept(text):
    assert without_secrets(text) == text
