"""Where the environment says that S3 is, and keeping credentials out of what is stored or shown."""

import os
import re

_USER_IN_URL = re.compile(r"(?<=://)(?:[^\s/@:\"']+:[^\s@\"']+|[^\s/@\"']+)@")
_URL = re.compile(r"(?i)(?:://|\bjdbc:)[^\s\"']+")
_SECRET = r"password|passwd|pwd|secret|token|credentials?|signature|(?:secret|access|account|api)[._-]?key(?:[._-]?id)?"
_VALUE = r"[^\s&;,\"'\\]+"
# `token=1` is not a secret after a slash, where it is a partition folder, or outside a URL, where it is a condition.
_PARAMETER = re.compile(rf"(?i)([?&;#:,(](?!(?:has|is)[_-])(?:[\w.-]*(?:{_SECRET})|sig)=){_VALUE}")
_SETTING = re.compile(rf"(?i)((?<![\w./-])(?:fs|spark)\.[\w.-]*(?:{_SECRET})=){_VALUE}")


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL")


def s3_region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def without_secrets(text: str) -> str:
    """Mask the credentials in the text's URLs and in its Spark or Hadoop settings. JSON stays valid."""
    text = _URL.sub(lambda url: _PARAMETER.sub(r"\1***", url[0]), _USER_IN_URL.sub("***@", text))
    return _SETTING.sub(r"\1***", text)
