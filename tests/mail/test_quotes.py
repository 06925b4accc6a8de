import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.mail.mime.parser import parse_message
from mailward.mail.reading.render import render

NEW = "Friday suits me."
WROTE = "On Mon, Jan 5, 2026 at 9:30 AM Ann Lee <ann@x.test> wrote:"
OUTLOOK = (
    "From: Ann Lee <ann@x.test>\nSent: Monday, January 5, 2026 9:30 AM\nTo: Sam\nSubject: Plan"
)
OUTLOOK_HTML = OUTLOOK.replace("<", "&lt;").replace("\n", "<br>")


def read(body, subject="Re: Plan", kind="plain", more=""):
    raw = f"Subject: {subject}\n{more}Content-Type: text/{kind}; charset=utf-8\n\n{body}"
    return render(parse_message(raw.encode()))


ATTRIBUTIONS = [
    WROTE,
    "On Mon, Jan 5, 2026 at 9:30\u202fAM Ann Lee <\nann@x.test> wrote:",
    "On Mon, Jan 5, 2026 at 9:30 AM Ann Lee via Planning Group <\nplan@x.test>\nwrote:",
    "On 1/5/26 09:30, Ann Lee wrote:",
    "On Monday, January 5th, 2026 at 9:30 AM, Ann <ann@x.test> wrote:",
    "Am 05.01.26 um 09:30 schrieb Ann Lee:",
    "Ann Lee <ann@x.test> schrieb am Mo., 5. Jan. 2026, 09:30:",
    "Le lun. 5 janv. 2026 à 09:30, Ann Lee <ann@x.test> a\nécrit :",
    "El lun, 5 ene 2026 a las 9:30, Ann Lee (<ann@x.test>) escribió:",
    "Em seg., 5 de jan. de 2026 às 09:30, Ann <ann@x.test> escreveu:",
    "Il giorno lun 5 gen 2026 alle ore 09:30 Ann <ann@x.test> ha scritto:",
    "Op ma 5 jan 2026 om 09:30 schreef Ann <ann@x.test>:",
    "Den mån 5 jan. 2026 kl 09:30 skrev Ann <ann@x.test>:",
    "pon., 5 sty 2026 o 09:30 Ann <ann@x.test> napisał(a):",
    "пн, 5 янв. 2026 г. в 09:30, Ann <ann@x.test>:",
    "2026-01-05 9:30 GMT+01:00 Ann <ann@x.test>:",
    "2026年1月5日(月) 9:30 Ann <ann@x.test>:",
    "Ann <ann@x.test> 于2026年1月5日周一 09:30写道：",
    "2026년 1월 5일 (월) 오전 9:30, Ann <ann@x.test>님이 작성:",
    "Ann Lee <ann@x.test> writes:",
    "Quoting Ann Lee <ann@x.test>:",
    "Ann Lee wrote:",
    "------- Original Message -------\n" + WROTE,
    "-----Original Message-----",
    "",
]


@pytest.mark.parametrize("attribution", ATTRIBUTIONS)
def test_a_quote_below_the_answer_is_cut_with_its_attribution(attribution):
    rendered = read(f"{NEW}\n\n{attribution}\n\n> Old words\n>\n>> Older words\n")
    assert rendered.text == NEW
    assert "Older words" in rendered.full_text


@pytest.mark.parametrize(
    "heading",
    [
        OUTLOOK,
        "_" * 32 + "\n" + OUTLOOK,
        "-----Original Message-----\n" + OUTLOOK,
        "-------- Original message --------\nFrom: Ann\nDate: 1/5/26 9:30 AM",
        "De : Ann <ann@x.test>\nEnvoyé : lundi 5 janvier 2026\nÀ : Sam\nObjet : Plan",
        "Van: Ann\nVerzonden: maandag\nAan: Sam;\n Bo\nOnderwerp: Plan",
        "发件人: Ann\n发送时间: 2026年1月5日\n收件人: Sam\n主题: Plan",
        "差出人: Ann\n送信日時: 2026年1月5日\n宛先: Sam\n件名: Plan",
        "------------------ Original ------------------\n" + OUTLOOK,
        "-------- Origineel bericht --------\nOnderwerp: Plan\nDatum: 5-1-26\nVan: Ann",
        "Op 5 jan. 2026 om 09:30 heeft Ann het volgende geschreven:",
        "On 1/5/26, 9:30 AM, Ann Lee wrote:",
        "---- On Mon, 05 Jan 2026 09:30:00 +0100 Ann <ann@x.test> wrote ---",
        "##- Please type your reply above this line -##",
    ],
)
def test_history_without_quote_marks_is_cut_at_its_heading(heading):
    assert read(f"{NEW}\n\n{heading}\n\nOld words").text == NEW


ANN = '&lt;<a href="mailto:ann@x.test">ann@x.test</a>&gt;'
HTML_REPLIES = {
    "Gmail": f'<div class="gmail_quote"><div class="gmail_attr">On Mon, Jan 5, 2026 at 9:30 AM Ann'
    f' {ANN} wrote:<br></div><blockquote class="gmail_quote">Old</blockquote></div>',
    "Apple Mail": f'<div><br><blockquote type="cite"><div>On 5 Jan 2026, at 09:30, Ann {ANN} wrote:'
    "</div><br><div>Old</div></blockquote></div>",
    "iPhone": f'<div><br><blockquote type="cite">On Jan 5, 2026, at 9:30 AM, Ann {ANN} wrote:<br>'
    '<br></blockquote></div><blockquote type="cite"><div>\ufeffOld</div></blockquote>',
    "Thunderbird": '<div class="moz-cite-prefix">On 1/5/26 09:30, Ann wrote:<br></div>'
    '<blockquote type="cite"><pre>Old\nlines</pre></blockquote>',
    "Yahoo": f'<div class="yahoo_quoted"><div>On Monday, January 5, 2026 at 09:30:00 AM GMT, Ann'
    f" {ANN} wrote:</div><div><br></div><div><br></div><div>Old</div></div>",
    "Proton": f'<div class="protonmail_quote">On Monday, January 5th, 2026 at 9:30 AM, Ann {ANN}'
    ' wrote:<br><blockquote class="protonmail_quote">Old</blockquote><br></div>',
    "Outlook web": f'<hr><div id="divRplyFwdMsg">{OUTLOOK_HTML}<div>&nbsp;</div></div>Old',
    "Outlook": f"<div><p class=MsoNormal>{OUTLOOK_HTML}<o:p></o:p></p></div><p>Old</p>",
}


@pytest.mark.parametrize("client", HTML_REPLIES)
def test_each_mail_programs_html_quote_is_cut(client):
    rendered = read(f"<div>{NEW}</div><br>{HTML_REPLIES[client]}", kind="html")
    assert rendered.text == NEW
    assert "Old" in rendered.full_text


@pytest.mark.parametrize("footer", ["--\nSam Rivers", "Sent from my phone", "Regards,\nSam"])
def test_a_signature_below_the_quote_stays(footer):
    assert read(f"{NEW}\n\n{WROTE}\n> Old\n\n{footer}").text == f"{NEW}\n\n{footer}"


def test_an_inline_reply_loses_only_the_quote_after_its_last_answer():
    answered = f"{WROTE}\n> When?\n\nFriday.\n\n> Where?\n\nHere."
    assert read(f"{answered}\n\n> Thanks\n> Ann").text == answered
    assert read(f"{answered}\n\n> Thanks\n\n-- \nSam").text == f"{answered}\n\n--\nSam"


def test_a_forward_inside_quoted_history_is_history():
    assert read(f"{NEW}\n\n{WROTE}\n> Begin forwarded message:\n> Old", "Re: Fwd: a").text == NEW


@pytest.mark.parametrize(
    ("subject", "body"),
    [
        ("Re: Plan", f"{WROTE}\n> When?\n\nFriday."),
        ("Re: Plan", f"Hi Ann,\n\n{WROTE}\n> When?\n\nFriday."),
        ("Re: Plan", f"{WROTE}\n> Nothing but the quote"),
        ("Re: Plan", f"My answers are below in red.\n\n{OUTLOOK}\n\nWhen? Friday."),
        ("Re: Plan", f"See inline.\n\n{WROTE}\n> When? Friday."),
        ("Re: Plan", "The contract says:\n\n> Payment is due in 30 days."),
        ("Re: Plan", "This is what the lawyer wrote:\n\n> Do not sign."),
        ("Re: Plan", "On 5 January 2026 the lawyer wrote:\n\nDo not sign."),
        ("Re: Plan", "The log says\n\n> disk full"),
        ("Re: Plan", "Just run\n\n> make\n\nBest,\nSam"),
        ("Re: Plan", f"Hi Ann,\n\n{OUTLOOK}\n\nWhen? Friday."),
        ("Re: Plan", f"Updates inline.\n\n{OUTLOOK}\n\nWhen? Friday."),
        ("Re: Plan", f"Below are my answers.\n\n{OUTLOOK}\n\nWhen? Friday."),
        ("Re: Plan", f"My feedback is highlighted.\n\n{OUTLOOK}\n\nWhen? Friday."),
        ("Re: Plan", f"Thanks.\n\n{WROTE}\n    > When?\n    Friday."),
        ("Re: Prices", f"Here is what Ann told me.\n\n{OUTLOOK}\n\nText"),
        ("Re: Prices", f"From Ann:\n\n-----Original Message-----\n{OUTLOOK}\n\nText"),
        ("Re: Plan", "Try\n\n>>> import this"),
        ("Re: Plan", "Your train\n\nFrom: Paris\nTo: Lyon\nDate: 5 January 2026\n\nSeat 4"),
        ("Re: Plan", "Hello\n>From here it is a mile."),
        ("Re: Plan", f"FYI\n\n---------- Forwarded message ---------\n{OUTLOOK}\n\n{WROTE}\n> a"),
        ("Re: Plan", "FYI\n\n> Anfang der weitergeleiteten Nachricht:\n>\n> Von: Ann\n> Text"),
        ("Re: Plan", f"FYI\n\nBegin forwarded message:\n\n> {WROTE}\n> Text"),
        ("FW: Plan", f"FYI\n\n{OUTLOOK}\n\nText\n\n{OUTLOOK}\n\nEarlier text"),
        ("[EXT] WG: Re: Plan", f"FYI\n\n-----Original Message-----\n{OUTLOOK}\n\nText"),
        ("Fwd: Plan", f"FYI\n\n{WROTE}\n> Text"),
        ("Please look at this", f"FYI\n\n{OUTLOOK}\n\nText"),
        ("Please look at this", f"FYI\n\n-----Original Message-----\n{OUTLOOK}\n\nText"),
        ("FYI: Plan", f"Have a look\n\n{OUTLOOK}\n\nText"),
    ],
)
def test_answers_citations_and_forwards_are_never_cut(subject, body):
    assert read(body, subject, more="In-Reply-To: <a@x.test>\n").text == body


@pytest.mark.parametrize(
    ("subject", "own"), [("Re: New name", NEW), ("RE: [EXT] Re: FW: plan [#12]", "FYI, it is done")]
)
def test_history_is_not_taken_for_a_pasted_message(subject, own):
    assert read(f"{own}\n\n{OUTLOOK}\n\nOld words", subject).text == own


def test_a_line_of_the_writers_own_is_not_taken_for_part_of_the_attribution():
    own = "On 9 January 2026 I am free"
    assert read(f"Hello\n{own}\nAnn Lee <ann@x.test> wrote:\n> Old").text == f"Hello\n{own}"


def test_a_long_thread_gives_each_message_once():
    body = "Message 0"
    for number in range(1, 30):
        body = f"Message {number}\n\n{WROTE}\n" + "\n".join(f"> {x}" for x in body.split("\n"))
        assert read(body).text == f"Message {number}"


LINES = [*ATTRIBUTIONS, *OUTLOOK.split("\n"), "> a", ">", ">> b", "--", "___", "word", "x" * 500]


@given(st.lists(st.sampled_from(LINES), max_size=25))
def test_cutting_keeps_the_first_words_and_an_answer_below_a_quote(lines):
    rendered = read("\n".join([NEW, "", *lines]))
    assert rendered.text.startswith(NEW)
    assert set(rendered.text.split("\n")) <= {"", *rendered.full_text.split("\n")}
    quoted = "\n".join(f"> {line}" for line in "\n".join(lines).split("\n"))
    assert read(f"Hi\n\n{WROTE}\n{quoted}\n\n{NEW}").text.endswith(NEW)


OLD = "The tiles arrive on Friday morning, so please keep the yard clear of all the"


@pytest.mark.parametrize(
    "history",
    [
        "Sam Roe <sam@x.test> schrieb am Mo., 14. Dez. 2026\num 12:52 Uhr:\n\n> Old",
        "Sam Roe, Planning Group at Dachwerk <sam@x.test>\nschrieb am 14.12.2026 um 12:52:\n> a",
        "Le 14 déc. 2026 à 12:52, Sam Roe\n<sam@x.test> a écrit :\n\n> Old",
        "Sam Roe <sam@x.test> schrieb am Mo., 14. Dez.\n2026 um 12:52 Uhr:\n\n> Old",
        "понедельник, 14 декабря 2026 г. пользователь Sam\nнаписал:\n\n> Old",
        ">>> Sam Roe <sam@x.test> 12/14/2026 12:52 PM >>>\nOld",
        "From: sam@x.test\nSent: Monday 14 December 2026\n\nOld",
        f"{WROTE}\n> Old (http://x.test/a\nb=1)\n> words",
        "2026/12/14 Sam Roe <sam@x.test>\n\n> Old",
        "On Monday, December 14, 2026, Sam Roe wrote:\n\nOld",
        f"{WROTE}\n| Old\n|\n| words",
        f"{WROTE}\n\n    Old\n    words",
        f"{WROTE}\n    > Old\n    > words",
        f"{WROTE}\nAnn> Old\nAnn> words",
        f"{WROTE}\n> {OLD}\nvans\n> {OLD}\nbins.\n",
    ],
)
def test_wrapped_indented_and_rewrapped_history_is_cut(history):
    assert read(f"{NEW}\n\n{history}").text == NEW


@pytest.mark.parametrize(
    "own",
    [
        "We meet on 5 January 2026 in the yard behind the office",
        "The plan is at <https://x.test/plan>, or ask Bo <bo@x.test>",
    ],
)
@pytest.mark.parametrize("attribution", [WROTE, "Ann Lee <ann@x.test> wrote:", "Ann Lee wrote:"])
def test_a_long_line_right_above_the_attribution_stays(own, attribution):
    assert read(f"Hi\n\n{own}\n{attribution}\n> Old").text == f"Hi\n\n{own}"


def test_words_that_share_a_line_with_the_attribution_stay():
    assert read(f"Hi\n{NEW} {WROTE}\n> Old").text == f"Hi\n{NEW} {WROTE}"


def test_a_quote_mark_in_a_signature_does_not_save_the_history():
    signature = "--\nAna Berg\nSite manager\n > I answer mail on weekdays\nonly."
    assert read(f"{NEW}\n\n{WROTE}\n> Old\n\n{signature}").text == f"{NEW}\n\n{signature}"


@pytest.mark.parametrize(
    "body",
    [
        f"Sam,\n\n{WROTE}\n| The tiles arrive on Friday.\n\nFriday is no good. Monday?\n\nAna",
        f"Thanks.\n\n{WROTE}\n    When do\n    they come?\n\nOn Friday.",
        f"Thanks.\n\n{WROTE}\n> {OLD}\nFriday is no good for the yard, it is shut.",
        f"The bounce has these lines:\n\n{OUTLOOK}\n\nCan you see why?",
        f"Odd.\n\nReturn-Path: <a@x.test>\n{OUTLOOK}\n\nCan you see why?",
        "Minutes\n\nOn 5 January 2026 at 10:30 the lawyer said:\n\nDo not sign.",
        "Figures\n\n| a | b |\n| 1 | 2 |",
    ],
)
def test_new_text_below_other_quoting_or_pasted_headers_stays(body):
    assert read(body).text == body
