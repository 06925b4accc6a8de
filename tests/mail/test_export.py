from mailward.mail.html.sanitize import export_html, loads_remotely

PAGE = """<base href="https://example.com"><meta http-equiv="refresh" content="0;url=/a">
<style>@import "https://example.com/s"; .gone { display: none }</style><script>run()</script>
<p onclick="run()">Café <a href="https://example.com/d">menu</a></p><p class="gone">unseen</p>
<form action="https://example.com"><input name="p"></form><iframe src="/f"></iframe>
<img src="https://example.com/i.png" onerror="run()"><svg><image href="https://example.com/j"/>"""


def test_an_exported_page_is_inert():
    page = export_html(PAGE).decode()
    assert "default-src 'none'" in page and 'Café <a href="https://example.com/d"' in page
    for word in ("run()", "unseen", "<form", "<input", "<iframe", "<img", "<base", "img-src"):
        assert word not in page
    assert loads_remotely(PAGE) and not loads_remotely(page)


def test_remote_images_stay_only_when_asked_for():
    page = export_html(PAGE, remote_images=True).decode()
    assert '<img src="https://example.com/i.png">' in page and "img-src" in page
