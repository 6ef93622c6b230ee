"""A real mosquitto on loopback, and a subscriber that hears all it is sent."""

import getpass
import json
import subprocess
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from builders import free_port, listens, needs, wait_for


class Broker:
    """`port` is open to anyone. `guarded_port` has the settings that are given as `guard`."""

    def __init__(self, folder, guard=""):
        self.port, self.guarded_port, self.process = free_port(), free_port(), None
        self._ports = [self.port, self.guarded_port] if guard else [self.port]
        self._config = folder / "mosquitto.conf"
        self._config.write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\nmax_queued_messages 0\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
            + (guard and f"listener {self.guarded_port} 127.0.0.1\n{guard}\n")
        )

    def start(self):
        argv = [needs("mosquitto"), "-c", self._config]
        self.process = subprocess.Popen(argv, stderr=subprocess.DEVNULL)
        wait_for(lambda: all(map(listens, self._ports)))
        return self

    def kill(self, *_):
        if self.process:
            self.process.kill()
            self.process.wait()

    __enter__, __exit__ = start, kill

    @contextmanager
    def listener(self):
        listener = Listener(self.port)
        try:
            yield listener
        finally:
            listener.client.disconnect()

    def retained(self):
        with self.listener() as listener:
            listener.catch_up()
            return {topic: text for topic, text in dict(listener.heard).items() if text}


class Listener:
    def __init__(self, port):
        self.heard, subscribed = [], []
        self.client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        self.client.on_message = lambda _c, _d, m: self.heard.append((m.topic, m.payload.decode()))
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#")
        self.client.loop_start()
        wait_for(lambda: subscribed)

    def catch_up(self):
        marks = len(self.texts("mark"))
        self.client.publish("mark", "")
        wait_for(lambda: len(self.texts("mark")) > marks)

    def texts(self, ending):
        return [text for topic, text in self.heard if topic.endswith(ending)]

    def records(self, kind):
        return [json.loads(text) for text in self.texts(f"/{kind}")]

    def hears(self, ending, text):
        """Waits until that is the latest message of the topic."""
        wait_for(lambda: self.texts(ending)[-1:] == [text])


def login(folder, username, password):
    """A guard that asks for this login."""
    argv = [needs("mosquitto_passwd"), "-b", "-c", folder / "passwords", username, password]
    subprocess.run(argv, check=True, capture_output=True)
    return f"password_file {folder / 'passwords'}"


def certificate(folder, name, address="127.0.0.1"):
    """A self-signed certificate, which is thus its own authority, and its key."""
    paths = folder / f"{name}.crt", folder / f"{name}.key"
    flags = (
        f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN={name} "
        f"-addext subjectAltName=IP:{address}"
    )
    argv = [needs("openssl"), *flags.split(), "-out", paths[0], "-keyout", paths[1]]
    subprocess.run(argv, check=True, capture_output=True)
    return paths
