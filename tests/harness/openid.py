"""An OpenID provider that answers whatever a test says, which no real one can be made to."""

import base64
import json
import time
import uuid
from urllib.parse import parse_qsl, urlsplit

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from harness.forges.hub import serving


def encoded(value):
    if isinstance(value, int):
        value = value.to_bytes((value.bit_length() + 7) // 8)
    text = value if isinstance(value, bytes) else json.dumps(value).encode()
    return base64.urlsafe_b64encode(text).decode().rstrip("=")


class Forger:
    """With `offline_access` among its `scopes`, it gives refresh tokens that are good once.

    `failure` is the status and the error with which it answers those.
    """

    def __init__(self, site, scopes=()):
        self.key, self.token, self.scopes = rsa.generate_private_key(65537, 2048), None, scopes
        self.refresh_token, self.refreshes, self.failure = None, 0, None
        self.issuer = site.enter_context(serving(self.answer))

    def answer(self, request, body):
        status, document = self.trade(body) if request.command == "POST" else (200, self.about())
        return status, {"Content-Type": "application/json"}, json.dumps(document).encode()

    def about(self):
        numbers = self.key.public_key().public_numbers()
        return {
            **{"issuer": self.issuer, "jwks_uri": self.issuer, "token_endpoint": self.issuer},
            **{"authorization_endpoint": self.issuer, "response_types_supported": ["code"]},
            **{"subject_types_supported": ["public"], "scopes_supported": self.scopes},
            "id_token_signing_alg_values_supported": ["RS256", "none"],
            "keys": [{"kty": "RSA", "n": encoded(numbers.n), "e": encoded(numbers.e)}],
        }

    def trade(self, body):
        if given := dict(parse_qsl(body.decode())).get("refresh_token"):
            self.refreshes += 1
            if self.failure or given != self.refresh_token:
                status, error = self.failure or (400, "invalid_grant")
                return status, {"error": error}
        self.refresh_token = uuid.uuid4().hex if "offline_access" in self.asked["scope"] else None
        tokens = {"access_token": "a", "id_token": self.token, "refresh_token": self.refresh_token}
        return 200, {"token_type": "bearer", **tokens}

    def issue(self, alg="RS256", key=None, **changes):
        """Sets the ID token of its next answers."""
        now = int(time.time())
        claims = {"iss": self.issuer, "sub": "7", "aud": "furrow", "iat": now, "exp": now + 600}
        claims.update(email="ada@example.com", email_verified=True)
        signed = f"{encoded({'alg': alg})}.{encoded(claims | changes)}"
        signature = (key or self.key).sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        self.token = f"{signed}.{'' if alg == 'none' else encoded(signature)}"

    def sign_in(self, door, state=None, **changes):
        """Who the door then takes the browser for, if anyone."""
        door.session.cookies.clear()
        address = door.send("GET", "/sign-in").headers["Location"]
        self.asked = dict(parse_qsl(urlsplit(address).query))
        assert self.asked["code_challenge_method"] == "S256"
        self.issue(**{"nonce": self.asked["nonce"], **changes})
        door.send("GET", f"/sign-in/callback?code=a&state={state or self.asked['state']}")
        return door.send("GET", "/api/home").json().get("user")
