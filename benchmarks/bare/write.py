"""The least that a Spark job can do with Delta: `write.py CSV FOLDER`."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
spark.read.csv(sys.argv[1], header=True, inferSchema=True).write.format("delta").save(sys.argv[2])
