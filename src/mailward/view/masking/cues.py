"""The words, in the major languages, that say what a number or a link is for. All lower case."""

import re


def _any(pattern: str) -> re.Pattern[str]:
    """A line break separates alternatives, and a space stands for itself."""
    return re.compile("|".join(line.strip() for line in pattern.strip().split("\n")))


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
    代[码碼]|코드|(?:인증|확인) ?번호
""")

# Part of, or right beside, a word for "code", these make it a one-time code.
ONE_TIME = _any(r"""
    verif|vérif|weryfik|securit|sécurité|seguridad|seguran|sicurezza|sicherheit|beveilig|säkerhet
    one[- ]?time|single[- ]use|einmal|eenmalig|engång|engang|unique|único|solo uso|monouso|jednoraz
    sign[- ]?in|log[- ]?[io]n|anmelde|inlog|connexion|acceso|acesso|accesso|logowania|inicio de ses
    authenti|autenti|authori[sz]ation|activat|aktivier|reset|recovery|backup|temporary|launch|guard
    otp|(?<![a-z\d])2fa(?![a-z\d])|mfa|factor|2-step|two-step|bestätigung|bekräft|bekreft|vahvistus|ověřov|ellenőrző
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

CUE_QUERY = (
    "{code password reset verify verification confirm confirmation activate activation validate"
    ' recover recovery unlock magic login logon signin "log in" "log on" "sign in" "sign on"'
    ' "log me in" "sign me in" "one time" auth token otp sso passwordless approve'
    " passwort anmelden anmeldelink einloggen bestätigen bestätige aktivieren réinitialiser"
    ' réinitialisation réinitialisez "mot de passe" connexion connecter connectez confirmer'
    " confirmez vérifier vérifiez activer activez restablecer restablece contraseña sesión"
    " verificar verifica verifique confirmar confirma confirme activar activa ativar ative senha"
    " entrar reimposta conferma attiva accedi wachtwoord inloggen bevestig återställ hasło hasła"
    ' zaloguj sıfırla "mật khẩu" "atur ulang" пароль пароля войти входа подтвердить подтвердите'
    " パスワード ログイン 確認 認証 密码 密碼 登录 登入 验证 驗證 激活 비밀번호 로그인 인증"
    " تعيين الدخول पासवर्ड איפוס}"
)
