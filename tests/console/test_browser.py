"""A day's work in a real browser, on a whole node in front of Orthanc. The tests share one reconstruction."""

import base64
import gzip
import io
from types import SimpleNamespace

import nibabel
import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from dicom_io.synthetic import write_exam
from pacs_node.loopback import running_node, wait_for_port
from pacs_node.sender import send_files
from reconstruction.simulation.phantom import CYST_MM
from tests.console.browser import chromium
from tests.console.site import Client, Page, Site
from tests.helpers import PHANTOM_SIZE, wait_for
from tests.node.peers import orthanc

NAME, DESCRIPTION = "<marquee>Zzyzx</marquee>", "T2 HASTE <img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def day(phantom, tmp_path_factory):
    """Log in, add a rule that holds every volume, send an exam, and watch it finish."""
    folder = tmp_path_factory.mktemp("day")
    site = Site(folder)
    files = write_exam(phantom.stacks, folder / "exam", {"PatientName": NAME, "SeriesDescription": DESCRIPTION})
    with (
        chromium() as browser,
        orthanc(folder / "orthanc", site.pacs_port) as pacs,
        running_node(site.path, site.listener.port, site.log) as node,
        Client(site.url) as client,
    ):
        assert wait_for_port(site.port, node)
        client.log_in("administrator")
        browser.log_in(f"{site.url}/rules", "administrator")
        browser.follow("#add")
        browser.one("#name").send_keys("review-all")
        browser.one("[name=send_to]").click()
        browser.one("[name='match.attributes']").send_keys("StudyDescription: *DEMO")
        browser.execute_script("document.querySelector('[name=send_verdicts][value=pass]').click()")
        browser.follow("#save")
        wait_for(lambda: "reloaded" in site.log.read_text())
        browser.follow(".brand")
        send_files(files, "SCANNER", site.listener)
        browser.wait_for_text("#exams tbody", f"{len(files)} images")
        browser.follow("#job-1")
        browser.follow("#run_now")
        wait_for(lambda: any(end in browser.text("#state") for end in ("Held", "Set aside", "Failed")))
        assert site.job(1).state == "held", site.job(1).reason
        browser.one("#viewer[aria-busy=false]")
        yield SimpleNamespace(site=site, browser=browser, pacs=pacs, client=client)


@pytest.fixture
def browser(day):
    day.browser.get(f"{day.site.url}/exams/1")
    day.browser.one("#viewer[aria-busy=false]")
    day.browser.one("#crosshair").click()
    yield day.browser
    assert day.browser.get_log("browser") == []


def pixels(browser, pane):
    address = browser.execute_script("return arguments[0].toDataURL()", browser.one(f"#{pane} canvas"))
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB"), float)


def slice_number(browser, pane):
    return int(browser.text(f"#{pane} output").split("/")[0])


def test_a_held_exam_is_scrolled_released_and_found_in_pacs(day, browser):
    def in_pacs():
        return [one["MainDicomTags"]["SeriesDescription"] for one in day.pacs.get("/series?expand").json()]

    first, before, canvas = slice_number(browser, "axial"), pixels(browser, "axial"), browser.one("#axial canvas")
    ActionChains(browser).scroll_from_origin(ScrollOrigin.from_element(canvas), 0, -100).perform()
    wait_for(lambda: slice_number(browser, "axial") == first + 1)
    canvas.send_keys(Keys.PAGE_UP, Keys.PAGE_UP, Keys.ARROW_DOWN)
    assert slice_number(browser, "axial") == first + 10
    assert np.abs(pixels(browser, "axial") - before).mean() > 1
    assert not any("axial" in description for description in in_pacs())
    browser.follow("#release", confirm=True)
    browser.wait_for_text("#state", "Delivered")
    assert any("axial" in description for description in in_pacs())
    assert "Release" in browser.text("#events")


def test_the_left_cyst_is_on_the_side_marked_left_in_the_volume_and_in_the_source(day, browser):
    """The cyst is found in the downloaded NIfTI, and then looked for on the screen."""
    download = day.client.get("/exams/1/files/volume.nii.gz")
    assert download.headers["content-disposition"] == 'attachment; filename="job-1-volume.nii.gz"'
    volume = nibabel.Nifti1Image.from_bytes(gzip.decompress(download.content))
    cyst = np.linalg.solve(volume.affine, [*PHANTOM_SIZE * np.array(CYST_MM), 1])[:3]
    near = np.round(cyst).astype(int) + np.indices((7, 7, 9)).reshape(3, -1).T - [3, 3, 4]
    voxels = volume.get_fdata()
    cyst = max(near, key=lambda at: voxels[tuple(slice(index - 2, index + 3) for index in at)].mean())
    for pane, index in zip(("sagittal", "coronal", "axial"), cyst, strict=True):
        slider = browser.one(f"#{pane} input")
        browser.execute_script("arguments[0].value = arguments[1]", slider, int(index))
        browser.execute_script("arguments[0].dispatchEvent(new Event('input'))", slider)
    for pane in ("axial", "coronal", "source"):
        assert (browser.text(f"#{pane} .left"), browser.text(f"#{pane} .right")) == ("R", "L")
        plain = pixels(browser, pane)
        browser.one("#crosshair").click()
        lines = np.abs(pixels(browser, pane) - plain).sum(2) > 0
        browser.one("#crosshair").click()
        row, column, middle = lines.sum(1).argmax(), lines.sum(0).argmax(), plain.shape[1] // 2
        assert column > middle + 20, pane
        spot, mirrored = (plain[row - 4 : row + 5, at - 4 : at + 5].mean() for at in (column, 2 * middle - column))
        assert spot > 1.15 * mirrored, pane


def test_a_click_moves_the_other_planes_and_the_controls_change_the_picture(browser):
    before = {pane: slice_number(browser, pane) for pane in ("axial", "coronal", "sagittal", "source")}
    ActionChains(browser).move_to_element_with_offset(browser.one("#coronal canvas"), 40, -50).click().perform()
    moved = {pane: np.sign(slice_number(browser, pane) - number) for pane, number in before.items()}
    assert (moved["axial"], moved["coronal"], moved["sagittal"]) == (1, 0, -1)  # up, and to the fetus's left
    grey = pixels(browser, "axial")
    assert np.ptp(grey, axis=2).max() == 0
    browser.one("#level").send_keys(Keys.PAGE_UP)
    assert pixels(browser, "axial").mean() < 0.9 * grey.mean()
    browser.one("#support").click()
    assert np.ptp(pixels(browser, "axial"), axis=2).max() > 20


def test_markup_in_a_name_or_a_series_description_shows_as_text(day, browser):
    assert browser.text("h1") == NAME
    assert browser.text("#series").count(DESCRIPTION) == 3
    assert browser.find_elements("css selector", "main marquee, main img") == []
    assert "Zzyzx" not in browser.title + day.site.log.read_text() + day.client.get("/metrics").text
    assert day.client.get("/healthz").status_code == 200


def test_a_draft_rule_is_tried_on_the_exam_without_being_saved(day):
    before, form = day.site.path.read_text(), day.client.get("/rules/edit", params={"name": "fetal-brain"})
    tried = day.client.submit(form, "/rules/edit", action="try", **{"match.callers": "SCANNER"})
    assert "review-all fetal-brain Changed To pacs 3 of 3 series used" in " ".join(Page(tried.text).text.split())
    assert day.site.path.read_text() == before


def test_running_again_with_chosen_stacks_makes_a_version_of_those_alone(day, browser):
    for name in ("series-2", "series-3"):
        browser.one(f"[name=stack][value={name}]").click()
    browser.follow("#run_again")
    browser.wait_for_text("#state", "Set aside")
    assert "one orientation" in browser.text("#state")
    assert browser.text("#series").count("It was not chosen") == 2
    browser.one("#viewer[aria-busy=false]")
    assert pixels(browser, "source").mean() > 5


def test_a_page_clears_itself_when_its_session_ends(day, browser):
    browser.delete_all_cookies()
    browser.wait_for_text("h1", "Log in")
    assert all("401" in entry["message"] for entry in browser.get_log("browser"))
    browser.log_in(day.site.url, "administrator")
