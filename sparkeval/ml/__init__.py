"""Stages for any `pyspark.ml` Pipeline: ensembles, the classifiers that Spark lacks, and an exact evaluator."""

from sparkeval.ml.bagging import BaggingClassifier, BaggingModel
from sparkeval.ml.discriminant import LDAModel, LinearDiscriminant, QDAModel, QuadraticDiscriminant
from sparkeval.ml.evaluator import Evaluator
from sparkeval.ml.neighbours import NearestNeighbours, NearestNeighboursModel
from sparkeval.ml.network import NeuralNetwork, NeuralNetworkModel
from sparkeval.ml.stacking import StackingClassifier, StackingModel, TwoLevelEnsemble
from sparkeval.ml.svm import KernelSVM, KernelSVMModel

__all__ = [
    "BaggingClassifier",
    "BaggingModel",
    "Evaluator",
    "KernelSVM",
    "KernelSVMModel",
    "LDAModel",
    "LinearDiscriminant",
    "NearestNeighbours",
    "NearestNeighboursModel",
    "NeuralNetwork",
    "NeuralNetworkModel",
    "QDAModel",
    "QuadraticDiscriminant",
    "StackingClassifier",
    "StackingModel",
    "TwoLevelEnsemble",
]
