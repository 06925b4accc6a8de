"""The words, in the major languages, that say what a number or a link is for. All lower case."""

import re


def _any(pattern: str) -> re.Pattern[str]:
    """Compile a pattern in which a line break separates alternatives."""
    return re.compile("|".join(line.strip() for line in pattern.strip().split("\n")))


# Everyday words of the languages whose cues are thorough. In any other language, that no cue was
# found says little, so layout and one cue anywhere in the message are enough.
EVERYDAY_WORD = _any(r"""
    \b(?:the|and|you|your|this|that|with|from|have|here|for|thanks|please|what|our|will|are|was|if)\b
    \b(?:of|it|my|about|know|see|look|these|there|new|now|just|has|been|would|could|when|out|which)\b
    \b(?:und|der|das|ist|sie|ihre?|nicht|für|wir|ich|mit|vom|von|zum|zur|auf|eine?|hier|dein\w?)\b
    \b(?:vous|votre|pour|les|avec|dans|une|merci|est|voici|des|qui|sur|het|een|voor|niet|van|naar)\b
    \b(?:para|gracias|los|las|usted|aquí|aqui|una|del|con|por|você|obrigad[oa]|não|seu|sua|uma)\b
    \b(?:che|grazie|della|questo|tuo|ecco|sono|och|att|för|ikke|har|się|jest|aby|dla|oraz|için)\b
    \b(?:для|что|это|вы|вот|как|ваш\w{0,2}|yang|untuk|của|bạn)\b
    ます|です|ください|[的您你请請]|니다|세요
""")
# Mail about access often says, in any language, from which network address it was asked for.
IP_ADDRESS = re.compile(r"(?<![\w.])(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}\d{1,3}(?!\.?\d)")

# A word for "code", whatever it is a code for.
CODE = _any(r"""
    (?:code|kod(?:[eua]|unuz|un)?|koodi\w{0,3}|kód\w{0,3}|c[oó]digo|codice|codul|passcodes?|(?<![a-z])codes)(?![a-z])
    (?<![a-z])(?:pin|otp|totp|tan|cod|mã|clave|şifre\w{0,4})(?![a-z])|(?<![a-z\d])2fa(?![a-z\d])
    one[- ]?time pass\w*|(?:verification|security|sign-?in|login|access) (?:number|token|key)
    (?:enter|type) (?:this|the following) number|(?:enter|type) the following(?=:| (?:on|in|to)\b)
    einmal(?:passwort|kennwort)|mot de passe (?:à usage )?unique|contraseña de un solo uso
    код\w{0,2}\b|одноразовый пароль|κωδικ\w*|קוד|رمز|كود|کد|कोड|ओटीपी|কোড|รหัส
    コード|(?:認証|確認|暗証)番号|ワンタイムパスワード|[验驗][证證][码碼]
    (?:校验|动态|動態|安全|确认|確認|认证|認證|登录|登入)密?[码碼]
    代[码碼]|코드|(?:인증|확인) ?번호|[验驗激]活?[证證]?[码碼]|口令
    kod(?:a|as|ą|s|o|i|in|ea|eak|om|em|en|et|unu|ingiz\w*|yňyz\w*)\b|kood\w{0,3}\b|kóð\w+|k[ôò]d\w?
    \bcod(?:i|ul|ului|igo)\b|\bc[òô]d[ei]?\b|codice|\bm?simbo\b|\bkaody|код\w{3,7}\b
    کوڈ|كود|குறியீ|కోడ్|ಕೋಡ್|കോഡ്|કોડ|ਕੋਡ|කේත|კოდ|կոդ|ծածկագ|ኮድ|ကုဒ်|កូដ|ລະຫັດ
""")

# Part of, or right beside, a word for "code", these make it a one-time code.
ONE_TIME = _any(r"""
    verif|vérif|weryfik|securit|sécurité|seguridad|seguran|sicurezza|sicherheit|beveilig|säkerhet
    one[- ]?time|single[- ]use|einmal|eenmalig|engång|engang|unique|único|solo uso|monouso|jednoraz
    sign[- ]?in|log[- ]?[io]n|anmelde|inlog|connexion|acceso|acesso|accesso|logowania|inicio de ses
    authenti|autenti|authori[sz]ation|activat|aktivier|reset|recovery|backup|temporary|launch|guard
    otp|(?<![a-z\d])2fa(?![a-z\d])|mfa|factor|2-step|two-step
    bestätigung|bekräft|bekreft|vahvistus|ověřov|ellenőrző
    doğrulama|güvenlik|xác (?:minh|thực|nhận)|подтвержд|підтвердж|провероч|безопасн|входа|однораз
    επαλήθευσ|אימות|تحقق|تأكيد|تأیید|सत्यापन|ओटीपी|যাচাই|ยืนยัน|認証|確認|ワンタイム|セキュリティ
    [验驗][证證]|校验|动态|動態|安全|确认|认证|認證|登录|登入|인증|보안|확인
""")

# Right before a word for "code", or right after it, these make it some other code.
OTHER_KIND_BEFORE = re.compile(
    r"(?:promo\w*|discount|coupon|voucher|gift|offer|referral|invite|zip|post|postal|area|country"
    r"|dial\w*|error|status|exit|return|response|source|tracking|booking|reservation|order|product"
    r"|item|tax|sort|swift|bank|branch|dress|colou?r|course|billing|project|cost|door|gate|wi-?fi"
    r"|employee|vendor|supplier|\bhs|tariff|naics|\bsic|商品|meeting id: [\d ]{9,17}\n?"
    r"|flight|reference|customer|\bqr|\bbar|\buni|\b[ed]e|\ben|\bop|\bvs|rabatt|gutschein|aktions"
    r"|fehler|quell|kortings|промо|штрих|クーポン|エラー|ソース|プロモ|할인|쿠폰|错误|优惠|源)"
    r"(?: confirmation)?[ -]?\Z"
)
OTHER_KIND_AFTER = re.compile(
    r" (?:d[aeiou] |d')?(?:postal|promo|sconto|descuento|desconto|réduction|suivi|seguimiento"
    r"|rastre|erreur|error|erro\b|reserva|réserva|pocztow|rabat|fiscale|client|ошибки|review|base)"
)


def is_other_kind(text: str, start: int, end: int) -> bool:
    """Return whether the cue at this place names a postal code, a promo code or the like."""
    return bool(
        OTHER_KIND_BEFORE.search(text, max(start - 32, 0), start)
        or OTHER_KIND_AFTER.match(text, end)
    )


# What labels a number that is no secret.
OTHER_NUMBER = _any(r"""
    \b(?:order|invoice|receipt|ticket|case|ref|reference|tracking|parcel|booking|reservation|id)\b
    \b(?:customer|member|serial|phone|tel|fax|mobile|zip|total|amount|promo\w*|coupon|voucher)\b
    confirmation number|\b(?:flight|commit)\b
    discount|checkout|\d ?%|bestell|auftrag|rechnung|kunden|sendung|buchung|gutschein|rabat|telefon
    commande|factur|fattur|faktur|fatura|pedido|encomenda|ordin[ei]|prenotaz|r[ée]serva|rezerw|suivi
    seguimiento|descuento|desconto|sconto|korting|zamówie|objednáv|tilaus|beställ|ordre|ordernum
    rendelés|comand[aă]|sipariş|pesanan|đơn hàng|заказ|замовлен|сч[её]т|παραγγελ|הזמנה|الطلب|سفارش
    注文|予約|伝票|订单|訂單|单号|發票|发票|주문|예약|คำสั่งซื้อ|ऑर्डर
""")
MONEY = re.compile(r"[$€£¥₹₽₩] ?\d|\d ?(?:[$€£₽円元원]|(?:usd|eur|gbp|chf|zł|kč|kr|руб)\b)")
SENTENCE_END = re.compile(r"[.:!。：！।۔؟]\W{0,3}\Z|[\u0e00-\u0e7f]\Z")

PASSWORD = _any(r"""
    pass(?:word|wort|ord|phrase|wd)|kennwort|wachtwoord|mot de passe|contrase[ñn]a|contrasenya|senha
    palavra[- ](?:passe|chave)|contrasinal|pasahitz|l[öø]senord|adgangskode|kodeord|salasan|hasł[oa]
    hesl[oa]|\bgesl[oa]|lozink|zapork|jelsz[óa]|\bparol[aăe\w]|slaptažod|salasõn|lykilorð|şifre
    kata (?:sandi|laluan)|mật khẩu|nenosiri|парол|лозинк|құпия ?сөз|нууц үг|συνθηματικ|סיסמ
    كلمة (?:ال)?(?:مرور|سر)|رمز عبور|گذرواژه|पासवर्ड|गुप्तशब्द|পাসওয়ার্ড|கடவுச்சொல்|รหัสผ่าน|პაროლ|գաղտնաբառ
    パスワード|密[码碼]|비밀 ?번호|암호|wagwoord|cyfrinair|pasvort|pasfhoca|fjalëkalim|nywila|şifrə
    hesł|gronid|facai?l-fh?aire|contrasign|پارول|تێپەڕە|စကားဝှက်|(?:نوسازی|بازیابی|بازنشانی) رمز
    \bsandi\b|\bclave(?=:)|сырсөз|कूटशब्द|പാസ്.?വേ
    పాస్.?వర్డ్|ಪಾಸ್.?ವರ್ಡ್|પાસવર્ડ|ਪਾਸਵਰਡ|پاس ?ورڈ|κωδικ\w+ πρόσβασης
""")
PASSPHRASE = _any(r"""
    pass ?phrase|(?:secret|recovery|login|sign-?in|verification|security) (?:phrase|words)|\btoken
    (?:these|following) words
    (?:temporary|one[- ]time|initial|new) password(?: is|:)|phrase (?:de passe|secrète)|\bjeton
""")
KEY = _any(r"""
    (?:api|secret|access|private|auth\w*|recovery|application|app)[ _-]?(?:key|schlüssel|ключ|キー)
    (?:reset|activation|verification|confirmation) key|(?<=\n)key(?=:)
    token|secret\b|cl[ée] (?:d.)?(?:api|secrète)|(?:clave|chave|chiave|klucz|ключ) (?:de )?api
    токен|トークン|密钥|金鑰|令牌|토큰|api ?키
""")
USER_NAME = _any(
    r"user ?name|benutzername|usuario|utilisateur|identifiant|\b(?:ip|browser|device)\b"
)

# These say that a message is about getting into an account.
ACCESS = _any(r"""
    verif|vérif|weryfik|ověř|overen|sign(?:ed|ing)?[- ]?(?:in|on)\b|log(?:ged|ging)?[- ]?(?:in|on)\b
    authenti|autenti|one[- ]time|two[- ](?:factor|step)|\b(?:2fa|otp)\b|a[ck]tiv(?:at|ier|er|ar)
    anmeld|einlogg|connexion|connecter|sesi[oó]n|sessão|acces[so]o|acesso|acced[ei]|inlog|te loggen
    logga in|logg? (?:ind|inn|på)|innlogg|kirjau|logowa|zalog|přihl|prihl|prijav|bejelentkez|belépés
    conectare|giriş|oturum|daxil|kirish|\bmasuk|đăng nhập|prisijung|pieteik|pieslēg|sisse ?logi
    logi sisse|saioa|вход|войти|вхід|увій|влез|влиза|пријав|верифи|активи|актива|кіру|нэвтр|кир[үи]
    sessió|intekening|aanmeld|innskrán|մուտք|mewngofnod|logáil|identifikohu|kuingia|mag-?log
    σύνδεσ|συνδεθ|התחבר|כניסה|الدخول|ورود|लॉग ?इन|साइन|เข้าสู่ระบบ|ลงชื่อ|შესვლ
    ログイン|サインイン|認証|登录|登入|登錄|[验驗][证證]|로그인|인증
""")
# What mail with a code says around it: where to type it, when it expires, and when to ignore it.
INSTRUCTIONS = _any(r"""
    (?:not|n't|n’t) (?:request|share|you\b)|\d ?min|\bexpir|ignor|игнор|ігнор|αγνο|تجاهل|無視|忽略
    무시|browser|navigat[eo]|navegador|браузер|prohlíže|przeglądar|selai[mn]|webbläsar|nettleser
    böngész|tarayıcı|ブラウザ|浏览器|瀏覽器
""")
CONFIRM = _any(r"""
    confirm|conferm|bestätig|bevestig|bekr[äæe]ft|vahvist|kinnit|potvr[dďz]|potwierd|potrd|megerős
    erősít|patvirtin|apstiprin|staðfest|berret|baiezta|doğrula|onayla|təsdiq|tasdiq|konfirm|sahkan
    xác (?:nhận|minh|thực)|подтверд|подтвержд|підтверд|потвърд|потврд|пацвердз|раста|ырастоо|батал
    επιβεβαι|επαλήθευ|אשר|אימות|אמת|أكد|تأكيد|تأیید|تایید|تصدیق|पुष्टि|सत्यापि|ยืนยัน|დაადასტურ|確認
    确认|확인|konfim|cadarnha|deimhn|a[ck]t[iy][vwf]|актив
    potvrz|確定|attiv|啟用|启用|aktiba|აქტი[უვ]|აკტივ|დადასტურ|உறுதிப்படுத்|ripoho|ενεργοπ|אישור|הפעל|تفعيل|فعال|有効化|激活|활성화
""")
ACCOUNT = _any(r"""
    account|\be-?(?:mail|post)|kont[oau]|compte|cuenta|\bcont(?:a|ul)?\b|correo|courriel|correu|účt
    účet|račun|fiók|\btili|sähköposti|paskyr|hesa[bp]|akun
    tài khoản|e-po[cçš]t|regist|аккаунт|акаунт
    уч[её]тн|облік|почт|пошт|налог|регистр|λογαριασμ|חשבון
    דוא.?ל|حساب|بريد|ایمیل|खात|ईमेल|บัญชี|อีเมล
    가입|rejestr|tilmeld|kayıt|kayd|daftar|đăng ký|inscri
    реєстр|рэгістр|εγγραφ|רישום|تسجيل|登録|注册|註冊
    アカウント|メール|[账帐帳][户号戶號]|邮[箱件]|郵件|信箱|계정|이메일
""")
INVITATION = _any(r"""
    invit|einlad|eingeladen|uitnodig|uitgenodigd|convi[td]
    zapros|pozv[áa]n|inbjud|kutsu|meghív|davet
    undang|lời mời|приглаш|приглас|запрош|πρόσκλησ|הזמין
    دعو[ةت]|招待|邀[请請]|초대|покан|запраш|pozivn|povabil
    позивниц|ftes[ëa]|அழைப்ப|kvietim|ielūg|gwahodd|cuireadh|دعوت|आमंत्र|คำเชิญ
""")

# Near a word for "code", these say that the message is about getting into an account.
SIGNING_IN = _any(r"""
    verif(?:y|ica)|vérifi|sign(?:ed|ing)?[- ]?(?:in|up)|log(?:ged|ging)?[- ]?(?:in|on)\b|authenticat
    confirm (?:your|it|that|this)|password|two[- ](?:factor|step)|(?:not|n't|n’t|never) share
    (?:expires?|valid) (?:in|for|after|within) \d+ min|(?:not|n't|n’t) request|identity
    anmeld|bestätig|passwort|connecter|connexion|mot de passe|iniciar sesi|contraseña|senha|acceder
    accedere|inloggen|zalog|войти|вход|парол|никому|ログイン|認証|登录|登入|验证|驗證|로그인|인증
    تسجيل الدخول
""")

# What a sign-in, reset or confirmation link is introduced or labelled by.
LINK = _any(r"""
    (?:reset|change|choose|create|set|update|recover)(?: \w+){0,3} password
    password (?:reset|recovery)
    (?:magic|sign[- ]?in|log[- ]?in|one[- ]time|verification|confirmation|activation|reset) link
    (?:verify|confirm|activate|validate|recover|unlock)(?: \w+){0,3} (?:e-?mail|account|address)
    (?:verify|confirm)(?: \w+){0,3} (?:identity|device|sign[- ]?(?:in|up)|log[- ]?in|registration)
    (?:e-?mail|account) (?:verification|activation|recovery)
    approve(?: \w+){0,2} (?:sign[- ]?in|log[- ]?in)
    (?:accept|view)(?: \w+){0,2} invit(?:e|ation)|invit(?:e|ation) link|einladung annehmen
    (?:accepte[rz]|aceptar?|aceitar|accetta)(?: \w+)? (?:l.)?(?:invit|convite)|принять приглашение
    join (?:\S+ ){0,3}(?:team|workspace|organi[sz]ation)|招待を(?:承諾|受け)|接受邀[请請]
    (?:link|button|here|below) to (?:sign|log)[- ]?in
    passwort(?: \w+){0,2} (?:zurück|ändern|festleg)|neues passwort|anmeldelink
    (?:adresse|konto|e-mail)(?: zu)? (?:bestätigen|aktivieren)
    bestätigen? (?:sie )?(?:ihre?|deine?) (?:e-mail|konto)|réinitialis|nouveau mot de passe
    lien de connexion
    (?:confirme[rz]|vérifie[rz]|active[rz]) (?:votre|mon|ton|l')\s?(?:adresse|compte|e-?mail)
    restablec|(?:cambiar|recuperar|nueva)(?: \w+)? contraseña
    (?:redefin\w+|alterar|nova)(?: \w+){0,2} senha
    (?:verific|confirm|activ|ativ|conferm|attiv)\w{1,3}(?: \w+){0,2} (?:correo|cuenta|conta\b)
    (?:verific|confirm|conferm)\w{1,3}(?: \w+){0,2} (?:e-?mail|indirizzo)
    reimposta|wachtwoord (?:opnieuw|herstel|reset|wijzig)|bevestig (?:je|uw)|återställ|reset\w* hasł
    şifre\w* sıfırla|đặt lại mật khẩu|atur ulang|(?:сброс|восстанов|смен|измен)\w* парол|для входа
    подтверд\w+(?: \w+){0,2} (?:адрес|почт|e-?mail|регистрац)
    パスワード[のを]?(?:再設定|リセット|変更)|アドレス[のを]?(?:確認|認証)
    重[置设設].{0,3}密[码碼]|密[码碼]重[置设設]|[验驗][证證].{0,5}(?:邮箱|郵件|邮件)
    激活.{0,3}[账帐]|비밀번호.{0,2}재설정|이메일.{0,4}인증
    إعادة تعيين|पासवर्ड रीसेट|איפוס
""")

# These cue a link only as its label or right before it.
LINK_BESIDE = _any(r"""
    \b(?:sign|log)(?: me)?[- ]?(?:in|on)\b|\bverify\b|\bactivate\b|\breset\b|\bconfirm\W*\Z
    \banmelden|einloggen|bestätigen|connecter|connectez|iniciar? sesi|\bentrar\b|\baccedi|inloggen
    zaloguj|войти|подтвердить|ログイン|登录|登入|로그인|تسجيل الدخول
""")
