import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.mail.html import ParseBudget, TooComplex, convert, html_to_text, visible_html
from mailward.mail.text import defuse_images

HIDING_STYLES = [
    "display:none",
    "DISPLAY : None !IMPORTANT; display:block",
    "display:none;display:nonsense",
    "dis\\70 lay:/* x */n\\one",
    "font-family:'a;b';display:none",
    "visibility:hidden",
    "opacity:0",
    "opacity:.02",
    "filter:opacity(0)",
    "font-size:0",
    "font-size:1px",
    "font-size:5%",
    "font:0/0 a",
    "color:#fff",
    "color:rgb(254, 254, 253)",
    "color:hsl(0,0%,100%)",
    "color:transparent",
    "color:rgba(0,0,0,0.01)",
    "color:transparent;background-clip:text",
    "color:navy;background:#000080",
    "background-color:black",
    "background:currentColor",
    "max-height:0;overflow:hidden",
    "width:1px;height:1px;overflow:hidden",
    "line-height:0;overflow:hidden",
    "position:absolute;left:-9999px",
    "position:fixed;top:-100em",
    "position:absolute;left:9999px",
    "margin:0 0 0 -5000px",
    "text-indent:-9999px",
    "position:absolute;clip:rect(0,0,0,0)",
    "clip-path:inset(50%)",
    "transform:scale(0)",
    "--a:none;display:var(--a)",
    "--a:#fff;--A:#000;color:var(--a)",
    "--a:var(--b);--b:0px;font:var(--a) serif",
    "opacity:var(--missing, var(--gone, 0))",
    "--a:0,0,0;background:rgb(var(--a))",
    "transform:translateX(-9999px)",
]
HIDDEN = [f'<div style="{style}">SECRET <b>SECRET</b></div>' for style in HIDING_STYLES] + [
    "<p hidden>SECRET</p>",
    "<p style='-webkit-text-fill-color:#fff'>SECRET</p>",
    "<p style='color:#fff;background-color:made-up(1)'>SECRET</p>",
    "<table style='display:block;height:0;overflow:hidden'><tr><td>SECRET</table>",
    "<table><tr><td style='max-width:0;overflow:hidden'>SECRET</table>",
    "<!-- SECRET -->",
    "<style>:root{--c:white}.a{color:var(--c)}</style><p class=a>SECRET</p>",
    "<div style='color:#fff'><p style='color:var(--missing)'>SECRET</p></div>",
    "<template>SECRET</template>",
    "<dialog>SECRET</dialog>",
    "<font color=FFFFFF>SECRET</font>",
    "<table bgcolor=#123456><tr><td><font color=#123456>SECRET</font></table>",
    "<div style='opacity:.2'><p style='opacity:.2'>SECRET</p></div>",
    "<div style='font-size:0'><p style='font-size:2em'>SECRET</p></div>",
    "<div style='display:none'><p style='display:block'>SECRET</p></div>",
    "<style>.a,.b{display:none}</style><p class='x B'>SECRET</p>",
    "<p id=a>SECRET</p><style><!-- #a{color:white} .z{color:red} --></style>",
    "<style>#a{display:none}.b{display:block}</style><p id=a class=b>SECRET</p>",
    "<style>.a{display:none!important}</style><p class=a style='display:block'>SECRET</p>",
    "<style>div > p + p i{font-size:0}</style><div><p></p><p><b><i>SECRET</i></b></p></div>",
    "<style>[data-x^='a']:not(.b){display:none}</style><p data-x=ab>SECRET</p>",
    "<style>@import 'x';@font-face{a:b}@media screen{.a{display:none}}</style><p class=a>SECRET",
    "<style>.a{display:none}@media (max-width:1px){.a{display:block}}</style><p class=a>SECRET",
    "<style>i:first-child{display:none}</style><p><i>SECRET</i><b></b></p>",
    "<style>.a{display:none}.a:hover{display:block}</style><p class=a>SECRET",
    "".join(chr(0xE0000 + ord(letter)) for letter in "SECRET"),
]


@pytest.mark.parametrize("hidden", HIDDEN, ids=ascii)
def test_hidden_text_is_left_out_and_noticed(hidden):
    html = f"<div>Hi</div>{hidden}"
    converted = convert(html, ParseBudget())
    assert (converted.text, converted.has_hidden_text) == ("Hi", True)
    assert "SECRET" not in visible_html(html)
    assert html_to_text(visible_html(html)) == "Hi"


@pytest.mark.parametrize(
    "html",
    [
        "<title>SECRET</title><p>Hi",
        "<p>Hi</p><title>SECRET</title>",
        f"<body><title>{'SECRET ' * 20}</title>Hi",
        "<script>document.write('<p>SECRET')</script>Hi",
        "<style>/*<\u200b/style>SECRET*/</style>Hi",
        "Hi<svg><text>SECRET</text></svg>",
        "<img alt=SECRET src='https://x.test/a.png'>Hi",
        "<a href='https://x.test'><img alt=SECRET width=1 height=1></a>Hi",
        "<a href='https://x.test'><img alt=SECRET style='opacity:0'></a>Hi",
        f"<a href='https://x.test'><img alt='{'SECRET ' * 20}'></a>Hi",
        "<!--[if mso]><p>SECRET</p><![endif]-->Hi",
    ],
)
def test_machinery_and_images_are_not_text(html):
    assert html_to_text(html) == html_to_text(visible_html(html)) == "Hi"


@pytest.mark.parametrize(
    "html",
    [
        "<div style='font-size:0'> <div style='font-size:14px'>Hi</div> </div>",
        "<div style='font-size:0'><font size=2>Hi</font></div>",
        "<div style='font-size:0'><p style='font:bold 700 1rem/2 Arial'>Hi</p></div>",
        "<style>.c{font-size:small}</style><div style='font-size:0'><p class=c>Hi</p></div>",
        "<div style='line-height:0;overflow:hidden'><p style='line-height:20px'>Hi</p></div>",
        "<div style='visibility:hidden'><p style='visibility:visible'>Hi</p></div>",
        "<table><tr><td bgcolor=222222><font color=white>Hi</font></table>",
        "<table background='a.jpg'><tr><td style='color:#fff'>Hi</table>",
        "<div style='background:#fff url(\"a;b.jpg\") center'><p style='color:#fff'>Hi</p></div>",
        "<div style='background:linear-gradient(red,rgb(0,0,9));color:white'>Hi</div>",
        "<div style='background:rgba(0, 0, 0, .6);color:white'>Hi</div>",
        "<style>body{background:#111}p{color:#fff}</style><p>Hi",
        "<body bgcolor=black text=white>Hi",
        "<div style='color:white'><a href='#top'>Hi</a></div>",
        "<p style='color:#bbb;font-size:8px;opacity:.8'>Hi",
        "<style>@media only screen and (max-width:600px){.a{display:none}}</style><p class=a>Hi",
        "<style>@media print{p{display:none}}</style><p>Hi",
        "<style media=print>p{display:none}</style><p>Hi",
        "<style>@media (prefers-color-scheme:dark){p{color:#fff!important}}</style><p>Hi",
        "<style>.a{display:none}@media (min-width:480px){.a{display:block}}</style><p class=a>Hi",
        "<style>.a{display:none}.a{display:block}</style><p class=a>Hi",
        "<style>.a{display:none}</style><p class=a style='display:block'>Hi",
        "<style>p::before,.b p,div > p,p.b{display:none}</style><div><center><p>Hi",
        "<!--[if !mso]><!--><p style='mso-hide:all'>Hi</p><!--<![endif]-->",
        "<style>i:first-child,b + i{display:none}</style><p><b></b><u></u><i>Hi</i></p>",
        "<![if !supportLists]>Hi<![endif]>",
        "<div style='height:0'>Hi</div>",
        "<style>:root{--c:#fff}p{--c:#000;color:var(--c)}</style><p>Hi",
        "<p style='--a:var(--a) var(--a);display:var(--a)'>Hi",
        "<div style='width:1px;min-width:100%;overflow:hidden'>Hi</div>",
        "<table style='width:0;overflow:hidden'><tr><td style='height:1px;overflow:hidden'>Hi",
        "<table><tr><td style='width:100%;max-width:0;overflow:hidden'>Hi",
        "<p style='fill:#fff'>Hi",
        "<p style='background:oklch(0.5 0.2 260);color:#fff'>Hi",
        "<p style='background-color:rgb(0 0 0 / var(--a));color:#fff'>Hi",
        "<div style='background:#000'><p style='color:oklab(0.9 0 0)'>Hi",
        "<div style='font-size:0'><p style='font-size:calc(12px + 1vw)'>Hi",
        "<div style='font-size:0'><p style='font-size:var(--a, 14px)'>Hi",
        "<div style='position:absolute;left:50%;margin-left:-500px'>Hi</div>",
        "<html><body></body></html>Hi",
        "<form><nav><noscript>Hi</noscript></nav></form>",
        "<p>Hi</p><p>&zwnj;&nbsp;&#847;&zwnj;&nbsp;</p>",
        "<div>" * 5_000 + "Hi" + "</div>" * 5_000,
    ],
    ids=lambda html: html[:90],
)
def test_visible_text_is_never_lost(html):
    converted = convert(html, ParseBudget())
    assert (converted.text, converted.has_hidden_text) == ("Hi", False)
    assert html_to_text(visible_html(html)) == "Hi"


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("a<br><br><br><br>b<div><br></div><div>c <b>d</b>e</div>", "a\n\nb\n\nc de"),
        ("<h2>T</h2><ol start=3><li><p>a<ul><li>b</ul><li>c</ol>", "## T\n\n3. a\n  - b\n4. c"),
        ("<blockquote>a<blockquote>b</blockquote></blockquote>c", "> a\n>> b\n\nc"),
        ("<blockquote style='margin:0 0 0 40px;border:none'>a</blockquote>", "a"),
        ("$19<sup>99</sup>, $50<sup><a>2</a></sup>, 1<sup>st</sup>", "$19^99, $50^2, 1st"),
        ("<img alt='👍🏽'><img alt='👍 Pay'><img alt='Logo'>", "👍🏽"),
        ("<pre>if a:\n    b</pre>", "if a:\n    b"),
        ("Meet on <s>Monday</s> Tuesday", "Meet on Monday Tuesday (struck out: Monday)"),
        ("<body><title>Headline</title>Text", "Headline\nText"),
        ("<a href='https://x.test/a'>https://x.test/a</a>", "https://x.test/a"),
        ("<a href='mailto:a@x.test'>a@x.test</a>", "a@x.test"),
        ("<a href='http://x.test'>a</a> <a href='http://x.test'>b</a>", "[a](http://x.test) b"),
        ("<a href='http://x.test/a (1)'><div>a</div></a>", "[a](http://x.test/a%20%281%29)"),
        ("<a href='javascript:go()'>a</a>", "a"),
        ("<table><tr><td>a<tr><td><img><td>b</table>", "a\nb"),
        ("<table><tr><th>To:<td>a<tr><th>Cc:<td>b</table>", "To: a\nCc: b"),
        (
            "<table><tr><td><table><tr><th>Item<th>Qty<th>Sum<tr><td rowspan=2>a|b<td><td>3"
            "<tr><td>1<td>4<br>net<tr><td colspan=2>Total<td>7</table></table>",
            "| Item | Qty | Sum |\n|---|---|---|\n| a\\|b |  | 3 |\n|  | 1 | 4 net |\n"
            "| Total |  | 7 |",
        ),
    ],
)
def test_html_becomes_light_markdown(html, markdown):
    assert html_to_text(html) == markdown


@pytest.mark.parametrize(
    ("text", "href", "pair"),
    [
        ("https://bank.example/in", "https://evil.test/", ("bank.example", "evil.test")),
        ("Go to www.bank.example", "//bank.example@evil.test", ("bank.example", "evil.test")),
        ("bank.com", "https://evil.test\\@bank.com", ("bank.com", "evil.test")),
        ("bank.com", "https://bank.com.evil.test", ("bank.com", "bank.com.evil.test")),
        ("apple.com", "https://аpple.com", ("apple.com", "xn--pple-43d.com")),
        ("Bank.com", "https://click.bank.com:443/x", None),
        ("report.pdf on Node.js 2.10", "https://files.test", None),
        ("ann@bank.com", "https://people.test", None),
    ],
)
def test_link_text_that_names_another_host_is_noticed(text, href, pair):
    converted = convert(f"<a href='{href}'>{text}</a>", ParseBudget())
    assert tuple(link[:2] for link in converted.misleading_links) == ((pair,) if pair else ())


COSTLY = {
    "deep": "<div>" * 20_000,
    "deep, closed only in comments": "<div><!-- </div> -->" * 20_000,
    "deep, closed only in attributes": "<div title='</div>'>" * 20_000,
    "deep, closed out of scope": "<div><object></div>" * 20_000,
    "deep, inside SVG": "<svg><![CDATA[ ><div>" * 20_000,
    "unclosed formatting": "".join(f"<p><b a={n}>x</p>" for n in range(2_000)),
    "one large unclosed tag": f"<p><b a={'x' * 100_000}>" + "<p>x</p>" * 2_000,
    "many attributes": "<p " + " ".join(f"a{n}" for n in range(20_000)) + ">",
    "merged attributes": "".join(f"<body a{n}>" for n in range(20_000)),
    "many tags": "<br>" * 400_000,
    "many selectors": "<style>" + "p," * 20_000 + "p{color:red}</style>",
}


@pytest.mark.parametrize("name", COSTLY)
def test_html_past_a_limit_is_refused(name):
    with pytest.raises(TooComplex):
        convert(COSTLY[name], ParseBudget())
    assert "too deeply nested" in html_to_text(COSTLY[name])


def test_sloppy_old_html_is_not_mistaken_for_deep():
    html = "<table>" + "<tr><td><font size=2><b>a<td><p><span>b" * 3_000
    assert html_to_text(html).count("| a | b |") == 3_000


TAGS = ["div", "p", "a href=http://x.test", "s", "table", "tr", "td", "td colspan=3 rowspan=2"]
TAGS += ["ul", "ol", "li", "blockquote", "pre", "h1", "br", "hr", "b", "caption", "object"]
SOUP = st.lists(
    st.sampled_from([*(f"<{t}>" for t in TAGS), *(f"</{t.split()[0]}>" for t in TAGS), "!", "["])
    | st.none(),
    min_size=20,
    max_size=80,
)


@given(SOUP)
def test_tag_soup_loses_no_word_and_shows_no_hidden_one(pieces):
    words = {n: f"w{n}w" for n, piece in enumerate(pieces) if piece is None}
    html = "".join(p or f"{words[n]}<span hidden>SECRET</span>" for n, p in enumerate(pieces))
    text = html_to_text(html)
    assert [word for word in words.values() if word not in text] == []
    assert "SECRET" not in text and "![" not in defuse_images(text) and "\n\n\n" not in text


CSS = [*"{}();:,'\"\\ .#>[]=*%-", "/*", "@media ", "color:", "font:", "rgb(", "hsl(", "0", "1e99"]
CSS += ["clip:rect(", "transform:scale(", "background:", "margin:", "p", "\\0 ", "\\d800", "none"]


@given(st.lists(st.sampled_from(CSS), min_size=10, max_size=40).map("".join))
def test_any_css_shows_the_text_or_says_that_it_is_hidden(css):
    inline = css.replace('"', "&quot;")
    converted = convert(f'<style>{css}</style><p style="{inline}">Hi', ParseBudget())
    assert (converted.text, converted.has_hidden_text) in {("Hi", False), ("", True)}
