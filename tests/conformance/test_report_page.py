"""The HTML report, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from report_models import CLASSIFIER, MODULE, ODD_NAMES, node, odd_model, report

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--no-first-run", *OFFLINE])


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of a run. The page must load nothing else, and have no error."""
    page, troubles, path = browser.new_page(), [], tmp_path / "r.html"
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda trouble: troubles.append(trouble))
    page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request))

    def show(model, *flags, code=0):
        page.goto(report(path, model, "--dry-run", *flags, code=code).as_uri())
        return page

    yield show
    page.close()
    assert not troubles


def test_charts_search_and_picture_agree(show):
    page = show(CLASSIFIER)
    before, after = (page.locator(f".totals .bar.{side}").first.bounding_box()["width"] for side in ("before", "after"))
    nodes = [int(word) for word in page.locator(".figure").first.inner_text().split(" → ")]
    assert after / before == pytest.approx(nodes[1] / nodes[0], abs=0.01)

    page.fill("#search", "RSQRT normalization_1")
    expect(page.locator(".row")).to_have_count(1)
    expect(page.locator(".node.centre.removed")).to_contain_text("Rsqrt")
    expect(page.locator(".node.centre")).to_be_visible()
    boxes = page.locator(".node").evaluate_all(
        "nodes => nodes.map(n => n.transform.baseVal[0].matrix).map(m => [m.e, m.f])"
    )
    assert all(a[1] != b[1] or abs(a[0] - b[0]) >= 168 for at, a in enumerate(boxes) for b in boxes[:at])

    page.locator(".node.unchanged", has_text="Relu").first.click()
    expect(page.locator("#selected")).to_contain_text("Relu, unchanged")
    for view, present, absent in [("After", "added", "removed"), ("Before", "removed", "added")]:
        page.get_by_role("button", name=view, exact=True).click()
        assert page.locator(f".node.{present}").count() > 0 == page.locator(f".node.{absent}").count()
    page.click("#filters .removed")
    expect(page.locator("#rows")).to_contain_text("No changed node")


def test_function_bodies_are_searched_too(show):
    page = show(MODULE)
    page.fill("#search", "signature_wrapper_37 mul")
    expect(page.locator("#selected")).to_contain_text("Function __inference_signature_wrapper_37")


def test_names_stay_text(show, tmp_path):
    page = show(odd_model(tmp_path), "--fetch", "y")
    assert page.title().endswith("<b>`in|@put.pbtxt")
    assert page.locator("script").count() == 2 and page.locator("img, a, [onfocus], h1 *").count() == 0
    cells = page.locator("td").all_text_contents()
    for shown in ODD_NAMES.values():
        assert cells.count(shown) == 3, shown
        page.fill("#search", shown)
        assert page.locator("#selected h3").text_content() == shown


def test_a_failure_is_said_first(show):
    page = show(CLASSIFIER, "--fetch", "<i>", code=2)
    expect(page.locator("#verdict")).to_contain_text("The run failed, with exit code 2")
    expect(page.locator(".error")).to_contain_text('cannot fetch "<i>"')


def test_a_hundred_thousand_changes_make_few_elements(show, tmp_path):
    chain = (node(f"n{at}", "AddV2", f"n{at - 1}", "n0") for at in range(1, 100_001))
    (tmp_path / "in.pbtxt").write_text("".join([node("n0", "Placeholder"), *chain]))
    page = show(tmp_path / "in.pbtxt", "--fetch", "n0", "--passes", "pruning")
    expect(page.locator("#count")).to_contain_text("100,001 of 100,001")
    expect(page.locator(".node.centre")).to_contain_text("more")
    page.locator("#list").evaluate("list => list.scrollTop = list.scrollHeight")
    page.locator(".row", has_text="n100000").click()
    expect(page.locator("#selected h3")).to_have_text("n100000")
    page.click("#overview")
    assert 49_000 < int(page.locator("#selected h3").inner_text()[1:]) < 51_000
    page.fill("#search", "n7777")
    page.press("#search", "ArrowDown")
    expect(page.locator("#selected h3")).to_have_text("n77770")
    assert page.locator("*").count() < 2000 and (tmp_path / "r.html").stat().st_size < 8e6
