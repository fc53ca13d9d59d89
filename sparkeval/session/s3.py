"""Point Spark's S3 connector where the `AWS_*` variables point every other client."""

import os


def s3_defaults() -> dict[str, str]:
    """Settings for the endpoint and the region. The connector reads the keys from the environment by itself."""
    settings: dict[str, str] = {}
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        settings |= {"endpoint": endpoint, "path.style.access": "true"}
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        settings["endpoint.region"] = region
    return {f"spark.hadoop.fs.s3a.{name}": value for name, value in settings.items()}
