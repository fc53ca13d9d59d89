"""A run's settings, checked in full before Spark starts."""

import graphlib
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, TypeAdapter, ValidationError, model_validator

from sparkeval.dataset.config import ONE_OR_SEVERAL, ConfigSection, DatasetConfig, Names, Steps, keys_of
from sparkeval.dataset.config_files import Given, beside_config, read_settings, validated
from sparkeval.errors import InputError, unknown
from sparkeval.evaluation.arguments import references
from sparkeval.evaluation.checks import Check, parse_check, require_scopes
from sparkeval.evaluation.labels import label_text
from sparkeval.evaluation.slices import AskedSlices
from sparkeval.evaluation.thresholds import ThresholdRule, with_costs
from sparkeval.experiment.kinds import TWO_LEVEL, check_model
from sparkeval.lake.names import checked
from sparkeval.metrics import Metric, for_ranking, lookup, lookup_all
from sparkeval.ml.calibration import Method
from sparkeval.ml.features.steps import FeatureSteps

DEFAULT_MODELS = {
    "logistic": {"kind": "logistic_regression"},
    "tree": {"kind": "decision_tree"},
    "forest": {"kind": "random_forest"},
    "boosting": {"kind": "xgboost"},
    "ensemble": {"kind": "two_level_ensemble", "inputs": ["logistic", "tree", "forest", "boosting"]},
}
ClassWeights = dict[Annotated[str, BeforeValidator(label_text)], Annotated[float, Field(gt=0, allow_inf_nan=False)]]


class ModelConfig(ConfigSection, frozen=True):
    kind: str
    params: dict[str, Any] = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    tune_on: str | None = None
    inputs: Names = []
    features: Steps = FeatureSteps()
    class_weight: Literal["balanced"] | ClassWeights | None = None
    calibrate: Method | None = None

    @model_validator(mode="after")
    def _validate(self) -> Self:
        check_model(self.kind, self.params, self.grid)
        if len(set(self.inputs)) < len(self.inputs):
            raise InputError("inputs names a model twice.")
        if self.kind == TWO_LEVEL and len(self.inputs) < 2:
            raise InputError("A two-level ensemble needs at least two models in `inputs`.")
        if self.inputs and self.features != FeatureSteps():
            raise InputError("A model with `inputs` learns from their scores, so it takes no `features`.")
        return self


class EvaluateConfig(ConfigSection, frozen=True):
    by: Annotated[list[Annotated[Names, Field(min_length=1)]], ONE_OR_SEVERAL] = []
    checks: Names = []
    baseline: str | None = None
    metric: str | None = None
    metrics: Names = []
    fair: Annotated[dict[str, Any], BeforeValidator(references)] = {}
    discover: StrictBool | Names = False
    show: Names = []

    @property
    def slices(self) -> AskedSlices:
        return AskedSlices(self.by, self.fair, self.discover)

    @property
    def parsed_metrics(self) -> list[Metric]:
        return lookup_all(self.metrics)

    @property
    def parsed_checks(self) -> list[Check]:
        return [parse_check(check, self.parsed_metrics) for check in self.checks]

    def ranking_metric(self, tune_on: str | None = None) -> Metric | None:
        """The metric that picks the best model, or a model's `tune_on` if given. None means the task's default."""
        text = tune_on or self.metric
        return for_ranking(lookup(text, self.parsed_metrics)) if text else None

    @model_validator(mode="after")
    def _validate(self) -> Self:
        lookup_all(self.metrics)
        require_scopes(self.parsed_checks, sliced=bool(self.by), paired=True, fair=bool(self.fair))
        self.ranking_metric()
        return self


class Config(DatasetConfig, frozen=True):
    name: str = "run"
    evaluate: EvaluateConfig = Field(default_factory=EvaluateConfig)
    threshold: Annotated[ThresholdRule, keys_of(ThresholdRule)] | None = None
    models: dict[str, ModelConfig] = Field(min_length=1)

    def is_cross_validated(self, name: str) -> bool:
        """Whether a model's out-of-fold scores give honest metrics, so that it can compete for best.

        An ensemble's inputs come from models that saw its held-out fold. Only the default two levels, directly over
        models of the features, are too constrained to profit from that.
        """
        model = self.models[name]
        is_default = model.kind == TWO_LEVEL and not model.grid and model.params.keys() <= {"numTrees", "seed"}
        over_base_models = not any(self.models[member].inputs for member in model.inputs)
        return self.split.nested or not model.inputs or (is_default and over_base_models)

    @model_validator(mode="after")
    def _validate_model_names(self) -> Self:
        for name, model in self.models.items():
            checked("model name", name)
            for member in model.inputs:
                if member not in self.models:
                    raise InputError(f"models.{name}.inputs: {unknown('model', member, self.models)}")
        if len({name.casefold() for name in self.models}) < len(self.models):
            raise InputError("Two models have names that differ only in letter case.")
        try:
            graphlib.TopologicalSorter({name: model.inputs for name, model in self.models.items()}).prepare()
        except graphlib.CycleError as cycle:
            raise InputError(
                f"The models' inputs depend on each other in a circle: {' -> '.join(cycle.args[1])}."
            ) from None
        if self.evaluate.baseline not in (None, *self.models):
            raise InputError(f"evaluate.baseline: {unknown('model', str(self.evaluate.baseline), self.models)}")
        if len(self.models) < 2 and any(check.scope == "baseline" for check in self.evaluate.parsed_checks):
            raise InputError("A check against the baseline needs two models or more.")
        return self

    @model_validator(mode="after")
    def _validate_metrics(self) -> Self:
        """These are validated here, because they can use a metric that a formula under [evaluate] defines."""
        for name, model in self.models.items():
            with _error_prefix(f"models.{name}.tune_on"):
                self.evaluate.ranking_metric(model.tune_on)
        with _error_prefix("threshold"):
            (self.threshold or ThresholdRule()).search(self.evaluate.parsed_metrics)
        return self


@contextmanager
def _error_prefix(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def load_config(config: Given) -> Config:
    """The settings in a TOML file, or in a mapping of the same shape. Raises InputError for the first invalid one."""
    loaded = validated(Config, _with_defaults(_with_cost_metrics(read_settings(config))))
    return loaded.model_copy(update={"data": beside_config(loaded.data, config)})


def _with_cost_metrics(settings: Mapping[str, Any]) -> Mapping[str, Any]:
    """Define `cost` and the savings under [evaluate] if [threshold] has costs. What is invalid is reported later."""
    rule, section = settings.get("threshold"), settings.get("evaluate", {})
    match (asdict(rule) if isinstance(rule, ThresholdRule) else rule), section:
        case {"cost_fp": int(fp) | float(fp), "cost_fn": int(fn) | float(fn)}, {} if math.isfinite(fp + fn):
            with suppress(ValidationError):
                own = TypeAdapter(Names).validate_python(section.get("metrics", []))
                return {**settings, "evaluate": {**section, "metrics": with_costs(own, fp, fn)}}
    return settings


def _with_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Give each model without inputs the run's [features], overridden by its own. `false` turns a step off."""
    models, shared = settings.get("models", DEFAULT_MODELS), settings.get("features", {})
    if not isinstance(models, Mapping) or not isinstance(shared, Mapping):
        return dict(settings)

    def steps(overrides: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in {**shared, **overrides}.items() if value is not False}

    def merged(model: Any) -> Any:
        if not isinstance(model, Mapping) or model.get("inputs"):
            return model
        overrides = model.get("features", {})
        return {**model, "features": steps(overrides)} if isinstance(overrides, Mapping) else model

    return {**settings, "features": steps({}), "models": {name: merged(model) for name, model in models.items()}}
