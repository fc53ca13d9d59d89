"""A Spark session with Delta, however the process was started."""

from sparkeval.session.settings import temporary_settings
from sparkeval.session.start import spark_session

__all__ = ["spark_session", "temporary_settings"]
