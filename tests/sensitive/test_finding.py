import pytest

from memoryhub.sensitive import Kind, kinds_in, masked

# The value is between ⟦ and ⟧. Keys are put together here, so that no scanner takes them for real ones.
SECRETS = {
    Kind.CREDENTIAL: [
        "My password is ⟦hunter2!⟧",
        "My password is ⟦swordfish⟧.",
        "DB_PASSWORD=⟦s3cretvalue⟧",
        "The password for the staging database is ⟦Tr0ub4dor&3⟧.",
        'The wifi passphrase is "⟦correct horse battery⟧".',
        "I changed my password to ⟦Blue7Sky⟧, by the way.",
        "Bank PIN is ⟦4821⟧.",
        "Mein Passwort ist ⟦Sonnenblume42⟧.",
        "Mein Passwort für das WLAN lautet ⟦Käse#brot⟧.",
        "Mi contraseña es ⟦gato_negro⟧.",
        "Mon mot de passe est ⟦Soleil2024⟧.",
        "Мой пароль — ⟦qwerty123⟧",
        "我的密码是⟦abc12345⟧。",
        "パスワードは⟦sakura2024⟧です。",
        "Uses the key ⟦" + "AKIA" + "Q" * 16 + "⟧ for S3.",
        "Token ⟦" + "ghp_" + "a1" * 18 + "⟧",
        "Key: ⟦" + "sk-ant-api03-" + "x9Y" * 10 + "⟧",
        "The bot has ⟦" + "123456789:" + "aB3" * 11 + "cd⟧.",
        "api_key = ⟦9f8e7d6c5b4a39281706⟧",
        "Connects to postgres://app:⟦swordfish⟧@db/app.",
        "⟦-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3BlbnNzaA\n-----END OPENSSH PRIVATE KEY-----⟧ is mine.",
    ],
    Kind.CARD_NUMBER: [
        "Pays with ⟦4111 1111 1111 1111⟧ 12/29.",
        "Card ⟦5555-5555-5555-4444⟧.",
        "Amex ⟦3782 822463 10005⟧",
        "卡号是⟦４１１１１１１１１１１１１１１１⟧。",
        "Karte: ⟦4111\u00a01111\u00a01111\u00a01111⟧",
    ],
    Kind.NATIONAL_ID: [
        "Mine is ⟦536-90-4399⟧.",
        "My social security number is ⟦078-05-1120⟧.",
        "SSN ⟦123456789⟧",
        "National Insurance number: ⟦QQ 12 34 56 C⟧.",
        "Passport no. ⟦X1234567⟧ expires soon.",
        "Mi DNI es ⟦54362315K⟧.",
        "Meine Steuer-ID ist ⟦36 574 261 809⟧.",
        "身份证号⟦360426199101010071⟧",
    ],
}
HARMLESS = [
    "We pin numpy==1.26.4",
    "Pin Django to 5.2 until March.",
    "The staging database password rotates every 30 days.",
    "The password is stored in 1Password.",
    "The password is required.",
    "The password manager is Bitwarden.",
    "The token limit is 200000.",
    "Set API_KEY=your-key-here, or password: $DB_PASSWORD.",
    "The API key is in `OPENAI_API_KEY`.",
    "Connect to postgres://user:password@localhost/app.",
    "Uses sk-learn for models.",
    "Deployed commit 3eb6f2c9d1a04b7c8e5f6a7b8c9d0e1f2a3b4c5d.",
    "Order 4111 1111 1111 1112 has shipped.",
    "The run 550e8400-e29b-41d4-a716-446655440000 began at 1736424000000.",
    "Her passport expires on 2031-04-12.",
    "Call 415-555-0132, or write to ann@example.com.",
]


@pytest.mark.parametrize(("kind", "marked"), [(kind, text) for kind in SECRETS for text in SECRETS[kind]])
def test_a_secret_is_found_and_only_its_value_is_masked(kind, marked):
    before, value, after = marked.replace("⟧", "⟦").split("⟦")
    assert kinds_in(before + value + after) == [kind]
    assert masked(before + value + after) == f"{before}[masked {kind.label}]{after}"
    assert kinds_in(masked(before + value + after)) == []


@pytest.mark.parametrize("text", HARMLESS)
def test_talk_about_secrets_and_other_numbers_pass(text):
    assert (kinds_in(text), masked(text)) == ([], text)


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("Rent goes to DE89 3704 0044 0532 0130 00.", [Kind.IBAN]),
        ("Rent goes to DE88 3704 0044 0532 0130 00.", []),
        ("Call +351 912 345 678, or write to ann@example.com.", [Kind.EMAIL, Kind.PHONE]),
        ("Uses react@18.2.0 since 2024-03-01.", []),
    ],
)
def test_the_kinds_that_only_rules_ask_for(text, kinds):
    assert kinds_in(text, [Kind.IBAN, Kind.EMAIL, Kind.PHONE]) == kinds
