"""What a monitor gives, from NannyML: measured and estimated metrics, and drift, by day. It prints its seconds."""

import json
import sys
import time

import nannyml
import pandas as pd

scored, labels, first_day, threshold = sys.argv[1:]
started = time.perf_counter()
rows = pd.read_parquet(scored).merge(pd.read_parquet(labels), on="id", how="left").drop(columns="id")
rows = rows.assign(at=rows["at"].dt.tz_localize(None), flag=(rows["p"] >= float(threshold)).astype(int))
reference = rows[rows["at"] < first_day].astype({"y": int})
by_day = {"timestamp_column_name": "at", "chunk_period": "D"}
model = {"y_pred_proba": "p", "y_pred": "flag", "y_true": "y", "problem_type": "classification_binary"}
model["metrics"] = ["roc_auc", "average_precision", "f1", "precision", "recall", "specificity", "accuracy"]
drift = nannyml.UnivariateDriftCalculator(
    column_names=[name for name in rows if name not in ("at", "y", "flag")],
    continuous_methods=["kolmogorov_smirnov", "jensen_shannon"],
    categorical_methods=["jensen_shannon"],
    **by_day,
)
drift.fit(reference).calculate(rows)
nannyml.CBPE(**model, **by_day).fit(reference).estimate(rows.drop(columns="y"))
labelled = rows.dropna(subset="y").astype({"y": int})
found = nannyml.PerformanceCalculator(**model, **by_day).fit(reference).calculate(labelled)
areas = found.filter(period="analysis").to_df()["roc_auc", "value"].tolist()
print(json.dumps({"seconds": time.perf_counter() - started, "roc_auc": areas}))
