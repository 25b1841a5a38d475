"""Signed tokens: OIDC access tokens, and the JWTs of CDS Hooks clients."""

import asyncio
import json
import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jwt
from sqlalchemy import Connection, delete, insert
from sqlalchemy.exc import IntegrityError

from impact_risk.schemas.errors import shorten
from impact_risk.service.access.callers import AUDIT, METRICS, PREDICT, Caller, digest
from impact_risk.service.database.channels import Channel
from impact_risk.service.database.tables import spent_tokens
from impact_risk.service.errors import IssuerUnavailable, Unauthenticated

_ALGORITHMS = [*(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA"]
_CLOCK_SKEW_SECONDS = 30
_REFETCH_SECONDS = 300
_SECONDS_BETWEEN_FETCHES = 5
_OUTAGE_SECONDS = 3600
"""For how long an issuer's keys are still used while they cannot be fetched."""
_REMEMBERED_TOKENS = 4096
_REMEMBERED_SECONDS = 60
_log = logging.getLogger(__name__)


class Issuer:
    """Checks tokens against one issuer's JWK Set, which is at a URL or in a file."""

    def __init__(self, name: str, source: str) -> None:
        self.name, self.source = name, source
        self._keys: dict[str | None, dict[str, Any]] = {}
        self._fetched_at = self._tried_at = -float("inf")
        self._fetching: asyncio.Task[None] | None = None

    async def verify(self, token: str, audience: str, required: list[str]) -> dict[str, Any]:
        header = _unverified(token)["header"]
        algorithm = header.get("alg")
        if algorithm not in _ALGORITHMS:
            raise _refused("it must be signed with an asymmetric algorithm")
        key = await self._key(header.get("kid"))
        if key.get("alg", algorithm) != algorithm:
            raise _refused("its algorithm is not its key's")
        try:
            return jwt.decode(
                token,
                jwt.PyJWK(key, algorithm),
                [algorithm],
                {"require": ["exp", *required], "enforce_minimum_key_length": True},
                audience=audience,
                issuer=self.name,
                leeway=_CLOCK_SKEW_SECONDS,
            )
        except jwt.InvalidAudienceError:
            raise _refused(f"its aud must be {audience}") from None
        except jwt.InvalidTokenError as error:
            raise _refused(str(error)) from None
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError):
            raise _refused("it does not fit its key, or a claim is malformed") from None

    async def _key(self, key_id: str | None) -> dict[str, Any]:
        now = time.monotonic()
        usable = key_id in self._keys and now - self._fetched_at < _OUTAGE_SECONDS
        wanted = not usable or now - self._fetched_at > _REFETCH_SECONDS
        if wanted and not self._fetching and now - self._tried_at > _SECONDS_BETWEEN_FETCHES:
            self._fetching = asyncio.create_task(self._fetch())
        if not usable and self._fetching:
            await asyncio.shield(self._fetching)
        if time.monotonic() - self._fetched_at > _OUTAGE_SECONDS:
            raise IssuerUnavailable("The token cannot be checked for now. Try again shortly.")
        if key_id not in self._keys:
            raise _refused("its kid names none of its issuer's keys")
        return self._keys[key_id]

    async def _fetch(self) -> None:
        try:
            keys = [key for key in (await asyncio.to_thread(self._read))["keys"] if key.get("use") != "enc"]
            # OIDC lets a token leave out `kid` where there is only one key.
            self._keys = {key.get("kid"): key for key in keys} | ({None: keys[0]} if len(keys) == 1 else {})
            self._fetched_at = time.monotonic()
        except (jwt.PyJWTError, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            _log.error("The JWK Set of %s cannot be read: %r", self.name, error)
        finally:
            self._tried_at, self._fetching = time.monotonic(), None

    def _read(self) -> Any:
        if "://" not in self.source:
            return json.loads(Path(self.source).read_bytes())
        headers = {"User-Agent": "impact-risk"}
        return jwt.PyJWKClient(self.source, cache_jwk_set=False, headers=headers, timeout=3).fetch_data()


class OidcTokens:
    def __init__(self, issuer: Issuer, audience: str) -> None:
        self._issuer, self._audience = issuer, audience
        # Checking a signature costs more than a prediction, and an app sends one token many times.
        self._remembered: dict[str, tuple[Caller, float]] = {}

    async def caller(self, token: str) -> Caller:
        caller, until = self._remembered.get(fingerprint := digest(token), (None, 0.0))
        if caller and time.time() < until:
            return caller
        claims = await self._issuer.verify(token, self._audience, [])
        granted = claims.get("scope") or claims.get("scp") or []
        granted = granted if isinstance(granted, list) else str(granted).split()
        scopes = {PREDICT, *(scope for scope in (AUDIT, METRICS) if f"impact:{scope}" in granted)}
        app = str(claims.get("azp") or claims.get("client_id") or "")
        # The user of an app may be the patient, so their identifier is not kept as it is.
        user = digest(f"{self._issuer.name} {claims.get('sub', '')}")[:16]
        caller = Caller(f"oidc:{''.join(filter(str.isprintable, shorten(app)))}:{user}", frozenset(scopes))
        if len(self._remembered) >= _REMEMBERED_TOKENS:
            self._remembered.clear()
        self._remembered[fingerprint] = caller, min(_expiry(claims), time.time() + _REMEMBERED_SECONDS)
        return caller


class CdsTokens:
    """The rules of CDS Hooks 2.0, under "Trusting CDS Clients"."""

    def __init__(self, sources: Mapping[str, str], channel: Channel) -> None:
        self._issuers = {name: Issuer(name, source) for name, source in sources.items()}
        self._channel = channel

    async def caller(self, token: str, endpoint_url: str) -> Caller:
        unverified = _unverified(token)
        header, name = unverified["header"], unverified["payload"].get("iss")
        if not isinstance(name, str) or not (issuer := self._issuers.get(name)):
            raise _refused("its iss is not a trusted CDS client")
        if header.get("jku", issuer.source) != issuer.source:
            raise _refused("its jku is not the one that is registered for its issuer")
        if str(header.get("typ")).upper() != "JWT" or not header.get("kid"):
            raise _refused("its header needs a kid, and a typ of JWT")
        claims = await issuer.verify(token, endpoint_url, ["iat", "jti"])
        row = {"digest": digest(f"{name} {claims['jti']}"), "expires": _expiry(claims)}
        if not await self._channel.run(lambda connection: _spend(connection, row)):
            raise _refused("its jti has been used before")
        return Caller(f"cds:{name}", frozenset({PREDICT}))


def _spend(connection: Connection, row: dict[str, Any]) -> bool:
    # The margin allows for replicas whose clocks differ.
    connection.execute(delete(spent_tokens).where(spent_tokens.c.expires < time.time() - 3600))
    try:
        connection.execute(insert(spent_tokens), row)
    except IntegrityError:
        return False
    return True


def _expiry(claims: Mapping[str, Any]) -> float:
    return float(min(int(claims["exp"]), 2**53))


def _unverified(token: str) -> dict[str, Any]:
    try:
        return jwt.decode_complete(token, options={"verify_signature": False})
    except (jwt.PyJWTError, RecursionError):
        raise _refused("it is not a JWT") from None


def _refused(reason: str) -> Unauthenticated:
    return Unauthenticated(f"The token is refused: {reason.rstrip('.')}.")
