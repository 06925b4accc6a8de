"""The lines with which mail programs introduce quoted and forwarded text, in many languages."""

import re

REPLY_PREFIX = re.compile(
    r"(?:re|aw|antw|sv|odp|res|r|rif|ynt|vá|atb|ats|απ|σχετ|отв|ответ|ha|на|відп|השב|رد|回复|回覆"
    r"|答复|返信|회신|답장)\s?(?:\[\d+\]|\(\d+\))?\s?[:：]\s*",
    re.IGNORECASE,
)
FORWARD_PREFIX = re.compile(
    r"(?:fwd?|wg|tr|rv|enc|i|vs|vb|vl|fs|pd|doorst|ilt|İlt|továbbítás|πρθ|пересл|הועבר|转发|轉寄"
    r"|轉發|転送|전달)\s?(?:\[\d+\])?\s?[:：]|\[fwd?:|.*\(fwd\)$",
    re.IGNORECASE,
)
SUBJECT_TAGS = re.compile(r"(?:\[(?!fwd?:)[^\[\]]{1,40}\]\s*|ext(?:ernal)?\s?:\s*)*", re.IGNORECASE)

FORWARD_MARKER = re.compile(
    r"""[-_=*\s]*+(?:
        (?:begin\ |start\ of\ )?forwarded\ (?:message|by\ .*)(?:\ from\ .*)?
      | (?:anfang\ der\ )?weitergeleiteten?\ (?:nachricht|e-mail)
      | (?:début\ du\ )?message\ (?:transféré|réexpédié)
      | (?:inicio\ del\ )?mensaje\ reenviado | (?:inizio\ )?messaggio\ inoltrato
      | (?:início\ da\ )?mensagem\ (?:re)?encaminhada | (?:begin\ )?doorgestuurd\ bericht
      | vidarebefordrat\ (?:meddelande|mejl|brev) | (?:start\ på\ )?videresendt\ (?:besked|mel\w+)
      | (?:edelleenlähetetty|välitetty)\ viesti.{0,20} | wiadomość\ przekazana.{0,10}
      | początek\ przekazywanej\ wiadomości | přeposlaná\ zpráva | začátek\ přeposílané\ zprávy
      | (?:начало\ )?пере(?:сылаем|сланн|адресованн|направленн)\w+\ сообщени[ея]
      | [iİ]letilen\ (?:ileti|mesaj) | továbbított\ (?:üzenet|levél).{0,10}
      | 転送(?:された)?メッセージ | 转发的?(?:邮件|消息)
      | 下面是被转发的邮件 | 轉寄的?郵件 | 전달된\ 메시지
    )[-_=*\s:：]*""",
    re.VERBOSE | re.IGNORECASE,
)
ORIGINAL_MARKER = re.compile(
    r"""[-‐_=*]{2,}+\s*+(?:
        original(?:[-\ ]?(?:message|e-?mail|nachricht|meddelande))? | repl(?:y|ied)\ message
      | origineel\ bericht
      | ursprüngliche\ (?:nachricht|mitteilung) | (?:message|e-?mail)\ (?:d['’]origine|original)
      | mensaje\ original | mensagem\ original | messaggio\ originale | oorspronkelijk\ bericht
      | ursprungligt\ meddelande | oprindelig\ (?:meddelelse|besked) | opprinnelig\ melding
      | alkuperäinen\ viesti | (?:oryginalna\ wiadomość|wiadomość\ oryginalna)
      | původní\ (?:zpráva|e-mail) | eredeti\ üzenet | исходное\ сообщение | orijinal\ mesaj
      | 原始邮件 | 邮件原件 | 原始郵件 | 回复的原邮件 | 元のメッセージ | 원본\ (?:메시지|메일)
    )\s*[-‐_=*]{2,}
    | >>>\ .{1,200}\ \d\d?:\d\d.{0,10}\ >>>  # GroupWise""",
    re.VERBOSE | re.IGNORECASE,
)
REPLY_ABOVE_MARKER = re.compile(
    r"\W++(?:please )?(?:type your |write your )?(?:reply|write|respond) above this line.{0,40}",
    re.IGNORECASE,
)

_FIELD_NAMES = {
    "from": "from|von|de|da|van|från|fra|od|lähettäjä|feladó|kimden|de la|от|от кого|від|από|מאת|من"
    "|expéditeur|发件人|寄件者|寄件人|差出人|送信者|보낸 ?사람|từ|dari",
    "date": "sent|date|gesendet|datum|envoyé|enviado(?: el)?|enviadas?(?: em)?|fecha|data|inviato"
    "|verzonden|skickat|sendt|dato|wysłano|odesláno|lähetetty|elküldve|gönderildi|tarih|trimis"
    "|отправлено|дата|надіслано|στάλθηκε|נשלח|تم الإرسال|发送时间|发送日期|时间|日期"
    "|寄件日期|送信日時"
    "|日付|보낸 ?날짜|날짜|đã gửi|dikirim",
    "to": "to|cc|bcc|reply-to|an|à|a|para|aan|till|til|do|dw|komu|kopie|kopia|vastaanottaja|címzett"
    "|destinataire|répondre à|antwort an|risposta|responder a"
    "|kime|către|кому|копия|προς|אל|إلى|收件人|收件者|抄送|宛先|받는 ?사람|참조|đến|kepada",
    "subject": "subject|betreff|objet|asunto|assunto|oggetto|onderwerp|ämne|emne|temat|předmět|aihe"
    "|tárgy|konu|subiect|тема|θέμα|נושא|الموضوع|主题|主旨|件名|제목|chủ đề|subjek",
}
HEADER_FIELD = re.compile(
    r"\*{0,2}(?:"
    + "|".join(f"(?P<{kind}>{names})" for kind, names in _FIELD_NAMES.items())
    + r")\*{0,2}\s?[:：]",
    re.IGNORECASE,
)

# No mail program puts these above a quote, so the writer pasted them.
RAW_FIELD = re.compile(
    r"(?:received|return-path|delivered-to|mime-version|content-type|dkim-signature|x-[\w-]+): ",
    re.IGNORECASE,
)
RETURNED_HEADING = "--- Returned message ---"
ENCLOSED_HEADING = "--- Enclosed message ---"

WROTE = re.compile(
    r"\b(?:wrote|writes|said|says|schrieb|a écrit|a dit|escribió|escreveu|ha scritto|schreef|skrev"
    r"|kirjoitti|pisze|napisał|napsal|napísal|írta|a scris|yazdı|написа|напіса|пишет|пише|έγραψε"
    r"|כתב|كتب|đã viết|geschreven|menulis|va escriure|quoting|zitat von|kirjutas|rašė|rakstīja"
    r"|napisa[ol]|skrifaði|ha escrit|idatzi|نوشت|لکھا|लिखा)"
    r"|写道|寫道|書きました|のメール|작성|เขียนว่า",
    re.IGNORECASE,
)
ATTRIBUTION_START = re.compile(
    r"(?:-+ ?)?(?:On|At|Am|Le|El|Il|Op|Em|Den|Dne|Dňa|Dnia|W dniu|På|Vào|Pada|În|Στις|בתאריך|في"
    r"|No dia|A)\s"
    r"|[在于]|\d|\w{2,12}\.?,? \d"
)
# Gmail's older attribution, which has neither verb nor colon.
DATED_NAME = re.compile(r"20\d\d[/-]\d\d?[/-]\d\d? (?:.{1,150}@.{1,150}>|\d\d?:\d\d GMT.{1,150})")
# An attribution that a mail program ran into the writer's last line.
GLUED_ATTRIBUTION = re.compile(r"\w.*?[ -](?:On|Am|Le|El|Il|Op|Em) (?:\w{2,9}\.?,? ){0,2}\d")
DATE = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)|\d[./-]\d\d?[./-]\d\d")
TIME = re.compile(r"\d[:h]\d\d")
ADDRESS = re.compile(r"\w@[\w-]")

_ANSWERS = (
    "answers?|answered|repl(?:y|ies|ied)|respon(?:ses?|ded)|comments?|notes|thoughts|feedback"
    "|updates|remarks|edits|corrections"
)
# What a writer says when the answers are typed into the quoted text itself.
ANSWERS_INSIDE = re.compile(
    rf"\b(?:{_ANSWERS}|see)\b[^.!?\n]{{0,30}}\b(?:below|marked|highlighted|prefixed"
    r"|in (?:red|blue|green|yellow|orange|purple|bold|italics?|caps|colou?r))\b"
    rf"|\bin-?line\b|\bpfb\b|\bbelow\b[^.!?\n]{{0,12}}\b(?:my|our) (?:{_ANSWERS})\b"
    r"|\A\s*+(?:hi|hey|hello|dear|hallo|bonjour|hola)\b[^.!?,\n]{0,30},\s*\Z"  # and no more
    r"|\b(?:antworten|kommentare|anmerkungen|siehe)\b[^.!?\n]{0,30}\b(?:unten|im text|in rot)"
    r"|\b(?:réponses|commentaires|voir)\b[^.!?\n]{0,30}(?:ci-dessous|dans le texte|en rouge)"
    r"|\b(?:respuestas|respostas|coment[aá]rios)\b[^.!?\n]{0,30}(?:abajo|abaixo|entre líneas|rojo)"
    r"|\brisposte\b[^.!?\n]{0,30}(?:sotto|in rosso)|\bantwoorden\b[^.!?\n]{0,30}hieronder"
    r"|\b(?:ответы|комментарии)\b[^.!?\n]{0,30}(?:ниже|по тексту)",
    re.IGNORECASE | re.MULTILINE,
)
# What a writer says above somebody else's message.
PASSING_ON = re.compile(
    r"\b(?:fyi|forward(?:ing|ed)|past(?:ing|ed)|copied|below|here(?: is|['’]s) (?:what|the|his|her)"
    r"|weitergeleitet\w*|unten|ci-dessous|transfère|abajo|reenvío|abaixo|inoltro|ниже)\b"
    r"|[:：][\s_-]*\Z",
    re.IGNORECASE,
)
FOOTER_START = re.compile(
    r"--$|[-_=*]{3,}|—$|sent (?:from|with|via) |get outlook |you received this |disclaimer"
    r"|confidential|this (?:e-?mail|message) (?:and|is|may|has been|was|contains)"
    r"|(?:(?:best|kind|warm) )?(?:regards|wishes|cheers|best|sincerely),?$",
    re.IGNORECASE,
)
RULE = re.compile(r"[-_=—]{3,}")
