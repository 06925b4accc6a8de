"""Secrets known by their shape and place, in reads and in rows, and what must stay beside them."""

import re

import pytest

from mailward.view.masking import find_possible_secrets, find_secrets, mask

TOKEN = "Zk3qT8vWm2LpR7xYc4NbH6sJd9GfA1eU"
TRACKED = f"https://click.mail.example/ls/click?upn=u001.{TOKEN}"
# The secret is between braces. A tab ends the subject.
SECRETS = [
    "Anmeldung bei Dachwerk\tGuten Tag,\n\nhier ist Ihr Anmeldecode. Tippen Sie ihn im Browser ein."
    "\n\n{KWTZ-RBNP}\n\nIhr Dachwerk-Team",
    "New address\tTo complete the change of your address, enter the following code in the desktop"
    " app: {731942}\n\nNot you? Then do nothing.",
    "Password reset\tUse the confirmation code below to set a new password. Not you? Then do"
    " nothing.\n\n{oktrmeya}\n\nDachwerk",
    "Sawubona\tSicela ufake lokhu ekhasini olivulile manje.\n\n{KWTZ-RBNP}\n\nSiyabonga",
    "Sawubona\tSicela ufake lokhu ekhasini olivulile manje.\n\n{482913}\n\nSiyabonga",
    "Kirjautuminen\tKirjautumiskoodisi on alla.\n\n{HOLMAB}\n\nKiitos",
    "Ваш код\tВведите этот код на сайте: {XQZTRW}\n\nСпасибо",
    "Sign in\tCopy this login code:\n\n{gravel onion mural tidy}\n\nAcme",
    "Sign in\tPaste this passphrase to log in.\n\n{Sulk-Harbor-Lemon}\n\nAcme",
    "Reset\tEnter this token to reset your password:\n\n{3f2b8c1e-77aa-4d0e-9b1c-5e6f7a8b9c0d}",
    "Backup codes\tKeep these codes for signing in.\n\n- {a1b2c-3d4e5}\n- {abcde-fghjk}\n\nAcme",
    "Sign in\tYour sign-in code is {oktameya}. It expires soon.",
    "Inloggen\tGebruik {482913} om in te loggen.",
    "Welcome\tYour new password is {gravel-onion-mural}",
    "Welcome\tUse the temporary password {Xk29!fjq} to sign in.",
    "Welcome\tYour password is below:\n\n{hT7$kq2P}\n\nAcme",
    "Welcome\tUser name: sam\nPassword: {sunshine}\n\nChange it soon.",
    "Welcome\tYour temporary password is {x9#Lm!2q&}. Change it soon.",
    "Willkommen\tIhr vorläufiges Passwort lautet: {Tr0ub4dor}",
    "Welcome\tWe made you a password. Change it at your first visit.\n\n{p@ss-W0rd!}\n\nAcme",
    "Welcome\t| Login | sam |\n| Password | {hT7$kq2P} |",
    "ようこそ\t仮パスワード：{aB3dE9xQ}",
    f"Access\tHere you are: {{sk_test_{TOKEN}}} Have fun.",
    f"Access\tYour API key for the staging site: {{{TOKEN * 3}}}",
    f"Join us\tAna invited you.\n\n[Accept invitation]({{{TRACKED}}})",
    f"Hello\tOpen {{https://app.example/invite/{TOKEN}}} when you can.",
    f"Einladung zu Dachwerk\tAna wartet.\n\n[Los]({{{TRACKED}}})",
    f"Potvrďte svou e-mailovou adresu\tPokračujte na {{https://app.example/a/{TOKEN}/}}",
    f"Your way in\t[Log in]({{{TRACKED}}}) now. This link expires soon.",
    f"Wagwoordherstel\tGaan asseblief na die volgende bladsy:\n\n{{https://a.example/u/{TOKEN}}}",
    "Pasahitza\tJoan helbidera:\n{https://a.example/a/cbee80e208c30362197218874463a966}",
    f"Pedido de nova palavra-passe\tSiga a ligação:\n{{https://a.example/a/{TOKEN}}}",
    "Sawubona\tUmuntu othile ku-192.0.2.7 ucele lokhu. Sicela uvule lesi sixhumanisi ngaphambi"
    f" kuka-10:30.\n\n{{https://a.example/a/{TOKEN}}}",
    "Sawubona\tUmuntu othile ucele lokhu ekhasini lethu namuhla.\nIgama: Sam\n"
    "Iphasiwedi yesikhashana:\n{n3x5hxwlwx}\nSiyabonga",
    f"Inici de la sessió\tBenvingut!\n\n[Iniciar sessió ara]({{{TRACKED}}})",
    "Votre compte\tMot de passe temporaire :\n{kiqolgbafh}\n\nMerci",
]
HARMLESS = [
    f"Uusi kommentti\tArtikkeliisi on tullut uusi kommentti. Näet kaikki täältä:\n{TRACKED}",
    f"Disk full\tThe host 192.0.2.7 has no room left. See the graph:\n{TRACKED}",
    f"Your parcel comes today\tYour wheelbarrow comes today, 14:00 to 16:00.\n\nOut at that time?"
    f" [Log in]({TRACKED}) to pick another day.",
    f"News\tConfirm your email preferences or [subscribe](https://l.example/subscribe?token={TOKEN})",
    f"Confirmación de pedido\tGracias por su compra, vea su cuenta.\n\n[Ver]({TRACKED})",
    f"Invitation: Site walk\tMonday 10:30\n\n[Open]({TRACKED})",
    f"Notes\tPlease confirm by email.\n\nhttps://docs.google.com/document/d/{TOKEN}/edit",
    "Kiitos\tTilausnumerosi on tässä alla, säilytä se:\n\n482913",
    "Thanks\tWe have your payment of $40. Quote this when you write to us.\n\n482913",
    "Your trip\tShow this booking reference at the desk:\n\nX7K9P2",
    "Sale\tTake 20% off with this code:\n\nSPRING25\n\nSee you",
    "Sale\tUse this promo code when you log in.\n\nWELCOME\n\nSee you",
    f"Receipt\tWe have your $12.\n\n[Sign in]({TRACKED})",
    f"Your trial expires soon\tUpgrade now.\n\n[Choose a plan]({TRACKED})",
    "Help\tYour verification code is required. Your new password is not valid yet.",
    "Review\tI pushed the code.\n\nkevin\n\n--\nThe list",
    "Review\tI pushed the code.\n\nmichael",
    "Password changed\tYour password was changed on: 2026-03-02\nPassword: unchanged",
    "Help\tThe password is case-sensitive. Forgot your password? Write to help@acme.example",
    "Keys\tMy public key: 0x1234ABCD5678EF901234",
]


@pytest.mark.parametrize("marked", SECRETS, ids=lambda text: ascii(text[-40:]))
def test_a_read_masks_the_secret_and_nothing_else(marked):
    subject, body = re.sub("[{}]", "", marked).split("\t")
    expected = re.sub(r"\{.*?\}", "[masked]", marked).split("\t")[1]
    assert re.sub(r"masked \w+", "masked", mask(body, find_secrets(subject, body))) == expected


@pytest.mark.parametrize("marked", SECRETS, ids=lambda text: ascii(text[-40:]))
def test_a_row_never_shows_what_a_read_masks(marked):
    subject, body = re.sub("[{}]", "", marked).split("\t")
    snippet = " ".join(re.sub(r"\[(.*?)\]\(.*?\)|\|", r"\1", body).split())[:200]
    row = mask(snippet, find_secrets(subject, snippet) | find_possible_secrets(subject, snippet))
    assert [secret for secret in re.findall(r"\{(.*?)\}", marked) if secret in row] == []


@pytest.mark.parametrize("marked", SECRETS, ids=lambda text: ascii(text[-40:]))
def test_a_secret_is_masked_deep_in_quoted_history(marked):
    subject, body = re.sub("[{}]", "", marked).split("\t")
    reply = "A long answer. " * 200 + "".join(f"\n>>>> {line}" for line in body.split("\n"))
    shown = mask(reply, find_secrets(f"Re: {subject}", reply))
    assert [secret for secret in re.findall(r"\{(.*?)\}", marked) if secret in shown] == []


@pytest.mark.parametrize("text", HARMLESS, ids=lambda text: ascii(text[:40]))
def test_order_numbers_names_and_ordinary_links_stay(text):
    assert find_secrets(*text.split("\t")) == frozenset()


@pytest.mark.parametrize("footer", ["", "Acme Oy, Helsinki. " * 100])
def test_the_button_is_masked_between_a_menu_and_a_footer(footer):
    menu = "".join(f"[{label}]({TRACKED}{label})\n" for label in ("Acme", "Blogi", "Kauppa"))
    button = f"https://click.mail.example/c/{TOKEN}"
    body = f"{menu}Jatka alla olevasta painikkeesta tunnin kuluessa.\n[Jatka]({button})\n{footer}"
    assert button in find_secrets("Salasanan nollaus", body)


def test_a_password_is_masked_in_html_too():
    secrets = find_secrets("Your password: a<b&c#9Z")
    assert mask("<b>a&lt;b&amp;c#9Z</b>", secrets) == "<b>[masked code]</b>"
