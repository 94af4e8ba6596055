"""A cache on disk for what is slow to build and quick to read, such as flux tables.

An entry is named by the content of all that went into it, so it is never out of date: after any
change, another name is looked for. No fault of the cache reaches the user; the work is just redone.
"""

from abcsn.cache.calls import Deferred, cached, loaded

__all__ = ["Deferred", "cached", "loaded"]
