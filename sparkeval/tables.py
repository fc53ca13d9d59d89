"""The result tables: every column's name, SQL type and meaning."""

from typing import NamedTuple

FORMAT_VERSION = 1

# The values of `split`, from the fairest judge of a model to the least fair.
FAIREST_FIRST = ("test", "all", "cv", "train")


class Field(NamedTuple):
    name: str
    type: str
    comment: str


class TableSchema(NamedTuple):
    comment: str
    fields: tuple[Field, ...]

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def key(self) -> str:
        """The column that has the `run_id` of a row's run or monitor."""
        return self.fields[0].name


def _text(name: str, comment: str) -> Field:
    return Field(name, "string", comment)


def _number(name: str, comment: str) -> Field:
    return Field(name, "double", comment)


def _result(comment: str, *fields: Field) -> TableSchema:
    model = _text("model", "The model or score column; NULL where the row describes the data")
    return TableSchema(comment, (_RUN_ID, model, _text("split", "train, cv or test; all for an evaluation"), *fields))


_RUN_ID = _text("run_id", "The run")
_CLASS = _text("class", "The label counted as positive")
_FEATURE = _text("feature", "The feature, by the data's own name")
_METRIC = _text("metric", "The metric's name")
_FOLD = Field("fold", "int", "The cross-validation fold, from 0; NULL for a test row")
_SLICE = (
    _text("slice_by", "The column or expression; a JSON array for crossed columns"),
    _text("slice", "Its value; a JSON array for crossed columns; NULL for a missing value"),
)
_INTERVAL = (_number("lower", "Lower end of the 95% interval"), _number("upper", "Upper end of the 95% interval"))
_ESTIMATE = (
    _METRIC,
    _number("value", "Its value; NULL where undefined"),
    *_INTERVAL,
    _text("note", "Why the value or the interval is NULL, or what to beware of"),
)
_THRESHOLD = (
    _number("threshold", "A row is predicted positive when score >= threshold"),
    _number("probability", "The threshold as a probability; NULL if scores have no such meaning"),
)
_CURVE = (
    _CLASS,
    *_THRESHOLD,
    _number("tp", "True positives (their weight, if rows are weighted)"),
    _number("fp", "False positives"),
    _number("fn", "False negatives"),
    _number("tn", "True negatives"),
    _number("precision", "tp / (tp + fp)"),
    _number("recall", "tp / (tp + fn)"),
    _number("fpr", "fp / (fp + tn)"),
    _number("cost", "The metric cost at this threshold; NULL unless costs were given"),
)
_ROW_ID = _text("row_id", "The id column's value, or else a hash of the row")
_PREDICTION = (
    _text("label", "The label, as in the data"),
    _number("score", "What the model ranks on; for multiclass, the predicted class's probability"),
    _number("probability", "Probability of the positive class; for multiclass, of the predicted class"),
    _text("predicted", "The predicted label"),
)
_PLANE = (
    _text("x_feature", "The model's first feature"),
    _text("y_feature", "The model's second feature"),
    _number("x", "Value of the first feature"),
    _number("y", "Value of the second feature"),
)

TABLES = {
    "runs": TableSchema(
        "One row per finished run, and one per monitor",
        (
            _RUN_ID,
            _text("name", "The name given in the config or the command"),
            _text("kind", "run, evaluate or monitor"),
            Field("started_at", "timestamp", "When the run started"),
            Field("finished_at", "timestamp", "When its results were published"),
            _text("source", "The data that was read"),
            Field("source_version", "bigint", "The Delta version that was read"),
            _text("label", "The label column"),
            _text("positive", "The positive label; NULL for multiclass"),
            _text("best_model", "The leading model, chosen without test rows in a run"),
            _text("best_metric", "The metric that it leads on"),
            _text("config", "Every setting, as JSON"),
            Field("seed", "bigint", "The seed of the split and the models"),
            Field("versions", "map<string,string>", "Versions of sparkeval and its libraries"),
            Field("tables", "array<string>", "The result tables that hold rows of this run"),
            Field("format_version", "int", "Version of the lake's layout"),
            _text("read_by", "Who read the scored rows: workers, or spark followed by the reason"),
            Field("reference_metrics", "map<string,double>", "For a monitor, each metric's value in its reference"),
        ),
    ),
    "metrics": _result("One row per metric", *_ESTIMATE),
    "fold_metrics": _result("One row per fold and metric", _FOLD, *_ESTIMATE),
    "class_metrics": _result("One row per class and metric, each class against the rest", _CLASS, *_ESTIMATE),
    "slice_metrics": _result("One row per slice and metric", *_SLICE, *_ESTIMATE),
    "worst_slices": _result(
        "The slices that are surely worse than the whole, each on the metric that shows it",
        Field("rank", "int", "1 is the worst"),
        *_SLICE,
        _number("rows", "Rows in the slice"),
        *_ESTIMATE[:-1],
        _number("overall", "The metric over all rows"),
    ),
    "curves": _result("One row per class and kept threshold, exact at that threshold", *_CURVE),
    "slice_curves": _result("One row per slice and threshold; a model's slices share thresholds", *_SLICE, *_CURVE),
    "confusion": _result(
        "One row per actual and predicted class",
        _text("actual", "The label"),
        _text("predicted", "The predicted label"),
        _number("count", "Rows (their weight, if rows are weighted)"),
    ),
    "thresholds": _result(
        "Each model's threshold, under the split that it was chosen on",
        _text("rule", "How it was chosen; saved for a saved model's own"),
        *_THRESHOLD,
        _text("note", "Why there is none: how near a threshold can get to the rule"),
    ),
    "calibration": _result(
        "The reliability table: one row per class and tenth of the probability range that holds rows",
        _CLASS,
        _number("bin_from", "The bin holds probabilities above this (and 0, in the first bin)"),
        _number("bin_to", "The bin holds probabilities up to and including this"),
        _number("rows", "Rows in the bin (their weight, if rows are weighted)"),
        _number("mean_probability", "Their mean predicted probability"),
        _number("observed_rate", "The share of them that is positive"),
    ),
    "gains": _result(
        "One row per class and hundredth of the rows, taken from the highest score down",
        _CLASS,
        _number("share", "The share of rows taken; tied rows are taken in proportion"),
        _number("gain", "The share of all positives among them"),
        _number("lift", "gain / share"),
    ),
    "comparisons": _result(
        "One row per baseline and metric, paired on the same rows",
        _text("baseline", "The model compared with"),
        _METRIC,
        _number("difference", "The model's value less the baseline's"),
        *_INTERVAL,
        _number("statistic", "McNemar's chi-squared for error_rate and accuracy, and else z"),
        _number("p_value", "Two-sided, for this comparison alone"),
        _number("p_adjusted", "After Holm's correction over the models compared on this metric"),
        _text("note", "Why the test is NULL"),
    ),
    "checks": _result(
        "One row per check, and per slice for a check on slices or on fairness",
        _text("rule", "The check as written"),
        *_SLICE,
        _number("value", "The figure that was checked"),
        Field("passed", "boolean", "False if the rule fails or the figure is undefined"),
        _text("note", "Why the figure is undefined"),
        _CLASS,
    ),
    "fairness": _result(
        "One row per rate and group, for every group but the reference",
        *_SLICE,
        _text("reference", "The group that it is compared with"),
        _text("metric", "selection_rate, recall, fpr or precision"),
        _number("value", "The group's rate"),
        _number("difference", "Its rate less the reference's"),
        _number("difference_lower", "Lower end of the difference's 95% interval"),
        _number("difference_upper", "Upper end of the difference's 95% interval"),
        _number("ratio", "Its rate divided by the reference's"),
        _number("ratio_lower", "Lower end of the ratio's 95% interval"),
        _number("ratio_upper", "Upper end of the ratio's 95% interval"),
        _number("rows", "The rows that the rate is a share of (their effective number, if rows are weighted)"),
        _text("note", "Why the group cannot be judged"),
        _CLASS,
    ),
    "found_slices": _result(
        "The weak spots that were found on half of the rows, with their figures on the other half",
        Field("rank", "int", "1 is the surest"),
        _text("condition", "Spark SQL that selects its rows"),
        _number("rows", "Its rows in the other half"),
        *_ESTIMATE[:-1],
        _number("overall", "The metric over the whole of the other half"),
    ),
    "predictions": _result("One row per model and data row that it scored in cv or test", _ROW_ID, _FOLD, *_PREDICTION),
    "earliest_rows": _result("In a time split, the training rows that no fold holds out", _ROW_ID),
    "examples": _result(
        "The most confident right and wrong test rows",
        _text("outcome", "true_ or false_, then positive or negative; right or wrong if multiclass"),
        Field("rank", "int", "1 is the most confident"),
        _ROW_ID,
        *_PREDICTION,
        Field("features", "map<string,string>", "The row's first few features, without identifiers and fair columns"),
        Field("image", "array<double>", "The pixels of a square image, row by row, if the config names such a column"),
    ),
    "class_shares": _result(
        "One row per split and class",
        _text("class", "The label"),
        _number("rows", "Rows with that label"),
        _number("share", "Their share of the split"),
    ),
    "models": _result(
        "One row per model of a run, trained or not",
        _text("kind", "The kind, or the import path"),
        Field("inputs", "array<string>", "The models whose scores are its features"),
        Field("params", "map<string,string>", "Its parameters, after tuning"),
        _text("units", "What its score is: probability or log_odds"),
        _text("status", "trained or failed"),
        _text("note", "Why it failed, or what to beware of"),
        _number("seconds", "Time spent in its fits"),
        _number("null_deviance", "Of an unpenalised logistic regression"),
        _number("residual_deviance", "Of an unpenalised logistic regression"),
        _text("method", "How it was fitted"),
    ),
    "tuning": _result(
        "One row per grid candidate",
        Field("candidate", "int", "Its number in the grid, from 0"),
        Field("params", "map<string,string>", "Its parameters"),
        _METRIC,
        _number("value", "Mean over the folds where the metric is defined"),
        _number("spread", "Standard deviation over those folds"),
        Field("chosen", "boolean", "Whether it became the model"),
        _text("note", "Why it has no value"),
    ),
    "ensemble_members": _result(
        "One row per member of a two-level ensemble",
        _text("member", "The member model"),
        _number("bias", "Its estimated squared bias, noise included"),
        _number("variance", "Its estimated variance"),
        _text("level", "stack or bagging"),
    ),
    "feature_stats": _result(
        "One row per column of the data, or element of an array column, over the training rows",
        _FEATURE,
        _text("type", "number or category"),
        Field("used", "boolean", "Whether the models get it"),
        _text("note", "Why it was left out, or what to beware of"),
        _number("missing", "Rows with no value"),
        _number("categories", "Distinct values of a category"),
        _number("mean", "Mean"),
        _number("std", "Standard deviation"),
        _number("min", "Least value"),
        _number("q1", "First quartile"),
        _number("median", "Median"),
        _number("q3", "Third quartile"),
        _number("max", "Greatest value"),
        _number("outliers", "Rows more than 1.5 interquartile ranges beyond a quartile"),
        _number("scaled_mean", "Mean after the run's scaling"),
        _number("scaled_std", "Standard deviation after the run's scaling"),
        _number("scaled_min", "Least value after the run's scaling"),
        _number("scaled_max", "Greatest value after the run's scaling"),
        _number("label_correlation", "Pearson correlation with being positive"),
    ),
    "correlations": _result(
        "One row per pair of numeric features, over the training rows",
        _FEATURE,
        _text("other", "The other feature"),
        _number("correlation", "Pearson correlation"),
    ),
    "importances": _result(
        "One row per feature of a tree model", _FEATURE, _number("importance", "Its share of the fall in impurity")
    ),
    "permutation_importances": _result(
        "One row per feature of a model that has no importances of its own",
        _FEATURE,
        _number(
            "importance", "The rise in the Brier score when the feature's values are shuffled among some test rows"
        ),
        _number("rows", "How many test rows that was measured on"),
    ),
    "coefficients": _result(
        "One row per class and feature of a logistic regression, and one for (intercept)",
        _CLASS,
        _FEATURE,
        _number("coefficient", "Log-odds per unit of the prepared feature"),
        _number("std_error", "Where unpenalised"),
        _number("z", "coefficient / std_error"),
        _number("p_value", "Two-sided"),
    ),
    "boundaries": _result(
        "A two-feature model's decisions on a regular grid",
        *_PLANE,
        _number("probability", "Probability of the positive class; for multiclass, of the predicted class"),
        _text("predicted", "The predicted label"),
    ),
    "boundary_points": _result(
        "Up to 500 test rows in the plane of a two-feature model", *_PLANE, _text("label", "The row's class")
    ),
}


def _windowed(comment: str, *fields: Field) -> TableSchema:
    start = Field("window_start", "timestamp", "The window's first moment")
    end = Field("window_end", "timestamp", "The first moment after it")
    return TableSchema(comment, (_text("monitor", "The monitor's name"), start, end, *fields))


_WATCHED = _text("model", "The saved model, or else the score column")

# These hold each monitor's present state, so a refresh replaces their rows.
MONITOR_TABLES = {
    "window_metrics": _windowed("One row per window and metric, from the labels that have come", _WATCHED, *_ESTIMATE),
    "window_slice_metrics": _windowed("One row per window, slice and metric", *_SLICE, _WATCHED, *_ESTIMATE),
    "window_estimates": _windowed("One row per window and metric, estimated without labels", _WATCHED, *_ESTIMATE),
    "drift": _windowed(
        "One row per window, column and measure of its distance from the reference",
        _text("column", "The feature or the score"),
        _text("measure", "psi, jensen_shannon, ks, missing_share or unseen_share"),
        _number("value", "Its value; NULL if the window or the reference has only missing values"),
    ),
    "alerts": _windowed(
        "One row per failed check, or change that is real and large enough to matter",
        _text("subject", "The metric or the column"),
        _text("message", "What happened, in plain words"),
    ),
}
SCHEMAS = TABLES | MONITOR_TABLES
