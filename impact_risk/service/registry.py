"""The models that this process serves."""

import logging

from impact_risk.model_store.store import ModelStore, unknown_model
from impact_risk.schemas.catalogue import CATALOGUE
from impact_risk.schemas.errors import DamagedModel, ImpactError
from impact_risk.scoring.answers import warm_up
from impact_risk.scoring.model import Model
from impact_risk.service.workload import run_heavy

_PINNED_VERSIONS = 4
_log = logging.getLogger(__name__)


class Registry:
    """Other threads replace its dictionaries whole, so a request never sees one change."""

    def __init__(self, store: ModelStore) -> None:
        self.store = store
        self.current: dict[str, Model] = {}
        self.damaged: dict[str, str] = {}
        """Why a model's promoted version is not being served."""
        self.input_names = frozenset(CATALOGUE)
        self._pinned: dict[tuple[str, str], Model] = {}

    def load(self) -> None:
        """Catch up with the store. A version is served only once it is verified and warm."""
        damaged = {}
        for name in self.store.names():
            try:
                self._follow(name)
            except Exception as error:
                explained = isinstance(error, ImpactError)
                damaged[name] = str(error) if explained else f"Model {name} cannot be loaded: {error!r}."
                if damaged[name] != self.damaged.get(name):
                    _log.error("%s", damaged[name])
        self.damaged = damaged

    async def get(self, name: str, version: str | None = None) -> Model:
        model = self.current.get(name)
        if model and version in (None, model.version):
            return model
        if version is not None:
            pinned = self._pinned.get((name, version))
            return pinned or await run_heavy(lambda: self._load_pinned(name, version), "pinned versions")
        if name in self.damaged:
            raise DamagedModel(self.damaged[name])
        raise unknown_model(name, list(self.current))

    def _follow(self, name: str) -> None:
        version, former = self.store.current_version(name), self.current.get(name)
        if former and former.version == version:
            return
        model = self._load_warm(name, version)
        if former:
            # Those who pinned it while it was current go on without a pause.
            self._keep_pinned(former)
        self.input_names |= set(model.input_names)
        self.current = dict(sorted({**self.current, name: model}.items()))
        _log.info("Serving %s %s.", name, version)

    def _load_pinned(self, name: str, version: str) -> Model:
        return self._pinned.get((name, version)) or self._keep_pinned(self._load_warm(name, version))

    def _load_warm(self, name: str, version: str) -> Model:
        warm_up(model := self.store.load(name, version))
        return model

    def _keep_pinned(self, model: Model) -> Model:
        pinned = {**self._pinned, (model.name, model.version): model}
        self._pinned = dict(list(pinned.items())[-_PINNED_VERSIONS:])
        return model
