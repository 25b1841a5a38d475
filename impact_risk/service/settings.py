import json
import os
import re
from difflib import get_close_matches
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from impact_risk.model_store.locations import data_folder, default_store
from impact_risk.service.errors import BadSetUp

_PREFIX = "IMPACT_"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _list_from_text(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    return json.loads(given) if given.lstrip().startswith("[") else given.replace(",", " ").split()


def _mapping_from_text(given: Any) -> Any:
    return json.loads(given) if isinstance(given, str) else given


def _base_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^/?#@\s]+[^?#\s]*", url):
        raise ValueError("give a URL such as https://risk.example.org")
    return url.rstrip("/")


def _origin(origin: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/?#@*\s]+/?", origin):
        raise ValueError("name each origin in full, such as https://app.example.org")
    return origin.rstrip("/").lower()


def _key_set_source(source: str) -> str:
    url = urlsplit(source)
    if "://" not in source:
        if not Path(source).is_file():
            raise ValueError("give the URL of a JWK Set, or a file that holds one")
    elif url.scheme != "https" and not (url.scheme == "http" and is_loopback(url.hostname or "")):
        raise ValueError("a JWK Set's URL must be https")
    return source


def _database_url(url: str) -> str:
    if not re.match(r"sqlite:///(?!:memory:).|postgres(ql)?(\+psycopg)?://", url):
        raise ValueError("give sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE")
    return url


_Listed = BeforeValidator(_list_from_text)
_BaseUrl = Annotated[str, AfterValidator(_base_url)]
_KeySetSource = Annotated[str, AfterValidator(_key_set_source)]


class Settings(BaseSettings):
    """Each is read from the environment: `store` from IMPACT_STORE."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=1)
    public_url: _BaseUrl | None = None
    """Where callers reach the service, if that is through a proxy."""
    store: Path = Field(default_factory=default_store)

    database_url: Annotated[str, AfterValidator(_database_url)] = Field(
        default_factory=lambda: f"sqlite:///{data_folder() / 'impact.db'}", repr=False
    )
    sqlite_sync_every_commit: bool = False
    audit: bool = True
    audit_inputs: bool = False
    log_requests: bool = True

    oidc_issuer: str | None = None
    oidc_audience: str | None = None
    oidc_jwks: _KeySetSource | None = None
    cds_clients: Annotated[dict[str, _KeySetSource], NoDecode, BeforeValidator(_mapping_from_text)] = {}
    """Each trusted CDS client's `iss`, and where its public keys are."""
    cors_origins: Annotated[list[Annotated[str, AfterValidator(_origin)]], NoDecode, _Listed] = []

    rate_limit: float = Field(default=50_000, ge=0, allow_inf_nan=False)
    """Requests a second, for one client at one worker. 0 is no limit."""
    max_body_bytes: int = Field(default=256 * 2**10, gt=0)
    max_bulk_body_bytes: int = Field(default=64 * 2**20, gt=0)
    """For batches, FHIR and CDS Hooks."""

    fhir_servers: Annotated[list[_BaseUrl], NoDecode, _Listed] = []
    """The base URLs from which a CDS hook may fetch a chart."""
    fhir_fetch_seconds: float = Field(default=3, gt=0)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if len({bool(each) for each in (self.oidc_issuer, self.oidc_audience, self.oidc_jwks)}) > 1:
            raise ValueError("set IMPACT_OIDC_ISSUER, IMPACT_OIDC_AUDIENCE and IMPACT_OIDC_JWKS together")
        if self.cds_clients and not self.public_url:
            raise ValueError("IMPACT_CDS_CLIENTS needs IMPACT_PUBLIC_URL, to check each token's audience")
        return self

    @property
    def is_networked(self) -> bool:
        return bool(self.public_url) or not is_loopback(self.host)

    @property
    def root_path(self) -> str:
        """The prefix that the proxy takes off each path."""
        return urlsplit(self.public_url or "").path

    @property
    def accepts_tokens(self) -> bool:
        return bool(self.oidc_issuer or self.cds_clients)


def load_settings() -> Settings:
    """The environment's settings, or one line on what is wrong with them. It never repeats a value."""
    names = [name.upper() for name in Settings.model_fields]
    for variable in os.environ:
        name = variable.removeprefix(_PREFIX)
        # A misspelt name would leave the default in force without a word.
        if name != variable and name not in names and (meant := get_close_matches(name, names, 1, 0.8)):
            raise BadSetUp(f"{variable} is not a setting. Did you mean {_PREFIX}{meant[0]}?")
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        setting = f"{_PREFIX}{str(first['loc'][0]).upper()}: " if first["loc"] else ""
        malformed = isinstance(first.get("ctx", {}).get("error"), json.JSONDecodeError)
        reason = "it is not valid JSON" if malformed else first["msg"].removeprefix("Value error, ")
        raise BadSetUp(f"{setting}{reason}.") from None
