"""PC-GAIN: Wang and others, 2021, arXiv 2011.07770. GAIN, whose completed rows must fall clearly into clusters."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.cluster import KMeans
from sklearn.neural_network import MLPClassifier

from tabfill.model.layout import Marginals, Matrix, Tree
from tabfill.model.methods.base import Estimates, Problem, TrainStage, setting, shape
from tabfill.model.methods.cellwise import Unpacked
from tabfill.model.methods.gan.adversarial import scaled_steps
from tabfill.model.methods.gan.gain import Gain

PRETRAINING_SHARE = 0.7  # Of the steps of the last stage.
CLASSIFIER_SHARE = 0.2  # Of the same. No schedule is published for the classifier.


def cluster_logits(classifier: Tree, rows: jax.Array) -> jax.Array:
    *hidden_layers, last = classifier["layers"]
    for layer in hidden_layers:
        rows = jax.nn.relu(rows @ layer["weights"] + layer["bias"][None])
    return jnp.asarray(rows @ last["weights"] + last["bias"][None])


@dataclass(frozen=True)
class PcGain(Gain):
    beta: float = setting(20.0, 0, 1e6)
    clusters: int = setting(4, 3, 64)
    fullest_share: float = setting(0.4, 0, 1, compiled=False)
    """The paper's λ: the share of rows to pretrain on. With none, this is plain GAIN."""

    @classmethod
    def defaults(cls, problem: Problem, chosen: Mapping[str, Any]) -> dict[str, Any]:
        published = {"hint": "code", "batch": 64, "alpha": 200.0, "steps": scaled_steps(10_000, problem)}
        return super().defaults(problem, {"preset": "paper"}) | published

    def shapes(self, marginals: Marginals) -> Tree:
        # These start at zero, where the entropy has no gradient, so one compiled program serves both stages.
        widths = [self.layout.numbers + self.layout.classes, self.width, self.width, self.clusters]
        layers = [{"weights": shape(before, after), "bias": shape(after)} for before, after in pairwise(widths)]
        return super().shapes(marginals) | {"classifier": {"layers": layers}}

    def pretrain(
        self, variables: Tree, rows: Matrix, marginals: Marginals, rng: np.random.Generator, train: TrainStage
    ) -> Tree:
        count = math.ceil(self.fullest_share * len(rows))
        if count < self.clusters:
            return variables
        fullest = rows[np.argsort(np.isnan(rows).sum(axis=1), kind="stable")[:count]]
        plain_gain = replace(self, fullest_share=0, steps=math.ceil(PRETRAINING_SHARE * self.steps))
        variables, estimates = train(plain_gain, fullest)
        completed, seed = self._completed(fullest, estimates, marginals), int(rng.integers(2**32))
        return variables | {"classifier": self._fit_classifier(completed, seed) or variables["classifier"]}

    def generator_penalty(self, variables: Tree, completed: jax.Array, truth: Unpacked) -> jax.Array:
        log_chances = jax.nn.log_softmax(cluster_logits(variables["classifier"], completed))
        entropy = -(jnp.exp(log_chances) * log_chances).sum(axis=1)
        return self.beta * entropy.mean() / self.clusters

    def _completed(self, rows: Matrix, estimates: Estimates, marginals: Marginals) -> Matrix:
        """Rows as the classifier will see them in training."""

        def complete(rows: jax.Array, estimates: Estimates, marginals: Marginals) -> jax.Array:
            low, span = self.bounds(marginals)
            outputs = jnp.concatenate([(estimates.means[0] - low) / span, estimates.classes[0]], axis=1)
            return self.complete(self.read(rows, marginals), outputs)

        with jax.default_device(jax.devices("cpu")[0]):
            return np.asarray(jax.jit(complete)(rows, estimates, marginals))

    def _fit_classifier(self, rows: Matrix, seed: int) -> Tree | None:
        """Learn the rows' k-means clusters, unless too few rows differ to make them."""
        epochs = math.ceil(CLASSIFIER_SHARE * self.steps / math.ceil(len(rows) / self.batch))
        network = MLPClassifier(
            (self.width, self.width), batch_size=self.batch, max_iter=epochs, n_iter_no_change=epochs, random_state=seed
        )
        with warnings.catch_warnings(action="ignore"):
            labels = KMeans(self.clusters, random_state=seed).fit_predict(rows)
            if len(np.unique(labels)) < self.clusters:
                return None
            network.fit(rows, labels)
        layers = zip(network.coefs_, network.intercepts_, strict=True)
        return {"layers": [{"weights": weights, "bias": bias} for weights, bias in layers]}
