"""Let the Python workers read Parquet files themselves, where that provably gives the rows that Spark would."""
