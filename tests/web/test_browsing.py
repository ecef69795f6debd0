"""The page as it is really used: Back, printing, phones, the keyboard, stalls and signing in."""

import ssl
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from msgspec.structs import replace

from deadpan.records import Notice, References, Turn
from deadpan.tracks.tracking import TrackFile, Tracking
from deadpan.web.report import report
from deadpan.web.selection import Selection
from tests.store.samples import NOON, tag, verdict
from tests.web.conftest import PATIENCE

pytestmark = pytest.mark.browser

TOKEN = "a-token-for-the-tests"
LOSS = "He passed away."
PAST = "/?from=2023-11-14&to=2023-11-14"


@pytest.fixture(autouse=True)
def posts(store):
    loss = verdict("loss", LOSS, tags=[tag(LOSS, "passed away", "death", phrase="pass away")])
    reply = verdict("reply", "Oh good, Acme.", score=0.9, context=["parent"], at=NOON + 60)
    reply = replace(reply, tracks=["acme"], url="https://www.reddit.com/comments/abcd/")
    others = [verdict(str(n), score=0.9, at=NOON - 600 * n, source="twitter") for n in range(1, 30)]
    store.add([loss, reply, *others], [References("reddit", "reply", (Turn("parent", "Late."),))])


@pytest.fixture
def phone(browser):
    screen = {"width": 360, "height": 740}
    with browser.new_context(viewport=screen, has_touch=True, is_mobile=True) as context:
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


def test_back_shows_the_filters_of_the_view(page, start, expect):
    page.goto(start())
    page.get_by_placeholder("Community").fill("office")
    page.get_by_label("Source").select_option("reddit")
    expect(page.locator("article")).to_have_count(2)
    page.go_back()
    expect(page.locator("article")).to_have_count(20)
    expect(page.get_by_label("Source")).to_have_value("")
    expect(page.get_by_placeholder("Community")).to_have_value("")


def test_search_sentiment_tracks_and_the_original(page, start, expect):
    page.goto(start())
    page.get_by_label("Search the posts").fill("acme")
    page.keyboard.press("Enter")
    post = page.locator("article")
    expect(post).to_have_count(1)
    expect(post.locator("header")).to_contain_text("negative")
    expect(post.locator(".original")).to_have_attribute(
        "href", "https://www.reddit.com/comments/abcd/"
    )
    page.locator("#tracks").get_by_role("link", name="acme").click()
    expect(page.locator("#scored")).to_have_text("1")


def test_tracks_are_added_changed_and_removed(page, start, expect, tmp_path):
    tracking = Tracking()
    tracking.start(TrackFile(tmp_path / "tracks.json"))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(start(tracking=tracking))
    page.get_by_role("link", name="Tracks").click()
    page.get_by_label("Name").fill("acme")
    page.get_by_label("Query", exact=True).fill("acme, beep")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("alert")).to_contain_text("Put OR between")
    page.get_by_label("Query", exact=True).fill("acme OR beep")
    page.get_by_role("button", name="Add").click()
    with page.expect_response("**/tracks"):
        page.get_by_label("The query of acme").fill("acme  -jobs")
        page.wait_for_load_state()
        page.get_by_role("button", name="Save").click()
    expect(page.locator("#notice")).to_contain_text("Saved")
    assert tracking.tracks.queries == {"acme": "acme -jobs"}
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("main")).to_contain_text("every post is scored")


def test_a_printed_report_has_every_example_and_bar(page, store, tmp_path):
    long = f"They let go of us. {'And so on. ' * 80}The end."
    store.add([verdict(f"t{n}", long, tags=[tag(long, "let go", f"topic{n}")]) for n in range(20)])
    path = tmp_path / "report.html"
    path.write_text(report(store.path, Selection()), encoding="utf-8")
    page.goto(path.as_uri())
    page.emulate_media(media="print")
    for selector, least in (("article", 30), ("#topics tr", 21), (".long > .text", 20)):
        shown = page.locator(selector).evaluate_all("all => all.map(e => e.checkVisibility())")
        assert (len(shown) >= least, all(shown)) == (True, True), selector


def test_live_says_why_it_is_not(page, start, expect):
    problems, stalled = [], []
    page.goto(url := start(health=lambda: problems))
    live = page.locator("#live")
    page.route(f"{url}/", lambda route: stalled.append(route))
    expect(live).to_have_text("No answer")
    stalled[0].continue_()
    page.unroute(f"{url}/")
    expect(live).to_have_text("Live")
    page.locator("article").last.scroll_into_view_if_needed()
    expect(live).to_have_text("Holding the posts still")
    problems.append("worker: the disk is full")
    expect(live).to_have_text("Not keeping up")
    expect(page.locator("#problems")).to_contain_text("the disk is full")


def test_a_tap_holds_nothing_and_new_names_join_the_lists(phone, start, store, expect):
    phone.goto(f"{start()}/?range=all")
    phone.locator("article .reply").first.tap()
    phone.evaluate("scrollTo(0, 0)")
    tags = [tag("Canned.", "Canned", "firing")]
    store.add([verdict("new", "Canned.", at=NOON + 90, source="forum", tags=tags)])
    expect(phone.locator("article .reply").first).to_have_text("Canned.")
    expect(phone.get_by_label("Source")).to_contain_text("forum")
    expect(phone.get_by_label("Topic", exact=True)).to_contain_text("firing")


def test_targets_are_large_on_a_phone_and_tabs_keep_the_scroll(phone, start, expect):
    phone.goto(start(TOKEN))
    phone.get_by_label("token").fill(TOKEN)
    phone.keyboard.press("Enter")
    expect(phone.locator("article")).to_have_count(20)
    small = phone.locator("a[href], button, select, input, summary").evaluate_all(
        """all => all.filter(e => e.checkVisibility() && !e.matches("svg a, p a, .skip"))
            .filter(e => Math.min(e.offsetWidth, e.offsetHeight) < 44).map(e => e.outerHTML)"""
    )
    assert small == []
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360
    tab = phone.get_by_role("link", name="X-phemisms")
    tab.scroll_into_view_if_needed()
    before = phone.evaluate("scrollY")
    tab.tap()
    expect(phone.locator("article")).to_have_count(1)
    phone.wait_for_load_state()
    assert phone.evaluate("scrollY") == before > 0


def test_the_keyboard_reaches_periods_and_closes_dates(page, start, expect):
    page.goto(start())
    page.get_by_text("Dates").press("Enter")
    page.get_by_label("From (UTC)").press("Escape")
    expect(page.get_by_label("From (UTC)")).to_be_hidden()
    expect(page.get_by_text("Dates")).to_be_focused()
    page.get_by_role("link", name="Skip to the posts").press("Tab")
    first = page.locator(".period").first
    expect(first).to_be_focused()
    expect(first.locator("text")).to_be_visible()
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "from=" in url)


def test_a_day_needs_no_time_and_half_a_date_stops_nothing(page, start, expect):
    page.goto(start())
    page.get_by_text("Dates").click()
    page.get_by_label("From (UTC)").press_sequentially("11")
    page.get_by_label("Source").select_option("reddit")
    expect(page.locator("#scored")).to_have_text("2")
    page.get_by_text("Dates").click()
    for end in ("From (UTC)", "To (UTC)"):
        page.get_by_label(end).fill("2023-11-14")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#period")).to_have_text("14 Nov 2023 UTC")
    expect(page.get_by_label("To (UTC)")).to_have_value("2023-11-14")
    expect(page.locator("#scored")).to_have_text("2")


def test_a_past_period_counts_labels_and_drops_what_is_deleted(page, start, store, expect):
    page.goto(start() + PAST)
    reply = page.locator("[data-id=reply]")
    reply.get_by_role("button", name="Right").click()
    expect(page.locator("#labels")).to_have_text("1 label")
    store.erase([Notice("delete", "reddit", "loss"), Notice("delete", "reddit", "parent")])
    expect(page.locator("[data-id=loss]")).to_have_count(0)
    expect(reply.locator(".turn")).to_have_text("Its text is no longer stored.")


def test_a_changed_token_asks_again_and_signing_out_works(page, start, expect):
    url = start(f"{TOKEN}\n")
    for leave in (page.context.clear_cookies, page.get_by_role("button", name="Sign out").click):
        page.goto(f"{url}/sign-in")
        page.get_by_label("token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("article")).to_have_count(20)
        leave()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.request.get(f"{url}/api/v1/rates").status == 401


@pytest.fixture(params=["keeps the host", "rewrites the host"])
def tls_proxy(request, start, tmp_path):
    """The address of a proxy that ends TLS in front of a page. nginx rewrites Host by default."""
    behind = start(TOKEN).removeprefix("http://")

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            headers = dict(self.headers) | ({} if "keeps" in request.param else {"Host": behind})
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(HTTPConnection(behind)) as connection:
                connection.request(self.command, self.path, body, headers)
                answer = connection.getresponse()
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = forward

    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=localhost"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_signing_in_behind_a_tls_proxy(browser, tls_proxy, store, expect):
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.goto(f"{tls_proxy}/?track=acme")
        page.get_by_label("token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("button", name="Wrong").click()
        expect(page.locator("#labels")).to_have_text("1 label")
        assert page.url == f"{tls_proxy}/?track=acme"
        (cookie,) = context.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["expires"] > time.time()) == (
            True,
        ) * 3
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        assert context.cookies() == []
