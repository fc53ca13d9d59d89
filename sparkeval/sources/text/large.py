"""Large text files: Spark distributes the lines, and each task splits its lines into cells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from sparkeval import storage
from sparkeval.errors import InputError
from sparkeval.progress import step
from sparkeval.sources.loading import lines_in
from sparkeval.sources.options import ReadOptions
from sparkeval.sources.source import Location, Source
from sparkeval.sources.text.cells import FilePart, columns_of
from sparkeval.sources.text.dialect import Dialect, QuoteError, decoded
from sparkeval.sources.text.header import HeaderLayout
from sparkeval.sources.text.patterns import CellPatterns
from sparkeval.sources.text.surveying import CellSurvey, TableParser, table_parser
from sparkeval.sources.text.totals import Sums
from sparkeval.spark.columns import column
from sparkeval.spark.mapreduce import Batches, Emitted, collect_payloads, map_partitions


@dataclass(frozen=True)
class LargeText:
    location: Location
    encoding: str
    dialect: Dialect
    layout: HeaderLayout
    options: ReadOptions

    def read(self) -> Source:
        """Survey every row in one job. The frame then reads the files again whenever it is used."""
        text = lines_in(self.location)
        file, offset = F.col("_metadata.file_path").alias("file"), F.col("_metadata.file_block_start").alias("offset")
        lines = text.select(F.col("value").cast("binary").alias("line"), file, offset)
        # This copy is sent to every task, so it leaves out the list of files.
        in_tasks = replace(self, location=replace(self.location, files=[]))
        with step(f"Reading {self.location.name}"):
            try:
                survey = in_tasks._survey(lines)
            except QuoteError:
                lines = _one_task_per_file(lines)
                survey = in_tasks._survey(lines)
        sums = partial(in_tasks._sums, lines)
        parser = table_parser(survey, self.layout, self.location.name, self.options, self.dialect.usual_mark, sums)
        return Source(in_tasks._frame(lines, parser), parser.notes, parser.rows)

    def _frame(self, lines: DataFrame, parser: TableParser) -> DataFrame:
        return lines.mapInArrow(partial(self._convert_partition, parser), from_arrow_schema(parser.schema))

    def _sums(self, lines: DataFrame, parser: TableParser) -> Sums:
        numbers = [column(name).cast("double") for name in parser.numeric]
        found = self._frame(lines, parser).select([F.array(F.sum(each), F.max(F.abs(each))) for each in numbers])
        return dict(zip(parser.numeric, found.collect()[0], strict=True))

    def _survey(self, lines: DataFrame) -> CellSurvey:
        found = list(collect_payloads(map_partitions(lines, self._survey_partition)))
        if errors := [each for each in found if isinstance(each, InputError)]:
            raise next((error for error in errors if isinstance(error, QuoteError)), errors[0])
        survey = CellSurvey()
        for each in found:
            survey.add(each)
        return survey

    def _survey_partition(self, batches: Batches) -> list[Emitted]:
        """A task's survey. An error is returned as a value, to spare the user Spark's retries and stack traces."""
        survey = CellSurvey()
        try:
            for cells in self._columns(batches, survey.odd_rows):
                survey.add_batch(cells, self.options)
        except InputError as error:
            return [Emitted(0, {0: error})]
        return [Emitted(0, {0: survey})]

    def _convert_partition(self, parser: TableParser, batches: Batches) -> Iterator[pa.RecordBatch]:
        yield from map(parser.convert, self._columns(batches, CellPatterns()))

    def _columns(self, batches: Batches, odd_rows: CellPatterns) -> Batches:
        for (uri, offset), blocks in groupby(_line_blocks(batches), key=lambda block: block[0]):
            file = storage.from_uri(uri)
            rows = self.dialect.rows((self._decoded(lines, file) for _, lines in blocks), file)
            part = FilePart(file, offset == 0, rows, self.location.partition(file))
            yield from columns_of(part, self.layout, odd_rows)

    def _decoded(self, lines: pa.Array, file: str) -> pa.Array:
        joined = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines.cast(pa.binary())), b"\n")[0].as_py()
        return pc.split_pattern(pa.array([decoded(joined, self.encoding, file)]), "\n").flatten()


def _line_blocks(batches: Batches) -> Iterator[tuple[tuple[str, int], pa.Array]]:
    """The lines with their file and offset, split wherever Spark moves on to another file or another block of one."""
    for batch in batches:
        lines, files, offsets = batch.columns
        changes = pc.or_(pc.not_equal(files[1:], files[:-1]), pc.not_equal(offsets[1:], offsets[:-1]))
        for start, end in pairwise([0, *(np.flatnonzero(np.asarray(changes)) + 1).tolist(), len(lines)]):
            yield (files[start].as_py(), offsets[start].as_py()), lines[start:end]


def _one_task_per_file(lines: DataFrame) -> DataFrame:
    """Put each file's lines in one task and in order. Needed when Spark has split a file inside a multi-line cell."""
    numbered = lines.withColumn("order", F.monotonically_increasing_id())
    ordered = numbered.repartition("file").sortWithinPartitions("file", "offset", "order")
    return ordered.select("line", "file", F.lit(0).alias("offset"))
