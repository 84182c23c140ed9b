"""Passwords, keys and tokens, as opposed to talk about them. They are known by a vendor's format, or by a label."""

from collections.abc import Iterator
from functools import cache

import regex

Span = tuple[int, int]

# detect-secrets has the formats of many vendors. These are newer than its own, or need to be matched whole.
_MORE_FORMATS = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}"
    r"(?:-----(?:[^-]|-(?!----)){0,10000}-----END [A-Z ]{1,40}-----|-----[\s\w+/=]{0,10000})?",
    r"\b[sr]k[-_](?=[\w-]{0,200}?(?:\d|[A-Za-z]{20}))(?=[\w-]{0,200}?[A-Za-z\d]{10})[\w-]{12,}",
    r"\b(?:gh[pousr]|github_pat|npm|hf|gsk|mh|whsec|shpat|dop_v1)_(?=\w{0,200}?[A-Za-z\d]{16})[\w-]{20,}",
    r"\b(?:xox[abprs]|xapp|xai|pypi)-(?=[\w-]{0,200}?\d)[\w-]{16,}",
    r"\bAIza[\w-]{30,}|\bya29\.[\w-]{20,}",
    r"\beyJ[\w-]{8,4000}\.[\w-]{8,4000}\.[\w-]{8,}",
    r"hooks\.slack\.com/services/\w+/\w+/\w+",
    r"(?i:\bbearer) +\K(?=[^\s]{0,200}?\d)[\w.~+/=-]{20,}",
    r"(?i:authorization: *basic) +\K[\w+/=]{8,}",
)
_IN_A_URL = regex.compile(r"://(?P<user>[^\s/:@]{0,100}):(?P<value>[^\s/@]{3,200})@(?P<host>[\w.-]*)")

_PASSWORD = (
    r"password|passwd|pwd|passphrase|passwort|kennwort|wachtwoord|contraseña|clave|mot de passe|senha|palavra-passe"
    r"|hasło|lösenord|salasana|şifre[mn]?|parola|пароль|كلمة (?:المرور|السر)|पासवर्ड"
)
_CODE = r"pin|pin-?code|passcode|geheimzahl|пин(?:-код)?|cv[vc]|(?:security|door|alarm|access|gate|safe) code"
_KEY = r"secret|token|(?:api|access|secret|private|licen[cs]e)[ _-]?key|api-schlüssel|токен"
_WITHOUT_SPACES = r"密码|密碼|口令|パスワード|暗証番号|비밀번호"
_VERB = r"is|was|to|ist|lautet|es|est|é|è|är|on|это|هي|है"
_LABELLED = regex.compile(
    rf"""(?i)(?:(?<!\p{{L}})(?:(?P<password>{_PASSWORD})|(?P<code>{_CODE})|{_KEY})(?!\p{{L}})"""
    rf"""|(?P<password>{_WITHOUT_SPACES}))["'*`]{{0,3}}"""
    # A few words may say what it is for, as in "the password for the staging database is ...".
    rf"""(?:(?P<link> *[:=—] *| *[是为為は는은]:? *| - )|(?P<about>(?: [\p{{L}}'’-]{{1,24}}){{0,6}}?)"""
    rf"""(?P<link>: +| (?:{_VERB})(?: now| set to| jetzt)?:? +)| +|(?<![\x00-\x7f]))\*{{0,2}} ?"""
    r"""(?P<quote>["'`“„«‘「]?)(?P<value>(?(?=(?<=["'`“„«‘「]))[^\n"'`”“»’」]{1,200}|[!-~\p{Latin}]{1,200}))"""
)
# What stands in for a value, or says where to find it: variables, code, paths, versions and placeholders.
_NOT_A_VALUE = regex.compile(
    r"""(?x)https?://.*|[$<{%\[(~/@\#-].*|(?:\.\.?|[A-Z]:)[/\\].*|.*/.*\.[a-z]{2,4}|.*(?:\.\.\.|…|xxx|XXX|\*\*\*|[({\[<]|[=<>~]=).*
    |[A-Z][A-Z\d]*(?:_[A-Z\d]+)+|[A-Za-z_]+(?:[./:][A-Za-z_-]+)+|v?\d+(?:\.\d+)+|\d+(?:st|nd|rd|th|-\w+|[a-z]{1,7})
    |(?i:1password|2fa|o(?:auth|idc)[\d.]*|(?:sha|hs|rs|es|aes)-?\d+|argon2\w*|pbkdf2\w*|base64\w*|uuid\w*)
    |(?i:(?:.*[_-])?(?:your|my|example|dummy|placeholder|changeme|here|redacted)(?:[_-].*)?
    |pass(?:word)?|pwd|secret|token|string|required|optional|true|false|null|none)"""
)
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "host")


@cache
def _formats() -> regex.Pattern[str]:
    """The library is loaded at the first search, since it takes a while."""
    from detect_secrets.plugins import (
        aws,
        azure_storage_key,
        discord,
        gitlab_token,
        mailchimp,
        sendgrid,
        square_oauth,
        stripe,
        telegram_token,
    )

    detectors = (
        aws.AWSKeyDetector,
        azure_storage_key.AzureStorageKeyDetector,
        discord.DiscordBotTokenDetector,
        gitlab_token.GitLabTokenDetector,
        mailchimp.MailchimpDetector,
        sendgrid.SendGridDetector,
        square_oauth.SquareOAuthDetector,
        stripe.StripeDetector,
        telegram_token.TelegramBotTokenDetector,
    )
    known = [f"(?:{pattern.pattern})[A-Za-z0-9]*" for each in detectors for pattern in each().denylist]
    return regex.compile("|".join([*_MORE_FORMATS, *known]))


# No format is without one of these, and most texts are, which spares them the long search.
_MAY_HAVE_A_FORMAT = regex.compile(r"[\w+/=.~-]{14}|PRIVATE KEY|(?i:basic )")


def find(text: str) -> Iterator[Span]:
    if _MAY_HAVE_A_FORMAT.search(text):
        yield from (match.span() for match in _formats().finditer(text) if "xxxx" not in match[0].lower())
    for match in _IN_A_URL.finditer(text):
        is_a_default = match["value"] == match["user"] and match["host"] in _LOCAL_HOSTS
        if not is_a_default and not _NOT_A_VALUE.fullmatch(match["value"]):
            yield match.span("value")
    for match in _LABELLED.finditer(text, overlapped=True):
        value = match["value"] if match["quote"] else match["value"].rstrip(".,;)\"'`*")
        if _is_a_value(match, value):
            yield match.start("value"), match.start("value") + len(value)


def _is_a_value(match: regex.Match[str], value: str) -> bool:
    """Whether what follows a label is the secret itself."""
    if match["code"]:
        return value.isdecimal() and 3 <= len(value) <= 12 and (len(value) > 3 or bool(match["link"]))
    if len(value) < 6 or _NOT_A_VALUE.fullmatch(value):
        return False
    has_digit = any(map(str.isdigit, value))
    is_mixed = has_digit and any(map(str.isalpha, value)) and " " not in value
    if not match["password"]:
        # "Token" and "secret" have many senses, so only a value that looks random counts.
        return is_mixed and bool(match["link"]) and bool(regex.search(r"[A-Za-z\d]{10}", value))
    if is_mixed or not match["link"]:
        return is_mixed
    is_no_word = has_digit or bool(regex.search(r"[!@#$%^&*?_]|\p{Ll}\p{Lu}|(?:-\w+){3}", value))
    is_set_off = bool(match["quote"]) or "=" in match["link"]
    ends_the_sentence = regex.match(r"[.!。]?(?:\n|$)", match.string, pos=match.start("value") + len(value))
    is_lone_word = bool(ends_the_sentence) and not match["about"] and not _is_a_description(value)
    return is_no_word or (is_set_off and not match["about"]) or is_lone_word


def _is_a_description(word: str) -> bool:
    """Whether the word in "The password is ..." tells something about the password."""
    return bool(regex.fullmatch(r"(?i)\w+(?:ed|ing|en|ble|ect|ory|ive|al|ure|own|ong|ty|id)", word))
