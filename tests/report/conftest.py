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


@pytest.fixture(scope="module")
def complaints():
    return []


@pytest.fixture(scope="module")
def tab(browser, complaints):
    """A module's tests share it, since each new one starts a process."""
    page = browser.new_page()
    page.on("console", lambda message: is_complaint(message) and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.route("**/*", lambda route: route.continue_() if route.request.is_navigation_request() else route.abort())
    page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))
    return page


@pytest.fixture
def show(tab, complaints):
    complaints.clear()
    tab.set_viewport_size({"width": 420, "height": 800})
    tab.mouse.move(0, 0)
    yield lambda path: tab.goto(path.as_uri()) and tab
    width = tab.evaluate("document.documentElement.scrollWidth")
    tab.goto("about:blank")
    assert width <= 420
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
