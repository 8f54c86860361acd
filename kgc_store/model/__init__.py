"""The engine in RDF terms: train a model on what was read, ask it, evaluate it, save it."""

from kgc_store.model.evaluation import evaluate, evaluate_split
from kgc_store.model.model import Model
from kgc_store.model.results import Explanation, Prediction, Rule
from kgc_store.model.training import train

__all__ = ["Explanation", "Model", "Prediction", "Rule", "evaluate", "evaluate_split", "train"]
