import re
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.mail.mime.headers import subject_of
from mailward.mail.mime.parser import parse_message
from mailward.mail.reading.render import render
from mailward.view.masking import MASK, find_secrets, mask, placeholder_in

# The secret is between braces. A tab ends the subject.
CODES = [
    "Your verification code is {482913}.",
    "G-{482913} is your Google verification code.",
    "{4821} is your Acme code",
    "Your code: {482 913}",
    "Code:{482-913}",
    "Your PIN is {0042}",
    "Your security code is {2024}",
    "Your one-time password (OTP) for the payment of Rs. 4500 is {739201}",
    "OTP-{739201} is valid for 5 minutes",
    "Enter {4821} to verify your phone",
    "Your login code\tHi Sam,\n\n**{48291}**\n\nThanks",
    "Your sign-in code\t{482913} 10 minutes left",
    "Confirm it is you\tUse the code below to sign in.\n\n# {7391}\n\nIt expires soon.",
    "Use the code below to sign in. {7391} It expires soon.",
    "Your verification code:\n\n| {4 | 8 | 2 | 9 | 1 | 3} |",
    "Here is your GitHub launch code!\n\nContinue by entering the code below:\n\n{48291375}",
    "Your Steam Guard code for this login:\n\n{F7K2Q}",
    "Your verification code is {a8f3k2}",
    "Your code is {X7K9P2}",
    "Slack confirmation code: {QXZ-PLM}",
    "Your temporary login code is {brisk-tuna-lamp-vote}",
    "Your verification code is {HOLMAB}",
    "Enter this code to confirm your order.\n{482913}",
    "Your order\t{482913} is the number to type. This verification code expires soon.",
    "Your Acme confirmation code is {h4k2m9qp}",
    "If this was you, use {583920} to confirm.",
    "Your verification code is: {583920} USD payments need it",
    "Your code for Acme is {583920}",
    "Your code is below.\n\n{583920}",
    "Verify your email\t{583920}\nEnter this number in the app.",
    "Use {482913} to finish logging in",
    "To log in, enter the following on the page you opened:\n\n{482913}",
    "Your sign-in code\n\n{A K W P Z D}",
    "Your sign-in code\n\n| {7 | K | 4 | P | 2 | D} |",
    "Your 2FA number\t{482913}",
    "Die TAN für die Überweisung über 120,00 EUR lautet {482913}.",
    "Su clave dinámica es {482913}.",
    "Ihr Bestätigungscode lautet {482913}",
    "Votre code de vérification est : {482 913}",
    "Tu código de verificación es {4821}",
    "Seu código de acesso é {482913}",
    "Il tuo codice di verifica è {482913}",
    "Je verificatiecode is {482913}",
    "Twój kod weryfikacyjny to {482913}",
    "Doğrulama kodunuz: {482913}",
    "Ваш код подтверждения: {4821}",
    "【示例】您的验证码是{482913}，5分钟内有效。",
    "認証コード：{４８２９１３}",
    "인증번호 [{482913}]를 입력하세요",
    "رمز التحقق الخاص بك هو {٤٨٢٩١٣}",
    "Go to example.com/signin and enter the code below.\n\n{482913}",
    "请访问 example.com/app输入验证码{482913}",
    "आपका सत्यापन कोड {482913} है",
    "Mã xác minh của bạn là {482913}",
]
LINKS = [
    "Go to {https://example.com/reset-password?token=abcdef}.",
    "{https://example.com/auth/magic/9f8e7d6c5b4a}",
    "Hello ({https://example.com/__/auth/action?mode=x&oobCode=Zk3-aQ&lang=en})",
    "{https://example.com/users/confirmation?confirmation_token=xYzAbC}",
    "{https://t.example.com/r?u=https%3A%2F%2Fexample.com%2Fverify%2F9f8e7d6c}",
    "[Reset your password]({https://t.example.com/c/9f8e7d6c5b4a}) [Help](https://t.example.com/c/11aa22bb)",
    "[Sign in to Acme]({https://t.example.com/c/9f8e7d6c5b4a})",
    "Click [here]({https://t.example.com/c/9f8e7d6c5b4a}) to sign in.",
    "To confirm your email address, open:\n\n{https://example.com/u/Zk3aQ9}",
    "Your magic link\tHi\n\n[Let's go]({https://example.com/l/Zk3aQ9xP})",
    "Approve this sign-in\t[Yes, it was me]({https://example.com/a/Zk3aQ9xP})",
    "To reset your password, go to {www.example.com/p/Zk3aQ9xP}.",
    "Reset your password:\n{Portal.Example365.com:8443/p/Zk3aQ9xP}",
    "重置密码请访问{example.com/reset/Zk3aQ9xP}",
    "To sign in to example.com/portal, open {https://t.example.com/c/9f8e7d6c5b4a}",
    "example.com/reset-password <{https://t.example.com/c/9f8e7d6c5b4a}>",
    "Go to example.com/go?to={https://example.com/reset/9f8e7d6c}",
    "Sign in at {app.example.com?token=Zk3aQ9xP}",
    "Passwort zurücksetzen: {https://example.com/p/Zk3aQ9xP}",
    "パスワードの再設定はこちら {https://example.com/p/Zk3aQ9xP}",
]
HARMLESS = [
    "Order 48291375 has shipped.",
    "Order number:\n582914",
    "Track it at example.com/orders/A1B2C3D4, or see example.com/login",
    "Invoice #100234, ticket 771234, ref: INV-20481",
    "Total: $1250 or 1,250.00 or 250000 EUR",
    "Due 2026-03-02 at 10:30, or 02/03/2026. © 2026 Acme",
    "Call +1 650 253 0000 or (650) 253-0000 or 020 7946 0958 or 07700 900123 or 555-0142",
    "Acme, 1600 Amphitheatre Parkway, Mountain View, CA 94043",
    "Hauptstraße 5, 10115 Berlin",
    "Zip code: 94043",
    "Code postal : 75001",
    "Use promo code SAVE20, or discount code 551234",
    "Use code SPRING25 at checkout",
    "Tracking number: 1Z999AA10123456784 and 9400 1000 0000 0000 0000 00",
    "It fails with error code 50031 and exit code 1234",
    "The code is 5000 lines long, see line 4821 in commit a1b2c3d, port 8080, SHA256",
    "Your booking code is X7K9P3",
    "HS code 851712, employee code 104482, 商品コード：482019",
    "Meeting ID: 845 1229 0017\nPasscode: 448120",
    "Meeting ID: 845 1229 0017 Passcode: 448120",
    "Read https://example.com/blog/how-to-reset-your-password and https://example.com/login",
    "See https://example.com/acme/auth/commit/9f8e7d6c5b4a3",
    "[Unsubscribe](https://example.com/unsubscribe?token=11aa22bb33)",
    "[View order](https://example.com/orders/confirmation/AB12345678)",
]


def case(marked):
    return re.sub("[{}]", "", marked).split("\t"), re.search(r"\{(.*)\}", marked)[1]


def masked(*texts):
    secrets = find_secrets(*texts)
    return "\t".join(mask(text, secrets) for text in texts)


@pytest.mark.parametrize("marked", CODES + LINKS)
def test_the_secret_is_masked_and_nothing_else(marked):
    texts, _ = case(marked)
    kind = "code" if marked in CODES else "link"
    assert masked(*texts) == re.sub(r"\{.*\}", f"{MASK} {kind}]", marked)


@pytest.mark.parametrize("text", HARMLESS)
def test_other_numbers_and_links_stay_even_beside_a_code(text):
    assert find_secrets(text) == frozenset()
    assert find_secrets("Your verification code", f"Your code is 739201.\n{text}") == {"739201"}


@pytest.mark.parametrize(
    "text",
    [
        "Your verification code is INVALID or case-sensitive, and the code is self-contained",
        "I reviewed the login code in 2024 and we have 1200 customers on OAuth2",
        "Your flight's confirmation code is X7K9P2",
        "Population:\n482913",
        "index 42fa783..b5e967c 100644",
    ],
)
def test_talk_about_codes_is_left_alone(text):
    assert find_secrets(text) == frozenset()


@given(st.sampled_from(CODES + LINKS), st.sampled_from(HARMLESS), st.sampled_from(HARMLESS))
def test_added_text_cannot_unmask(marked, above, below):
    texts, secret = case(marked)
    texts[-1] = f"{above}.\n\nHello!\n{texts[-1]}\n\nBye!\n{below}"
    assert not re.search(rf"{re.escape(secret)}(?!\d)", masked(*texts))


@pytest.mark.parametrize("scheme", ["", "https://"])
@pytest.mark.parametrize("target", ["example.com/reset/9f8e7d6c", "t.example.com/c/11aa22bb"])
def test_a_link_whose_label_is_a_secret_address_is_masked_with_it(scheme, target):
    text = f"[{scheme}example.com/reset/9f8e7d6c](http://{target})"
    assert masked(text) == f"[{MASK} link]]({MASK} link])"


@pytest.mark.parametrize(
    "text",
    [
        "Pushed ghcr.io/acme/login-service:3f9a2c1",
        "How do I reset my password?\n\n--\nAna\nexample.com/in/ana-ruiz-4b7a19203",
        "See app.logs/login-20260101.txt and next.js/login/page123abc.tsx",
        "go get example.com/acme/password-utils@v0.0.0-20240101120000-abcdef123456",
        "We use node.js/ES2022 and/or vue.js/React18 to verify your email.",
    ],
)
def test_paths_and_signatures_are_no_sign_in_links(text):
    assert masked(text) == text


def test_every_occurrence_goes_in_any_spelling_and_in_html():
    url = "https://example.com/reset?a=1&copy=2&token=Zk3aQ9xP"
    secrets = find_secrets(f"Your code is 482 913. {url}")
    html = (
        f"<a href='{escape(url)}'>{url.replace('/', '&#x2F;')}</a> Zk3aQ9xP <i title='482913'>"
        "<b>482</b>&nbsp;<b>913</b> 4\u200b82913 &#52;82913 ?q=a%20482913 but 14829130"
    )
    assert mask(html, secrets).replace(MASK, "[") == (
        "<a href='[ link]'>[ link]</a> [ code] <i title='[ code]'>"
        "<b>[ code]</b><b></b> [ code] [ code] ?q=a%20[ code] but 14829130"
    )


@pytest.mark.parametrize(
    ("ending", "rest"),
    [
        ("Your verification code is 482", "913"),
        ("Your verification code is 482 9", "13"),
        ("Your verification code is X7K", "9P2"),
        ("Open https://example.com/reset/9f8", "e7d6c5b4a"),
        ("Reset your password at https://example.com/p?t=Zk", "3aQ9xP"),
    ],
)
def test_a_secret_cut_short_by_the_snippet_is_masked(ending, rest):
    snippet = ("We are writing to you today. " * 9 + ending)[-200:]
    for secrets in (find_secrets(snippet), find_secrets(f"{snippet}{rest}\n{'Thanks. ' * 20}")):
        assert mask(snippet, secrets).endswith((f"is {MASK} code]", f" {MASK} link]"))


@given(
    st.sampled_from(["Your OTP is", "Ihr Bestätigungscode:", "验证码：", "Login codes:"]),
    st.from_regex(r"[B-DF-H]{6,8}|[J-N]{3}-[J-N]{3}|[a-z]{4}(-[a-z]{4}){3}", fullmatch=True),
)
def test_a_code_of_letters_is_masked_in_any_language(cue, letters):
    assert letters not in masked(f"{cue} {letters}")


@given(st.lists(st.text("code is:1234 \n\0\1İ[]()https:/?=.-"), max_size=3))
def test_any_text_is_accepted_and_unchanged_without_secrets(texts):
    secrets = find_secrets(*texts)
    assert all(mask(text, secrets) == text or MASK in mask(text, secrets) for text in texts)


def test_real_mail_keeps_its_numbers(shared):
    for path in (shared / "mail").glob("*.eml"):
        root = parse_message(path.read_bytes())
        secrets = find_secrets(subject_of(root.headers), render(root).full_text)
        assert not secrets, path.name


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("It is [masked code].", "[masked code]"),
        ("[Sign in]([masked link])", "[masked link]"),
        ("See [the offer](click.shop.example/…)", "click.shop.example/…"),
        ("<a href='https://shop.example/&hellip;'>", "shop.example/…"),
        ("A [masked ball] and/… so on, at https://shop.example/a…", None),
    ],
)
def test_a_placeholder_is_recognised_in_a_letter(text, found):
    assert placeholder_in(text) == found
