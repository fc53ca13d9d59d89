"""Where the environment says that S3 is, and keeping credentials out of what is stored or shown."""

import os
import re

# In some stores' URLs, a plain name before the `@` is the container. On HDFS, digits after a colon are the port.
_NO_CONTAINER = "".join(f"(?<!{scheme}://)" for scheme in ("abfs", "abfss", "wasb", "wasbs", "oci"))
_NO_PORT = r"(?!(?<=hdfs://)[\w.-]+:\d+/)"
_USER_IN_URL = re.compile(rf"(?<=://)(?:{_NO_PORT}[^\s/@:\"']+:[^\s@\"']+|{_NO_CONTAINER}[^\s/@\"']+)@")
_URL = re.compile(r"(?i)(?:://|\bjdbc:)[^\s\"']+")
_SECRET = r"password|passwd|pwd|secret|token|credentials?|signature|(?:secret|access|account|api)[._-]?key(?:[._-]?id)?"
_VALUE = r"[^\s&;,\"'\\]+"
# `token=1` is not a secret after a slash, where it is a partition folder, or outside a URL, where it is a condition.
_PARAMETER = re.compile(rf"(?i)([?&;#:,(](?!(?:has|is)[_-])(?:[\w.-]*(?:{_SECRET})|sig)=){_VALUE}")
_SETTING = re.compile(rf"(?i)((?<![\w./-])(?:fs|spark)\.[\w.-]*(?:{_SECRET})(?:\.[\w.-]+\.net)?=){_VALUE}")


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL")


def s3_region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def own_s3_access() -> tuple[str, str]:
    """The endpoint and the id of the key that Arrow would use in this process. Either may be empty."""
    return s3_endpoint() or "", os.environ.get("AWS_ACCESS_KEY_ID", "")


def without_secrets(text: str) -> str:
    """Mask the credentials in the text's URLs and in its Spark or Hadoop settings. JSON stays valid."""
    text = _URL.sub(lambda url: _PARAMETER.sub(r"\1***", url[0]), _USER_IN_URL.sub("***@", text))
    return _SETTING.sub(r"\1***", text)
