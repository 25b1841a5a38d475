"""Deciding who a request comes from."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from starlette.types import Scope

from impact_risk.service.access.callers import SCOPES, Caller
from impact_risk.service.access.keys import KEY_PREFIX, Keyring
from impact_risk.service.access.rules import is_cds_hooks
from impact_risk.service.database.channels import Channel
from impact_risk.service.errors import Forbidden, Unauthenticated
from impact_risk.service.settings import Settings, is_loopback

if TYPE_CHECKING:
    from impact_risk.service.access.tokens import CdsTokens, OidcTokens

Headers = Mapping[bytes, bytes]
_LOCAL_USER = Caller("local", frozenset(SCOPES))
_PROXY_HEADERS = frozenset(
    {b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip"}
)


class Guard:
    def __init__(self, settings: Settings, channel: Channel) -> None:
        self.keyring = Keyring(channel)
        self._settings = settings
        self._always_closed = settings.is_networked or settings.accepts_tokens
        self._oidc: OidcTokens | None = None
        self._cds: CdsTokens | None = None
        if settings.accepts_tokens:
            from impact_risk.service.access import tokens

            if settings.oidc_issuer and settings.oidc_jwks and settings.oidc_audience:
                issuer = tokens.Issuer(settings.oidc_issuer, settings.oidc_jwks)
                self._oidc = tokens.OidcTokens(issuer, settings.oidc_audience)
            if settings.cds_clients:
                self._cds = tokens.CdsTokens(settings.cds_clients, channel)

    async def identify(self, scope: Scope, path: str, headers: Headers) -> Caller:
        scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        if self._cds and is_cds_hooks(path):
            if not token:
                raise Unauthenticated("Send the CDS client's signed JWT as `Authorization: Bearer <JWT>`.")
            return await self._cds.caller(token, f"{self._settings.public_url}{path}")
        key = headers.get(b"x-api-key", b"").decode("latin-1")
        if self._oidc and token and not key and not token.startswith(KEY_PREFIX):
            return await self._oidc.caller(token)

        key, keyring = key or token, self.keyring
        if key and keyring.is_current and (caller := keyring.find(key)):
            return caller
        # A key that is not known may have been made a moment ago.
        if key.startswith(KEY_PREFIX) or not (keyring.is_current or self._is_closed):
            await keyring.catch_up()
            if caller := keyring.find(key):
                return caller
        if not self._is_closed:
            self._require_local(scope, headers)
            return _LOCAL_USER
        if key:
            raise Unauthenticated("The API key is not known, or has been revoked.")
        raise Unauthenticated("Send an API key as `Authorization: Bearer <key>` or `X-API-Key: <key>`.")

    @property
    def _is_closed(self) -> bool:
        return self._always_closed or self.keyring.ever_held_a_key

    def _require_local(self, scope: Scope, headers: Headers) -> None:
        """A web page can make a browser call loopback, under the page's own host name too (DNS rebinding)."""
        host, origin = headers.get(b"host", b"localhost").decode("latin-1"), headers.get(b"origin")
        address = scope["server"][0] if scope.get("server") else ""
        if not _is_local(address, host) or not _PROXY_HEADERS.isdisjoint(headers):
            raise Forbidden(
                "With no credentials set up, the service answers only direct calls to localhost. "
                "Run `impact keys create NAME`, and send that key."
            )
        page = origin and origin.decode("latin-1")
        if page and page != f"{scope['scheme']}://{host}" and page not in self._settings.cors_origins:
            raise Forbidden("A page of another origin may call only if IMPACT_CORS_ORIGINS names it.")


@lru_cache(64)
def _is_local(address: str, host: str) -> bool:
    """`address` is where the request arrived: an IP address, or a name for a client in this process."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    in_process = address.isalpha()
    return (in_process or is_loopback(address)) and (is_loopback(name) or name == address)
