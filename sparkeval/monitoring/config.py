"""A monitor's settings, checked in full before Spark starts."""

import re
from hashlib import sha256
from typing import Annotated, Literal, Self
from zoneinfo import available_timezones

from pydantic import BeforeValidator, Field, field_validator, model_validator

from sparkeval.dataset.config import ONE_OR_SEVERAL, ConfigSection, Names, SourceConfig, SourceName
from sparkeval.errors import InputError, unknown
from sparkeval.evaluation.checks import Check, parse_check, parse_condition, require_scopes
from sparkeval.evaluation.labels import label_text
from sparkeval.lake.names import checked
from sparkeval.metrics import Metric, lookup_all
from sparkeval.metrics.declarations import NEITHER
from sparkeval.metrics.drift import MEASURES

# A monitor's checks can also be on these, which are not computed from labelled rows.
OF_ALL_ROWS = {
    "scored_rows": "Rows in the window, with a label or not",
    "labelled_share": "The share of those rows that has a label",
    "flagged_share": "The share of the rows with a score that is predicted positive",
}

Label = Annotated[str, BeforeValidator(label_text)]


class ScoredData(SourceConfig, frozen=True):
    time: str
    every: Literal["hour", "day", "week", "month"]
    timezone: str = "UTC"
    score: str | None = None
    classes: dict[Label, str] | list[Label] = []
    margins: bool = False
    label: str | None = None
    positive: Label | None = None
    one_vs_rest: bool = False
    features: Names | None = None

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name not in (zones := available_timezones()):
            raise unknown("time zone", name, sorted(zones))
        return name

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if self.classes and (self.positive is not None or self.margins):
            raise InputError("With classes, the scores are probabilities, and there is no positive label.")
        if isinstance(self.classes, dict) and self.score:
            raise InputError("Give either a score, or a column for each of the classes.")
        return self


class LabelsConfig(SourceConfig, frozen=True):
    on: Annotated[Names, Field(min_length=1)]


class ReferenceConfig(SourceConfig, frozen=True):
    source: SourceName = ""


class WatchConfig(ConfigSection, frozen=True):
    threshold: float | None = Field(default=None, allow_inf_nan=False)
    by: Annotated[list[Annotated[Names, Field(min_length=1)]], ONE_OR_SEVERAL] = []
    checks: Names = []
    metrics: Names = []

    @property
    def parsed_metrics(self) -> list[Metric]:
        return lookup_all(self.metrics)

    @property
    def parsed_checks(self) -> list[Check]:
        return [self._parsed(text) for text in self.checks]

    def _parsed(self, text: str) -> Check:
        if not (of_drift := re.fullmatch(r"\s*drift\s*:\s*((\w*).*)", text, re.DOTALL)):
            return parse_check(text, [*self.parsed_metrics, *_figures(OF_ALL_ROWS)])
        if of_drift[2] not in MEASURES:
            raise unknown("measure of drift", of_drift[2], MEASURES)
        return Check(text, "drift", "value", parse_condition(of_drift[1], _figures(dict.fromkeys(MEASURES, ""))))

    @model_validator(mode="after")
    def _validate(self) -> Self:
        lookup_all(self.metrics)
        if others := [check.text for check in self.parsed_checks if check.scope in ("baseline", "fair")]:
            raise InputError(f"A monitor cannot make the check {others[0]!r}. Its scopes are slices and drift.")
        require_scopes(self.parsed_checks, sliced=bool(self.by), paired=False, fair=False)
        return self


class MonitorConfig(ConfigSection, frozen=True):
    name: str = "monitor"
    model: str | None = None
    data: ScoredData
    labels: LabelsConfig | None = None
    reference: ReferenceConfig | None = None
    evaluate: WatchConfig = Field(default_factory=WatchConfig)

    @model_validator(mode="after")
    def _validate(self) -> Self:
        checked("monitor's name", self.name)
        if self.model is None and not (self.data.label and (self.data.score or isinstance(self.data.classes, dict))):
            raise InputError("Give data.label and data.score, or name the saved `model` that brings them.")
        if self.model and self.data.margins:
            raise InputError("A saved model knows its own units. Leave out margins.")
        if self.model is None and self.reference is None:
            raise InputError("Give a [reference] to compare with, or name the saved `model`, which brings its own.")
        if self.reference and not (self.reference.source or self.reference.where):
            raise InputError("[reference] needs a `where` that selects some of the scored rows, or a `source`.")
        return self

    def digest(self, of_reference: bool = False) -> str:
        """A hash of the settings, or of those that the reference depends on."""
        others = {"evaluate": {"by", "checks", "metrics"}, "data": {"every", "timezone"}} if of_reference else None
        return sha256(self.model_dump_json(exclude=others).encode()).hexdigest()


def _figures(definitions: dict[str, str]) -> list[Metric]:
    return [Metric(name=name, definition=text, direction=NEITHER) for name, text in definitions.items()]
