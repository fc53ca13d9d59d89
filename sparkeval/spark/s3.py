"""Whether the `AWS_*` variables, which every client reads, lead to the same store as Spark's own settings do."""

import os
from collections.abc import Collection, Mapping
from functools import cache

from sparkeval.credentials import own_s3_access
from sparkeval.spark import private
from sparkeval.spark.session import is_configured, spark_session

PREFIX = "fs.s3a."


def needs_spark_for(bucket: str) -> bool:
    """Whether Spark has credentials or an endpoint for the bucket that other clients in this process lack."""
    spark = private.running_session()
    if not (private.reaches_jvm(spark) if spark else is_configured() and "SPARK_REMOTE" not in os.environ):
        return False
    if not own_s3_access()[1]:
        return True
    if spark is None and "PYSPARK_GATEWAY_PORT" not in os.environ:
        return False
    given = access_in(_settings(private.session_id(spark_session(f"s3a://{bucket}"))), [bucket])
    return given is None or any(theirs not in ("", own) for theirs, own in zip(given, own_s3_access(), strict=True))


def access_in(settings: Mapping[str, str], buckets: Collection[str]) -> tuple[str, str] | None:
    """The endpoint and the key's id in Spark's settings, or None if those two do not say how it reaches the buckets."""
    is_special = any(name.startswith(f"bucket.{bucket}.") for name in settings for bucket in buckets)
    if is_special or any(settings.get(name) for name in ("assumed.role.arn", "proxy.host")):
        return None
    return settings.get("endpoint", ""), settings.get("access.key", "")


@cache
def _settings(session_id: str) -> dict[str, str]:
    """Hadoop too reads them once, when it first opens a bucket."""
    return dict(private.as_json(private.hadoop_conf(spark_session()).getPropsWithPrefix(PREFIX)))
