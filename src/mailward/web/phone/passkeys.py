"""Issues challenges, and checks what a phone's authenticator answers.

A challenge is the hash of a random value and of its purpose. It is kept here, and spent by the
first answer, right or wrong: a synced passkey's counter stays at zero, and so stops no replay.
`webauthn` is imported on first use, since an idle daemon has no need of it.
"""

import base64
import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mailward import clock
from mailward.admin.devices import Device, Devices, Passkey, require_unused
from mailward.config.model import PhoneSettings
from mailward.errors import NotAllowed

Options = dict[str, Any]

CHALLENGE_SECONDS = 120
_MAX_CHALLENGES = 100


class _Challenges:
    def __init__(self) -> None:
        self._open: dict[str, tuple[bytes, float]] = {}  # random values and expiry, by challenge

    def issue(self, purpose: object) -> bytes:
        if len(self._open) >= _MAX_CHALLENGES:
            del self._open[next(iter(self._open))]
        nonce = secrets.token_bytes(32)
        challenge = _bind(nonce, purpose)
        self._open[_encode(challenge)] = nonce, clock.now() + CHALLENGE_SECONDS
        return challenge

    def spend(self, credential: Options, purpose: object) -> bytes:
        """Return the challenge that this answer must have signed, if it was made for `purpose`."""
        claimed = json.loads(_decode(credential["response"]["clientDataJSON"]))["challenge"]
        nonce, expires = self._open.pop(claimed)
        if clock.now() >= expires:
            raise KeyError(claimed)
        return _bind(nonce, purpose)


class Passkeys:
    def __init__(self, devices: Devices, settings: PhoneSettings) -> None:
        self._devices = devices
        self._origin, self._host = settings.origin or "", settings.host
        # Apart, so that a visitor's requests cannot push out the challenge of a decision.
        self._for_anyone, self._for_owner = _Challenges(), _Challenges()

    def registration_options(self, secret: str) -> Options:
        import webauthn
        from webauthn.helpers import options_to_json_dict, structs

        offer = self._devices.offer(secret)
        require_unused(offer)
        options = webauthn.generate_registration_options(
            rp_id=self._host,
            rp_name="Mailward",
            user_name=f"Mailward ({offer.name})",
            challenge=self._for_owner.issue(["pair", secret]),
            timeout=CHALLENGE_SECONDS * 1000,
            authenticator_selection=structs.AuthenticatorSelectionCriteria(
                # So that signing in needs no list of ids, which any visitor would get.
                resident_key=structs.ResidentKeyRequirement.REQUIRED,
                user_verification=structs.UserVerificationRequirement.REQUIRED,
            ),
        )
        return options_to_json_dict(options)

    def register(self, secret: str, answer: str) -> str:
        """Propose the new passkey to the terminal. Return the code that the owner types there."""
        import webauthn

        require_unused(self._devices.offer(secret))
        with _refusing():
            credential = json.loads(answer)
            made = webauthn.verify_registration_response(
                credential=credential,
                expected_challenge=self._for_owner.spend(credential, ["pair", secret]),
                expected_rp_id=self._host,
                expected_origin=self._origin,
                require_user_verification=True,
            )
        key = _encode(made.credential_public_key)
        return self._devices.propose(
            secret, Passkey(_encode(made.credential_id), key, made.sign_count)
        )

    def assertion_options(self, purpose: object, device: Device | None = None) -> Options:
        """Return a challenge for that device, or for any that is paired."""
        allowed = [{"type": "public-key", "id": device.passkey.id}] if device else []
        return {
            "challenge": _encode(self._challenges(device).issue(purpose)),
            "rpId": self._host,
            "allowCredentials": allowed,
            "userVerification": "required",
            "timeout": CHALLENGE_SECONDS * 1000,
        }

    def verify(self, answer: str, purpose: object, expected: Device | None = None) -> Device:
        """Return the paired device whose owner has signed `purpose` just now, or raise."""
        import webauthn

        with _refusing():
            credential = json.loads(answer)
            challenge = self._challenges(expected).spend(credential, purpose)
            passkey_id = expected.passkey.id if expected else credential["id"]
        if not (device := self._devices.find(passkey_id, self._host)):
            raise NotAllowed("This phone is not paired.", "Run `mailward phone pair` to pair it.")
        with _refusing():
            signed = webauthn.verify_authentication_response(
                credential=credential,
                expected_challenge=challenge,
                expected_rp_id=self._host,
                expected_origin=self._origin,
                credential_public_key=_decode(device.passkey.public_key),
                credential_current_sign_count=device.passkey.sign_count,
                require_user_verification=True,
            )
        self._devices.note_use(device, signed.new_sign_count)
        return device

    def _challenges(self, device: Device | None) -> _Challenges:
        return self._for_owner if device else self._for_anyone


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Exception:  # malformed input fails in the library with errors of many kinds
        raise NotAllowed(
            "Your passkey did not confirm this. Nothing was done.", "Try again."
        ) from None


def _bind(nonce: bytes, purpose: object) -> bytes:
    return hashlib.sha256(nonce + json.dumps(purpose).encode()).digest()


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")
