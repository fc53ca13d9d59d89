"""The one path by which every command reads a SOURCE."""

from sparkeval.lake.reading.source import Source, check_source, read_source

__all__ = ["Source", "check_source", "read_source"]
