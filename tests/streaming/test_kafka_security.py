import logging
import os
import pickle
import socket
import threading
import time
import traceback
from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from pydantic import ValidationError

from deadpan.delivery.handoff.outlets import TopicOutlet
from deadpan.errors import StreamError
from deadpan.streaming.hosts import free_port
from deadpan.streaming.kafka import client, oauth
from deadpan.streaming.kafka.client import connect, describe_topic, ensure_topic, open_producer
from deadpan.streaming.kafka.credentials import KafkaAccessError
from deadpan.streaming.kafka.diagnosis import diagnose
from deadpan.streaming.kafka.settings import Brokers, Security
from tests.streaming.secured_kafka import (
    FAR,
    PASSWORD,
    secured_broker,
    set_password,
    token,
    token_endpoint,
)
from tests.support import deadpan, wait_for

TRUST = {"ca_file": "ca.pem"}
CERTIFIED = {"cert_file": "client.pem", "key_file": "client.key", "key_password": PASSWORD}
ADA = {"username": "ada", "password": PASSWORD}
WRONG = {"username": "ada", "password": "s3cret but wrong"}


@pytest.fixture(scope="module")
def secured(kafka_jars, tmp_path_factory):
    with secured_broker(tmp_path_factory.mktemp("secured")) as broker:
        (broker.folder / "password").write_text(f"{PASSWORD}\n")
        (broker.folder / "token").write_text(f"{token()}\n")
        (broker.folder / "expired").write_text(token(-3600))
        yield broker


@pytest.fixture
def at(secured, monkeypatch):
    """`Brokers` for a listener's name, as a replica gets them: pickled."""
    monkeypatch.chdir(secured.folder)
    return lambda listener, **given: pickle.loads(
        pickle.dumps(brokers_at(getattr(secured, listener), **given))
    )


@pytest.fixture
def endpoint():
    with token_endpoint() as server:
        server.settings = {"sasl": "OAUTHBEARER", "token_url": server.url, "client_id": "ada"}
        yield server


def brokers_at(address, **given):
    return Brokers(address, Security(**{f"kafka_{k}": v for k, v in given.items()}))


def read_one(brokers, topic):
    with closing(connect(KafkaConsumer, brokers, auto_offset_reset="earliest")) as consumer:
        count = describe_topic(brokers, topic).partitions
        consumer.assign([TopicPartition(topic, number) for number in range(count)])
        [[record]] = wait_for(lambda: consumer.poll(200)).values()
    return record.value


def refusal(brokers, kind=KafkaAccessError):
    """The one line that the user gets."""
    with pytest.raises(StreamError) as caught:
        describe_topic(brokers, "posts")
    assert type(caught.value) is kind, caught.value
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))
    [line] = str(caught.value).splitlines()
    return line


@pytest.mark.parametrize(
    ("listener", "given"),
    [
        ("tls", TRUST),
        ("mutual", TRUST | CERTIFIED),
        ("sasl", TRUST | ADA | {"sasl": "PLAIN"}),
        ("sasl", TRUST | ADA | {"sasl": "scram-sha-256"}),
        ("sasl", TRUST | {"sasl": "SCRAM-SHA-512", "username": "ada", "password_file": "password"}),
        (
            "sasl",
            TRUST | {"sasl": "OAUTHBEARER", "token_file": "token", "oauth_extensions": ["a=1"]},
        ),
        ("scram", ADA | {"sasl": "SCRAM-SHA-512"}),
        ("clear", ADA | {"sasl": "PLAIN", "allow_cleartext": True}),
    ],
)
def test_a_message_goes_there_and_back_and_no_secret_is_logged(
    at, secured, topic, caplog, listener, given
):
    brokers = at(listener, **given)
    with caplog.at_level(logging.DEBUG):
        ensure_topic(brokers, topic, 1)
    with closing(open_producer(brokers)) as producer:
        producer.send(topic, b"hello").get(60)
    assert read_one(brokers, topic) == b"hello"
    shown = f"{caplog.text} {brokers} {brokers!r} {brokers.security!r}"
    assert "Starting KafkaAdminClient" in shown
    assert "s3cret" not in shown
    assert (secured.folder / "token").read_text().split(".")[1] not in shown


@pytest.mark.parametrize(
    ("listener", "given", "expected"),
    [
        ("tls", {}, "wants TLS"),
        ("mutual", {}, "wants TLS"),
        ("plaintext", TRUST, "does not speak TLS"),
        ("tls", {"tls": True}, "certificate that is not trusted"),
        ("mutual", TRUST, "wants a client certificate"),
        ("mutual", TRUST | {"cert_file": "stranger.pem"}, "did not accept the client certificate"),
        (
            "sasl",
            TRUST,
            "Set kafka_sasl to one of OAUTHBEARER, PLAIN, SCRAM-SHA-256, SCRAM-SHA-512",
        ),
        ("tls", TRUST | ADA | {"sasl": "PLAIN"}, "takes no SASL sign-in"),
        ("scram", ADA | {"sasl": "SCRAM-SHA-256"}, "not offer SCRAM-SHA-256, only SCRAM-SHA-512"),
    ],
)
def test_a_listener_that_wants_other_settings_says_which(
    at, monkeypatch, listener, given, expected
):
    monkeypatch.setattr(client, "_CONNECT_MS", 300)  # These never connect, however long they try.
    assert expected in refusal(at(listener, **given))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (WRONG | {"sasl": "PLAIN"}, "refused the user ada or its password"),
        (WRONG | {"sasl": "SCRAM-SHA-512"}, "refused the user ada or its password"),
        ({"sasl": "OAUTHBEARER", "token_file": "expired"}, "refused the token"),
    ],
)
def test_a_refused_sign_in_is_named(at, given, expected):
    brokers = at("sasl", **TRUST, **given)
    assert expected in refusal(brokers)
    # The path taken when the client misses the broker's answer.
    assert expected in diagnose(("127.0.0.1", int(str(brokers).split(":")[1])), brokers.security)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"ca_file": "absent.pem"}, "absent.pem in kafka_ca_file on "),
        ({"ca_file": "password"}, "holds no PEM certificate"),
        (CERTIFIED | {"key_password": None}, "needs the right kafka_key_password"),
        (CERTIFIED | {"key_file": "stranger.pem"}, "its own key"),
        ({"sasl": "PLAIN", "username": "ada", "password_file": "s3cret"}, "kafka_password_file"),
        ({"sasl": "PLAIN", "username": "ada", "password_file": "ca.pem"}, "one line"),
        ({"sasl": "OAUTHBEARER", "token_file": "absent"}, "No such file"),
        ({"sasl": "OAUTHBEARER", "token_file": "password"}, "only a token"),
    ],
)
def test_a_missing_or_wrong_file_is_named(at, given, expected):
    assert expected in refusal(at("sasl", **given))


def test_a_certificate_must_name_the_given_host_and_the_advertised_one(at, secured):
    by_name = brokers_at(secured.tls.replace("127.0.0.1", "localhost"), **TRUST)
    assert "names another host, not localhost" in refusal(by_name)
    assert "names another host, not localhost" in refusal(at("misnamed", **TRUST))


def test_a_secret_is_not_sent_in_the_clear_to_a_given_or_advertised_host(at, secured):
    far = secured.clear.replace("127.0.0.1", FAR)
    for brokers in (
        brokers_at(far, sasl="PLAIN", **ADA),
        brokers_at(far, sasl="OAUTHBEARER", token_file="token"),
        at("clear", sasl="PLAIN", **ADA),
    ):
        assert f"unencrypted to {FAR}" in refusal(brokers)


@pytest.mark.parametrize("kind", [KafkaAdminClient, KafkaConsumer, KafkaProducer])
def test_a_closed_or_silent_port_is_an_outage_and_leaves_no_thread(monkeypatch, kind):
    monkeypatch.setattr(client, "_CONNECT_MS", 300)
    monkeypatch.setattr("deadpan.streaming.kafka.diagnosis._SECONDS", 0.1)
    before = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (free_port(), silent.getsockname()[1]):
            with pytest.raises(StreamError, match="No Kafka broker answers") as caught:
                connect(kind, brokers_at(f"127.0.0.1:{port}", tls=True))
            assert not isinstance(caught.value, KafkaAccessError)
    assert set(threading.enumerate()) <= before


def test_an_open_client_uses_a_changed_password_file(at, secured, tmp_path, topic):
    file = tmp_path / "password"
    file.write_text("first")
    set_password(secured.plaintext, "bob", "first")
    brokers = at("sasl", **TRUST, sasl="SCRAM-SHA-256", username="bob", password_file=file)
    # An admin client has only bootstrapped, so its first request signs in anew.
    with client.admin(brokers, "list topics") as opened:
        file.write_text("second")
        set_password(secured.plaintext, "bob", "second")
        ensure_topic(secured.plaintext, topic, 1)
        assert topic in opened.list_topics()


def test_a_token_file_is_read_each_time(tmp_path):
    file = tmp_path / "token"
    tokens = oauth.tokens(brokers_at("a:1", sasl="OAUTHBEARER", token_file=file).security)
    for content in ("first", "second"):
        file.write_text(content)
        assert tokens.token() == content


def test_the_clients_of_a_process_share_one_token(at, endpoint, topic):
    brokers = at("sasl", **TRUST, **endpoint.settings, client_secret=PASSWORD, scope="kafka")
    ensure_topic(brokers, topic, 1)
    assert describe_topic(brokers, topic).partitions == 1
    assert endpoint.requests == [{"grant_type": "client_credentials", "scope": "kafka"}]


def test_a_producer_outlives_its_token(at, secured, endpoint, topic):
    ensure_topic(secured.plaintext, topic, 1)
    endpoint.life = 4
    brokers = at("sasl", **TRUST, **endpoint.settings, client_secret_file="password")
    with closing(open_producer(brokers)) as producer:
        producer.send(topic, b"first").get(60)
        expired, endpoint.life = time.time() + endpoint.life, 3600
        wait_for(lambda: time.time() > expired)
        assert producer.send(topic, b"second").get(60).offset == 1
    assert len(endpoint.requests) > 1


def test_a_token_serves_until_it_expires_while_the_endpoint_is_down(endpoint, monkeypatch):
    clock = SimpleNamespace(time=lambda: 0)
    monkeypatch.setattr(oauth, "time", clock)
    tokens = oauth.tokens(brokers_at("a:1", **endpoint.settings, client_secret=PASSWORD).security)
    first, endpoint.status = tokens.token(), 503
    clock.time = lambda: 3000
    assert (tokens.token(), tokens.token(), len(endpoint.requests)) == (first, first, 2)
    clock.time = lambda: 3600
    with pytest.raises(StreamError, match="answered HTTP 503"):
        tokens.token()
    endpoint.status = 200
    assert tokens.token() != first


def test_a_token_endpoint_that_fails_is_named(at, endpoint):
    given = TRUST | endpoint.settings | {"client_secret": "s3cret but wrong"}
    assert "refused the client ada: invalid_client" in refusal(at("sasl", **given))
    given["token_url"] = f"http://127.0.0.1:{free_port()}/token"
    assert "cannot be reached" in refusal(at("sasl", **given), StreamError)
    given["token_url"] = endpoint.url.replace("127.0.0.1", FAR)
    assert f"not sent unencrypted to {FAR}" in refusal(at("sasl", **given))
    assert len(endpoint.requests) == 1


def test_the_hand_off_signs_in(at, topic):
    brokers = at("mutual", **TRUST, **CERTIFIED)
    with closing(TopicOutlet(brokers, topic)) as outlet:
        outlet.send([{"key": "k", "text": "Great, another delay"}])
    assert b"another delay" in read_one(brokers, topic)


def test_publish_signs_in_with_variables_and_a_config_file(at, secured, tmp_path, topic):
    archive, config = tmp_path / "posts.jsonl", tmp_path / "config.yaml"
    archive.write_text('{"text": "Great, another delay"}\n')
    config.write_text("kafka_ca_file: ca.pem\nkafka_sasl: SCRAM-SHA-512\nkafka_username: ada\n")
    flags = ["--config", config, "--brokers", secured.sasl, "--topic", topic]
    done = deadpan(
        "publish", archive, *flags, env=os.environ | {"DEADPAN_KAFKA_PASSWORD": PASSWORD}
    )
    assert done.returncode == 0, done.stderr
    assert b"another delay" in read_one(secured.plaintext, topic)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (ADA, "goes with kafka_username"),
        ({"sasl": "PLAIN"}, "goes with kafka_username"),
        ({"sasl": "PLAIN", "username": "ada"}, "needs kafka_password or kafka_password_file"),
        (ADA | {"sasl": "PLAIN", "password_file": "f"}, "not both"),
        ({"sasl": "OAUTHBEARER"}, "goes with kafka_token_file or kafka_token_url"),
        ({"sasl": "OAUTHBEARER", "token_url": "https://127.0.0.1/t"}, "needs kafka_client_id"),
        ({"token_url": "https://ada:s3cret@127.0.0.1/t"}, "no password in it"),
        ({"key_file": "k"}, "needs kafka_cert_file"),
        ({"oauth_extensions": ["pool"]}, "NAME=VALUE"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(given, expected):
    with pytest.raises(ValidationError, match=expected) as caught:
        brokers_at("127.0.0.1:1", **given)
    assert "s3cret" not in str(caught.value)


def test_a_password_in_the_address_is_not_repeated():
    assert "HOST:PORT" in refusal(f"ada:{PASSWORD}@127.0.0.1:1", StreamError)
