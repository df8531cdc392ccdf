"""Opens reports in a browser, offline."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


def is_complaint(message):
    """The tests' own reading of a canvas draws a warning too."""
    return message.type in ("error", "warning") and "getImageData" not in message.text


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH; .ci/run installs it")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser):
    page, complaints = browser.new_page(viewport={"width": 420, "height": 800}), []
    page.on("console", lambda message: is_complaint(message) and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.route("**/*", lambda route: route.continue_() if route.request.is_navigation_request() else route.abort())
    page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))
    yield lambda path: page.goto(path.as_uri()) and page
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    page.close()
    assert complaints == []


@pytest.fixture(scope="session")
def layer_pair(examples, tmp_path_factory):
    """The report of the two layer examples."""
    return examples.report("layer-baseline", "layer-candidate", output=tmp_path_factory.mktemp("report") / "r.html")


@pytest.fixture
def firefox():
    """Selenium drives it, since Playwright needs commands that a stock Firefox lacks."""
    webdriver = pytest.importorskip("selenium.webdriver")
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("Firefox and geckodriver are not both on PATH; .ci/run installs them")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as opened:
        opened.implicitly_wait(10)
        yield opened
