"""What an evaluation is asked to do, whether by the command or by Python."""

from dataclasses import dataclass

from tabfill.checkpoint.manifest import FittedModel
from tabfill.errors import UsageError
from tabfill.evaluation import BASELINES
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Filling, Modelling, Reading
from tabfill.tables.batches import Rows

DEFAULT_INTERVAL = 0.9


@dataclass(frozen=True, kw_only=True)
class Setup:
    reading: Reading
    modelling: Modelling
    runtime: Runtime
    model: FittedModel | None
    named_methods: tuple[str, ...]
    columns: tuple[str, ...]
    mechanism: str | None
    rates: tuple[float, ...]
    like: Rows | None
    folds: int | None
    repeats: int | None
    rows: tuple[int, ...]
    features: tuple[int, ...]
    interval: float
    max_error: float | None
    seed: int

    def __post_init__(self) -> None:
        Filling(interval=self.interval)
        if self.model and (self.named_methods or self.modelling != Modelling()):
            raise UsageError("a saved model has its own options of fitting; drop them, or give them to fit")
        if self.model and (self.folds or self.features):
            raise UsageError("--folds and --features fit new models, and do not go with -m")
        if self.modelling.settings and set(self.methods) <= set(BASELINES):
            raise UsageError("--set changes blend, gain or dtae-cgan; the baselines have no settings")

    @property
    def methods(self) -> tuple[str, ...]:
        return self.named_methods or (self._own_modelling.method,)

    @property
    def weights(self) -> str | None:
        return self._own_modelling.weights

    @property
    def _own_modelling(self) -> Modelling:
        return self.model.manifest.profile.modelling if self.model else self.modelling

    def check_given_fills(self, has_truth: bool, has_fills: bool) -> None:
        if has_truth != has_fills:
            raise UsageError("--truth and --filled go together")
        fitting = self.model, self.named_methods, self.modelling.settings, self.modelling.effort != Modelling().effort
        hiding = self.mechanism, self.rates, self.like, self.folds, self.repeats, self.rows, self.features
        if has_truth and any((*fitting, *hiding)):
            raise UsageError("--truth and --filled score given fills, so no flag for hiding or fitting applies")
