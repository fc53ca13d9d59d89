"""A second level of cutting, for data with thousands of ranges.

With one level, each chunk sends a piece to each range, so pieces grow with the square of the rows. Here a chunk is cut
only into bundles of consecutive ranges. A batch is what some of the chunks sent to one bundle. It has about as many
scores as a range, and it is cut into the bundle's ranges.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sparkeval.counts.chunks import Groups
from sparkeval.counts.pieces import Gathered, Piece, gather, split_at_edges
from sparkeval.counts.plan import Key
from sparkeval.counts.ranges import Cuts, Ranges
from sparkeval.counts.scores import ascending, concatenated

# Up to this many ranges, one level's small pieces cost less than a second shuffle would.
MOST_IN_ONE_LEVEL = 4_096


class Bundling(NamedTuple):
    """Range `n` of `ranges` is in bundle `n // width`. `bundles` cuts a chunk into those."""

    ranges: Ranges
    bundles: Ranges
    width: int

    def batch(self, bundle: int, chunk: int) -> int:
        """The id of the batch that gets a chunk's pieces for a bundle. Each bundle has `width` batches."""
        return bundle * self.width + zlib.crc32(chunk.to_bytes(8)) % self.width

    def recut(self, batch: int, pieces: Iterable[Piece]) -> dict[int, list[Piece]]:
        """A batch's pieces, by range."""
        first, gathered = batch // self.width * self.width, gather(pieces)
        by_range: dict[int, list[Piece]] = defaultdict(list)
        small: dict[tuple[int, int, bool], dict[Key, Gathered]] = defaultdict(dict)
        hashes = Groups([key for _, key in gathered], None).hashes().tolist()
        for ((ranking, key), sides), hashed in zip(gathered.items(), hashes, strict=True):
            for positive, side in zip((False, True), sides, strict=True):
                if key not in self.ranges.large:
                    # The hash's low bits chose the bundle.
                    small[first + (hashed >> 32) % self.width, ranking, positive][key] = side
                    continue
                piece = _joined(ranking, positive, {key: side})
                whole = piece._replace(scores=ascending(piece.scores), above=side.above, below=side.below)
                for number, part in split_at_edges(whole, self._within(self.ranges.large[key][ranking], first)):
                    by_range[number].append(part)
        for (number, ranking, positive), sides_by_key in small.items():
            by_range[number].append(_joined(ranking, positive, sides_by_key))
        return by_range

    def _within(self, cuts: Cuts, first: int) -> Cuts:
        """The part of a series' cuts that is inside the bundle that starts at the range `first`."""
        start = max(first, cuts.first)
        return Cuts(start, cuts.edges[start - cuts.first : first + self.width - 1 - cuts.first])


def bundled(ranges: Ranges) -> Bundling | None:
    """The ranges in about as many bundles as each has ranges, or None if they are too few to need it."""
    if ranges.total <= MOST_IN_ONE_LEVEL:
        return None
    width = math.ceil(math.sqrt(ranges.total))
    shared = math.ceil(ranges.shared / width)
    # The shared ranges are made up to whole bundles.
    added = shared * width - ranges.shared
    large = {key: [Cuts(first + added, edges) for first, edges in each] for key, each in ranges.large.items()}
    bundles = {
        key: [Cuts(first // width, edges[width - 1 - first % width :: width]) for first, edges in each]
        for key, each in large.items()
    }
    return Bundling(Ranges(shared * width, large), Ranges(shared, bundles), width)


def _joined(ranking: int, positive: bool, sides: dict[Key, Gathered]) -> Piece:
    ends = np.cumsum([sum(len(part.values) for part in side.parts) for side in sides.values()])
    scores = concatenated([part for side in sides.values() for part in side.parts])
    return Piece(ranking, positive, list(sides), ends, np.array([side.rows for side in sides.values()]), scores)
