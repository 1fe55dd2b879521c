"""Login methods, and TLS on both sides of the gateway."""

from dataclasses import replace

import pytest

from checks import ACCESS_DENIED, DENIED, bystander, refused, transcript
from harness.engine import self_signed
from harness.process import CommandFailed, run

METHODS = {
    "sha2 over TLS": "--default-auth=caching_sha2_password --ssl-mode=REQUIRED",
    "sha2 with RSA": "--default-auth=caching_sha2_password --ssl-mode=DISABLED "
    "--get-server-public-key",
    "native over TLS": "--default-auth=mysql_native_password --ssl-mode=REQUIRED",
    "native": "--default-auth=mysql_native_password --ssl-mode=DISABLED --get-server-public-key",
    "clear over TLS": "--default-auth=mysql_clear_password --enable-cleartext-plugin "
    "--ssl-mode=REQUIRED",
}


def whoami(endpoint, method):
    command = [*endpoint.mysql(), *METHODS[method].split(), "--skip-column-names"]
    (user,) = transcript(command, b"SELECT USER()")
    return user.partition("@")[0]


@pytest.mark.parametrize("method", METHODS)
def test_a_token_logs_in(gateway, method):
    assert whoami(gateway.login(), method) == "owner"


@pytest.mark.parametrize("method", METHODS)
def test_a_token_stored_as_a_hash_needs_a_method_that_sends_it(gateway, method):
    if method.startswith("native"):
        # Its scramble is made with SHA-1, and cannot be checked against a SHA-256 digest.
        with pytest.raises(CommandFailed, match="ERROR 1045"):
            whoami(gateway.login("hashed"), method)
    else:
        assert whoami(gateway.login("hashed"), method) == "hashed"


@pytest.mark.parametrize("method", METHODS)
def test_a_wrong_token_is_refused_by_each_method(gateway, method):
    with pytest.raises(CommandFailed, match=r"ERROR 1045 \(28000\)"):
        whoami(replace(gateway.login(), password="guess"), method)


@pytest.mark.parametrize(
    ("user", "password"),
    [("owner", "guess"), ("owner", ""), ("owner", "colleague-token"), ("nobody", "owner-token")],
)
def test_a_refused_login_disturbs_no_one_and_shows_no_token(gateway, user, password):
    with bystander(gateway), refused("denied|token", ACCESS_DENIED) as error:
        replace(gateway.login(), user=user, password=password).connect()
    for text in str(error.value), gateway.server.log.read_text():
        assert not any(secret in text for secret in ("guess", "owner-token", "colleague-token"))


def test_the_database_may_name_its_catalog(gateway):
    with replace(gateway.login(), schema="retail.annex").connect() as connection:
        assert connection.value("SELECT body FROM notice") == "annexed"


def test_an_unknown_database_fails_the_login(gateway):
    with refused("absent", 1049):
        replace(gateway.login(), schema="absent").connect()


def test_a_forbidden_table_stays_so_after_a_login_elsewhere(gateway):
    with gateway.login("outsider").connect() as outsider:
        with gateway.login().connect() as owner:
            assert owner.value("SELECT COUNT(*) FROM staff") == 3
        with refused("denied", DENIED):
            outsider.rows("SELECT COUNT(*) FROM staff")


def test_a_client_can_verify_the_configured_certificate(own_gateway, tmp_path):
    certificate, key = self_signed(tmp_path)
    gateway = own_gateway(listener={"tls": {"certificate": str(certificate), "key": str(key)}})
    verify = ["--ssl-mode=VERIFY_IDENTITY", f"--ssl-ca={certificate}", "--skip-column-names"]
    assert run([*gateway.login().mysql(), *verify], b"SELECT 'verified'") == b"verified\n"


def test_a_pool_reaches_its_engine_over_tls(engine, own_gateway):
    account = replace(engine.direct, user="encrypted")
    with refused("denied", ACCESS_DENIED):
        account.connect()
    gateway = own_gateway(account, pool={"tls": {"ca_file": str(engine.certificate)}})
    with gateway.login().connect() as connection:
        ((_, cipher),) = connection.rows("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
    assert "AES" in cipher or "CHACHA" in cipher


def test_a_pool_refuses_an_engine_whose_certificate_it_does_not_trust(own_gateway, tmp_path):
    other, _ = self_signed(tmp_path)
    gateway = own_gateway(pool={"tls": {"ca_file": str(other)}})
    with refused("certificate"), gateway.login().connect() as connection:
        connection.rows("SELECT * FROM staff")
