"""Evaluate `scored` and save it, in a session that sparkeval did not make."""

import json
from pathlib import Path

from pyspark.sql import SparkSession

import sparkeval

spark = SparkSession.builder.master("local[2]").getOrCreate()
spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", "123")
rows = spark.read.parquet("scored")
rows.printSchema()  # Delta changes settings of its own when it first sees a query.
before = spark.conf.getAll
result = sparkeval.evaluate(rows, "y", "new", baseline="old", by="shop")
seen = {
    "changed": sorted(before.items() ^ spark.conf.getAll.items()),
    "auc": {model: result.value("roc_auc", model=model) for model in ("old", "new")},
    "slices": dict(result.slice_metrics.where("model = 'new' AND metric = 'roc_auc'")["slice", "value"].collect()),
    "difference": result.comparisons.where("metric = 'roc_auc'").first().difference,
}
result.save("lake")
query = "SELECT value FROM metrics WHERE model = 'new' AND metric = 'roc_auc'"
seen["saved"] = sparkeval.Lake("lake").sql(spark, query).first().value
try:
    sparkeval.ingest("scored", "copy", "lake")
except sparkeval.SparkevalError as error:
    seen["refusal"] = str(error)
Path("seen.json").write_text(json.dumps(seen))
