"""One connection to an MQTT broker, with each way of failing put in words."""

import select
import socket
import ssl
import time
from collections.abc import Callable

import msgspec

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.redaction import hide
from scenegaze.base.secrets import expand
from scenegaze.config.schema import Config
from scenegaze.config.sinks import MqttConfig

try:
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion
except ImportError:
    raise ScenegazeError("[mqtt] needs its extra; run: pip install 'scenegaze[mqtt]'") from None


def with_secrets(config: Config) -> MqttConfig:
    """The [mqtt] table, with each ${NAME} in the login replaced."""
    assert config.mqtt
    login = {
        key: expand(text, config.secrets)
        for key in ("username", "password")
        if (text := getattr(config.mqtt, key))
    }
    hide(login.get("password", ""))
    return msgspec.structs.replace(config.mqtt, **login)


def tls_context(settings: MqttConfig) -> ssl.SSLContext | None:
    """It checks the broker's certificate and name, always."""
    if not settings.uses_tls:
        return None
    files = settings.ca_file
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        # As before Python 3.13, which refuses a home-made authority that lists no key usage.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if settings.cert_file:
            files = " and ".join(filter(None, (settings.cert_file, settings.key_file)))
            context.load_cert_chain(settings.cert_file, settings.key_file, "")
    except OSError as error:
        cause = (
            "not PEM without a passphrase" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise ScenegazeError(f"cannot load {files} ({cause}); correct it under [mqtt]") from None
    return context


class Connection:
    """Driven by one thread, through `step`. Every failure raises ScenegazeError."""

    def __init__(
        self, settings: MqttConfig, tls: ssl.SSLContext | None, client_id: str, answer_s: float
    ) -> None:
        self._settings, self._answer_s = settings, answer_s
        self._where = "the broker at {} port {}".format(*settings.address)
        self.client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        self.client.connect_timeout = answer_s
        if settings.username:
            self.client.username_pw_set(settings.username, settings.password)
        if tls:
            self.client.tls_set_context(tls)

    def open(self) -> None:
        answers = []
        self.client.on_connect = lambda _client, _data, _flags, code, _props: answers.append(code)
        hint = "check port and tls under [mqtt]"
        try:
            self.client.connect(*self._settings.address, self._settings.keepalive_s)
        except ssl.SSLCertVerificationError as error:
            raise ScenegazeError(
                f"{self._where} is not trusted ({error.verify_message.rstrip('.')}); "
                "check ca_file and host under [mqtt], and this machine's clock"
            ) from None
        except (ssl.SSLError, ConnectionResetError):
            raise ScenegazeError(f"{self._where} did not agree on TLS; {hint}") from None
        except OSError as error:
            raise ScenegazeError(
                f"cannot reach {self._where} ({error.strerror or 'no answer'}); "
                "start it, or check host and port under [mqtt]"
            ) from None
        deadline = time.monotonic() + self._answer_s
        while not answers and time.monotonic() < deadline and self._exchange(0.5, []):
            pass
        if self._settings.uses_tls:
            hint += ", and whether it asks for a cert_file"
        require(answers, f"{self._where} did not answer in MQTT; {hint}")
        require(
            not answers[0].is_failure,
            f"{self._where} refused the login ({answers[0]}); "
            "check username and password under [mqtt]",
        )

    def step(self, timeout_s: float, wake: socket.socket) -> None:
        """Sends and receives what it can, after waiting for the broker or for `wake`."""
        lost = f"lost {self._where}; if this keeps happening, check that no two cameras share an id"
        require(self._exchange(timeout_s, [wake]), lost)

    def close(self) -> None:
        """Unless the client has disconnected first, the broker publishes its will."""
        if link := self.client.socket():
            link.close()

    def _exchange(self, timeout_s: float, others: list[socket.socket]) -> bool:
        client, link = self.client, self.client.socket()
        if not isinstance(link, socket.socket):
            return False
        if not (isinstance(link, ssl.SSLSocket) and link.pending()):
            select.select([link, *others], [link] if client.want_write() else [], [], timeout_s)
        steps: tuple[Callable[[], int], ...] = client.loop_read, client.loop_write, client.loop_misc
        try:
            return not any(step() for step in steps)
        except OSError:
            return False
