"""Save and load stages as JSON, with no pickles. Spark's own stages are saved by Spark, in numbered folders."""

import base64
import importlib
import io
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pyspark.ml.param import Params
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from sparkeval.errors import InputError


class Savable(Params, MLWritable, MLReadable[Any]):
    """A stage that is saved with its parameters and its `learned` values. Both may hold arrays and other stages."""

    def __init__(self) -> None:
        super().__init__()
        self.learned: dict[str, Any] = {}

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[Self]:
        return _Reader()


def imported(path: str) -> Any:
    """The object at a dotted path such as `pyspark.ml.classification.LinearSVC`. Raises InputError if there is none."""
    module, _, name = path.rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"{path!r} cannot be imported: {error}. Check the path, or install its package.") from None


@dataclass
class StageFolder:
    """Converts values to and from JSON, keeping Spark's own stages in numbered folders under `path`."""

    spark: SparkSession
    path: str
    stages: int = 0

    def encode(self, value: Any) -> Any:
        """The value in a form that JSON can hold. Any of Spark's own stages in it are written to the folder."""
        if isinstance(value, Savable):
            params = {param.name: self.encode(given) for param, given in value._paramMap.items()}
            learned = {name: self.encode(each) for name, each in value.learned.items()}
            return {"class": _saved_name(value), "uid": value.uid, "params": params, "learned": learned}
        if isinstance(value, MLWritable):
            self.stages += 1
            # Some object stores keep the empty folders of a run that was replaced.
            value.write().overwrite().session(self.spark).save(f"{self.path}/stage-{self.stages}")
            return {"class": _saved_name(value), "stage": self.stages}
        if isinstance(value, np.ndarray):
            data = io.BytesIO()
            np.save(data, value, allow_pickle=False)
            return {"array": base64.b64encode(data.getvalue()).decode()}
        if isinstance(value, dict):
            return {"items": {name: self.encode(each) for name, each in value.items()}}
        return [self.encode(each) for each in value] if isinstance(value, list | tuple) else value

    def decode(self, saved: Any) -> Any:
        """The value that `encode` was given."""
        if not isinstance(saved, dict):
            return [self.decode(each) for each in saved] if isinstance(saved, list) else saved
        if "array" in saved:
            return np.load(io.BytesIO(base64.b64decode(saved["array"])), allow_pickle=False)
        if "items" in saved:
            return {name: self.decode(each) for name, each in saved["items"].items()}
        if "stage" in saved:
            return imported(saved["class"]).read().session(self.spark).load(f"{self.path}/stage-{saved['stage']}")
        stage = imported(saved["class"])()._resetUid(saved["uid"])
        stage.learned = self.decode({"items": saved["learned"]})
        return stage._set(**self.decode({"items": saved["params"]}))


def _saved_name(stage: object) -> str:
    """The class path to save. For sparkeval's stages it does not depend on the module, so that modules can move."""
    module = type(stage).__module__
    public = next((package for package in ("sparkeval.ml", "sparkeval") if module.startswith(f"{package}.")), module)
    return f"{public}.{type(stage).__name__}"


class _Writer(MLWriter):
    def __init__(self, stage: Savable) -> None:
        super().__init__()
        self.stage = stage

    def saveImpl(self, path: str) -> None:
        saved = StageFolder(self.sparkSession, path).encode(self.stage)
        metadata = {"class": saved["class"], "sparkeval": saved}
        DefaultParamsWriter.saveMetadata(self.stage, path, self.sparkSession, metadata, paramMap={})


class _Reader(MLReader[Any]):
    def load(self, path: str) -> Any:
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        return StageFolder(self.sparkSession, path).decode(metadata["sparkeval"])
