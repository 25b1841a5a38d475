"""A folder of `<name>/<version>/`, lying over the shipped models, with each model's current version."""

import os
import re
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from impact_risk.model_store import version_folder
from impact_risk.model_store.locations import SHIPPED, default_store
from impact_risk.schemas.errors import DamagedModel, Fault, UnknownModel, UnknownVersion, closest, quote
from impact_risk.schemas.manifest import MODEL_NAME_PATTERN, Manifest
from impact_risk.scoring.model import Model
from impact_risk.scoring.summaries import Summaries

CURRENT_FILE = "current"
_VERSION_PATTERN = r"[0-9A-Za-z][0-9A-Za-z._-]*"


class ModelStore:
    def __init__(self, root: Path | None = None, shipped: Path | None = SHIPPED) -> None:
        self.root = root or default_store()
        self._layers = [self.root] if shipped is None else [self.root, shipped]

    def names(self) -> list[str]:
        found = {name for layer in self._layers for name in _subfolders(layer, MODEL_NAME_PATTERN)}
        return sorted(name for name in found if self._folders(name))

    def versions(self, name: str) -> list[str]:
        """By day of publication."""
        return sorted(self._known_folders(name))

    def current_version(self, name: str) -> str:
        """The promoted version; failing that the shipped one, or the only one."""
        return self.folder(name).name

    def folder(self, name: str, version: str | None = None) -> Path:
        folders = self._known_folders(name)
        if version is None:
            version = self._current_of(name, sorted(folders))
        elif version not in folders:
            message = f"Model {name} has no version {quote(version)}. It has: {', '.join(sorted(folders))}."
            raise UnknownVersion(message, [Fault("version", UnknownVersion.code, message)])
        return folders[version]

    def manifest(self, name: str, version: str | None = None) -> Manifest:
        return version_folder.read_manifest(self.folder(name, version))

    def load(self, name: str, version: str | None = None) -> Model:
        """Verify a version, by default the current one, and make it ready to score."""
        return version_folder.read_model(self.folder(name, version))

    def add(self, manifest: Manifest, summaries: Summaries, booster: bytes) -> Manifest:
        """Publish a version. Only a model's first is served without being promoted."""
        manifest, files = version_folder.seal(manifest, summaries, booster)
        name, earlier = manifest.name, self._folders(manifest.name)
        for version, folder in earlier.items():
            if version_folder.same_content(version, manifest.version):
                return version_folder.read_verified(folder)[0]
        # A lone version is current without saying so, until it has company.
        if len(earlier) == 1 and not (self.root / name / CURRENT_FILE).exists():
            ((version, folder),) = earlier.items()
            if folder.parent == self.root / name:
                self._point_to(name, version)
        self._write(name, manifest.version, files)
        if not earlier:
            self._point_to(name, manifest.version)
        return manifest

    def promote(self, name: str, version: str) -> None:
        """Make a version current, if it is sound."""
        folder = self.folder(name, version)
        version_folder.read_model(folder)
        if folder.parent != self.root / name:
            # The next release may ship another version, and this choice has to outlast it.
            self._write(name, version, {file.name: file.read_bytes() for file in folder.iterdir()})
        self._point_to(name, version)

    def _current_of(self, name: str, versions: list[str]) -> str:
        try:
            version = (self.root / name / CURRENT_FILE).read_text("utf-8-sig", errors="replace").strip()
        except FileNotFoundError:
            candidates = _subfolders(self._layers[-1] / name, _VERSION_PATTERN) or versions
            version = candidates[0] if len(candidates) == 1 else ""
        except OSError as error:
            raise DamagedModel(f"The current version of {name} cannot be read: {error.strerror}.") from error
        if version not in versions:
            fix = f"Run `impact models promote {name} VERSION` with one of: {', '.join(versions)}."
            raise DamagedModel(f"Model {name} has no current version. {fix}")
        return version

    def _known_folders(self, name: str) -> dict[str, Path]:
        if not re.fullmatch(MODEL_NAME_PATTERN, name) or not (folders := self._folders(name)):
            raise unknown_model(name, self.names())
        return folders

    def _folders(self, name: str) -> dict[str, Path]:
        return {
            version: layer / name / version
            for layer in reversed(self._layers)
            for version in _subfolders(layer / name, _VERSION_PATTERN)
        }

    def _write(self, name: str, version: str, files: Mapping[str, bytes]) -> None:
        staging, target = self._staging_path(name), self.root / name / version
        staging.mkdir()
        try:
            for file_name, content in files.items():
                _write_durably(staging / file_name, content)
            staging.rename(target)
        except OSError:
            # Another publisher may have got there first, and the same name means the same content.
            if not target.is_dir():
                raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _point_to(self, name: str, version: str) -> None:
        staging = self._staging_path(name)
        _write_durably(staging, f"{version}\n".encode())
        staging.replace(self.root / name / CURRENT_FILE)

    def _staging_path(self, name: str) -> Path:
        (self.root / name).mkdir(parents=True, exist_ok=True)
        return self.root / name / f".{uuid.uuid4().hex}"


def unknown_model(name: str, names: list[str]) -> UnknownModel:
    meant = closest(name, names)
    fix = f"Did you mean {meant}? " if meant else ""
    message = f"There is no model {quote(name)}. {fix}The models are: {', '.join(names)}."
    return UnknownModel(message, [Fault("model", UnknownModel.code, message)])


def _subfolders(parent: Path, pattern: str) -> list[str]:
    try:
        with os.scandir(parent) as entries:
            return [entry.name for entry in entries if re.fullmatch(pattern, entry.name) and entry.is_dir()]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
