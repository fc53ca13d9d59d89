"""Whether the `AWS_*` variables, which every client reads, lead to the same store as Spark's own settings do."""

import os
from collections.abc import Collection, Mapping
from functools import cache

from sparkeval.credentials import own_s3_access
from sparkeval.spark import private
from sparkeval.spark.session import is_configured, spark_session

PREFIX = "fs.s3a."
# Hadoop's default chain ends with the machine's role, as every client's does.
USUAL_PROVIDER = "IAMInstanceCredentialsProvider"
KEY_STORE = "security.credential.provider.path"


def needs_spark_for(bucket: str) -> bool:
    """Whether Spark has credentials or an endpoint for the bucket that other clients in this process lack."""
    spark, own = private.running_session(), own_s3_access()
    has_own = bool(own[1]) or "AWS_PROFILE" in os.environ
    if spark is None:
        # Only a JVM can read Spark's settings. It is not started just for that if this process has credentials.
        is_asked = "PYSPARK_GATEWAY_PORT" in os.environ or (is_configured() and not has_own)
        if "SPARK_REMOTE" in os.environ or not is_asked:
            return False
        spark = spark_session(f"s3a://{bucket}")
    if not private.reaches_jvm(spark):
        return False
    given = access_in(settings := _settings(private.session_id(spark)), [bucket])
    if given is None or any(theirs not in ("", ours) for theirs, ours in zip(given, own, strict=True)):
        return True
    has_a_provider = USUAL_PROVIDER not in settings.get("aws.credentials.provider", USUAL_PROVIDER)
    return not has_own and (has_a_provider or any(name.endswith(KEY_STORE) for name in settings))


def access_in(settings: Mapping[str, str], buckets: Collection[str]) -> tuple[str, str] | None:
    """The endpoint and the key's id in Spark's settings, or None if those two do not say how it reaches the buckets."""
    is_special = any(name.startswith(f"bucket.{bucket}.") for name in settings for bucket in buckets)
    if is_special or any(settings.get(name) for name in ("assumed.role.arn", "proxy.host")):
        return None
    return settings.get("endpoint", ""), settings.get("access.key", "")


@cache
def _settings(session_id: str) -> dict[str, str]:
    """Hadoop too reads them once, when it first opens a bucket."""
    conf = private.hadoop_conf(spark_session())
    found = private.as_json(conf.getPropsWithPrefix(PREFIX)) | {f"hadoop.{KEY_STORE}": conf.get(f"hadoop.{KEY_STORE}")}
    return {name: value for name, value in found.items() if value and value.strip()}
