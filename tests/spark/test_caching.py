from pyspark import StorageLevel
from pyspark.sql import functions as F

from sparkeval.spark import private


def test_rows_cached_for_a_cluster_are_computed_once_and_again_when_lost(spark):
    calls = spark.sparkContext.accumulator(0)

    @F.udf("long")
    def doubled(number):
        calls.add(1)
        return 2 * number

    frame = spark.range(0, 10, 1, 2).select(doubled("id").alias("n", metadata={"kept": True}))
    rows = private.cached_rows(frame, StorageLevel.MEMORY_AND_DISK_DESER)
    assert rows.schema == frame.schema and calls.value == 10
    assert [row.n for row in rows.collect()] == list(range(0, 20, 2)) and calls.value == 10
    rdd = rows._jdf.logicalPlan().rdd()
    private.drop_cached_rows(rows.select("n"))
    assert spark.sparkContext._jsc.getPersistentRDDs().containsKey(rdd.id())
    private.drop_cached_rows(rows)
    assert not spark.sparkContext._jsc.getPersistentRDDs().containsKey(rdd.id())
    rdd.unpersist(True)
    assert rows.agg(F.sum("n")).first()[0] == 90 and calls.value == 20
