"""The recipe in docs/hosting.md, as it is printed but for its ports, paths and host name."""

import base64
import http.client
import json
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import urllib.request
from functools import partial
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple
from urllib.parse import urlparse

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.conftest import (
    QUIET_FLAGS,
    changing,
    chart,
    chart_data,
    find_chromium,
    free_port,
    go_to,
    held,
    mtlcore_command,
    nudge,
    picture,
    ready,
    running,
    settle,
    watched_page,
)
from tests.browser.test_serving import UPGRADE
from tests.tables import health_table

ROOT = Path(__file__).parents[2]
HOST, USER, PASSWORD = "lecture.test", "class", "open sesame"

# In place of the system's nginx.conf: one process of this user, which writes only in its folder.
NGINX_CONF = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    include mtlcore.conf;
}
"""


class Site(NamedTuple):
    port: int
    dashboard_port: int
    certificate: Path

    @property
    def address(self):
        return f"https://{HOST}:{self.port}/mtl"

    def status(self, path, password=None, method="GET", **headers):
        trust = ssl.create_default_context(cafile=self.certificate)
        trust.check_hostname = False
        if password is not None:
            headers["Authorization"] = b"Basic " + base64.b64encode(f"{USER}:{password}".encode())
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=trust)
        connection.request(method, path, headers={"Host": f"{HOST}:{self.port}", **headers})
        with connection.getresponse() as response:
            return response.status


def recipe(replacements):
    text = (ROOT / "docs" / "hosting.md").read_text(encoding="utf-8")
    section = text.partition("## Online, behind a password")[2].partition("\n## ")[0]
    section = re.sub("|".join(map(re.escape, replacements)), lambda m: replacements[m[0]], section)
    return [dedent(block) for block in re.findall(r"(?s)```\w+\n(.*?)```", section)]


@pytest.fixture(scope="module")
def site(require, tmp_path_factory):
    found = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    nginx = require(found, "Needs nginx on PATH.")
    require(shutil.which("openssl"), "Needs openssl on PATH.")
    folder = tmp_path_factory.mktemp("site")
    site = Site(free_port(), free_port(), folder / "mtlcore.crt")
    start, set_password, configuration = recipe(
        {
            "lecture.example.edu": HOST,
            "/etc/nginx": str(folder),
            "8501": str(site.dashboard_port),
            "443": f"127.0.0.1:{site.port}",
        }
    )
    (folder / "mtlcore.conf").write_text(configuration)
    (folder / "nginx.conf").write_text(NGINX_CONF)
    shell = partial(subprocess.run, shell=True, cwd=folder, check=True, text=True)
    # In a session without a terminal, openssl asks for the password on its input.
    shell(set_password, input=f"{PASSWORD}\n" * 2, start_new_session=True)
    shell(
        f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={HOST} "
        "-keyout mtlcore.key -out mtlcore.crt"
    )
    program, *arguments = shlex.split(start)
    assert program == "mtlcore"
    health = f"http://127.0.0.1:{site.dashboard_port}/mtl/_stcore/health"
    with (
        running([*mtlcore_command(), *arguments], folder, partial(urllib.request.urlopen, health)),
        running(
            [nginx, "-p", folder, "-c", "nginx.conf"],
            folder,
            partial(socket.create_connection, ("127.0.0.1", site.port)),
        ),
    ):
        yield site


@pytest.fixture(scope="module")
def students_browser(browser):
    """The dashboard always allows 127.0.0.1, so only another name tests `--allow-host`."""
    flags = [*QUIET_FLAGS, f"--host-resolver-rules=MAP {HOST} 127.0.0.1", "--no-proxy-server"]
    flags.append("--ignore-certificate-errors")
    with browser.browser_type.launch(executable_path=find_chromium(), args=flags) as own:
        yield own


@pytest.fixture
def student(students_browser):
    credentials = {"username": USER, "password": PASSWORD}
    return partial(watched_page, students_browser, HOST, http_credentials=credentials)


@pytest.fixture
def page(student, site):
    """Also fails its test on a request that leaves HTTPS or the sub-path, or that nginx fails."""
    urls, statuses = [], []
    with student() as page:
        page.on("request", lambda request: urls.append(request.url))
        page.on("response", lambda response: statuses.append(response.status))
        yield page
    assert not [url for url in urls if url.startswith("http") and not url.startswith(site.address)]
    assert max(statuses) < 500


@pytest.mark.parametrize(
    ("path", "headers", "allowed"),
    [
        ("/mtl/", {}, 200),
        ("/mtl/clusters", {}, 200),
        ("/mtl/_stcore/stream", UPGRADE, 101),
        ("/mtl/mtlcore-assets/any/plotly.min.js", {}, 200),
        ("/mtl/mtlcore-frames/unknown/lambda1/0", {}, 404),
        ("/mtl/mtlcore-files/unknown", {}, 404),
    ],
)
def test_nothing_passes_without_the_password(site, path, headers, allowed):
    found = [site.status(path, password, **headers) for password in (None, "wrong", PASSWORD)]
    assert found == [401, 401, allowed]


def test_the_proxy_lets_in_the_largest_file_that_the_dashboard_takes(site):
    config = (ROOT / ".streamlit" / "config.toml").read_text()
    most = int(re.search(r"maxUploadSize = (\d+)", config)[1]) * 2**20
    # nginx checks the length before the password, so no body need be sent.
    for length, status in [(most + 2**12, 401), (2 * most, 413)]:
        assert site.status("/mtl/", method="PUT", **{"Content-Length": str(length)}) == status


def test_charts_are_drawn_and_follow_a_held_slider(page, site):
    sockets = []
    page.on("websocket", lambda websocket: sockets.append(websocket.url))
    # As a student types it, without the last slash.
    page.goto(f"{site.address}?data=voters")
    expect(chart(page, "fsic")).to_contain_text("Φ after")
    assert sockets == [f"wss://{HOST}:{site.port}/mtl/_stcore/stream"]
    ready(page, "lambda1")
    settle(page)
    pictures = {picture(page, "fsic")}
    with held(page, "lambda1") as drag_to:
        for step in (2, 18):
            drag_to(step)
            pictures.add(picture(page, "fsic"))
        assert len(pictures) == 3 and not page.locator(".mtlcore-pending").count()
        assert page.url == f"{site.address}/?data=voters"


@pytest.mark.parametrize(("title", "key"), [("Clusters", "embedding"), ("Dependence", "fsic")])
def test_a_deep_link_outlasts_a_reload_and_a_copied_one_serves_another_student(
    page, student, site, title, key
):
    page.goto(f"{site.address}/data?data=voters&seed=3")
    expect(page.get_by_role("tab", name="Upload")).to_be_visible()
    go_to(page, title)
    with changing(page, key):
        nudge(page, "lambda2")
    view = final_data(page, key)
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")
    assert link.startswith(f"{site.address}/")
    page.reload()
    with student() as other:
        other.goto(link)
        for each in (page, other):
            assert final_data(each, key) == view


def final_data(page, key):
    chart(page, key).wait_for()
    expect(page.get_by_text("are not tested yet")).to_have_count(0)
    settle(page)
    return chart_data(page, key)


def test_a_large_upload_stays_with_its_browser_and_comes_back_filled(page, student, site, tmp_path):
    table = health_table(150).drop(columns="diabetic")
    table["id"] += "x" * 15_000
    table.to_csv(tmp_path / "health.csv", index=False)
    assert (tmp_path / "health.csv").stat().st_size > 2 * 2**20  # nginx's default is 1 MB.
    page.goto(f"{site.address}/data")
    page.get_by_role("tab", name="Upload").click()
    page.locator(".st-key-file input").set_input_files(tmp_path / "health.csv")
    expect(page.get_by_text("health.csv: 150 rows")).to_be_visible()
    # The visit is in the address from the moment the file arrives, and the data once it is read.
    page.wait_for_url("**/data?data=upload&visit=*")
    page.goto(page.url.replace("/data?", "/export?method=ridge&"))
    page.reload()
    with page.expect_download() as started:
        page.get_by_role("button", name="completed.csv", exact=True).click()
    assert urlparse(started.value.url).path.startswith("/mtl/mtlcore-files/")
    completed = pd.read_csv(started.value.path())
    assert completed.id.equals(table.id) and completed.waist.count() == 150 > table.waist.count()

    with student() as other:
        other.goto(page.url)
        expect(other.get_by_text("The upload has expired")).to_be_visible()


@pytest.mark.parametrize("path", ["", "/", "/learn", "/learn/"])
def test_the_visits_cookie_goes_to_no_other_site_of_the_host_and_never_in_the_clear(
    page, site, path
):
    page.goto(site.address + path)
    [cookie] = [each for each in page.context.cookies() if each["name"] == "mtlcore_browser"]
    assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/mtl", True, True)


def test_the_containers_health_check_tells_whether_the_dashboard_is_up(site):
    _, *arguments = json.loads(re.search(r"CMD (\[.*\])", (ROOT / "Dockerfile").read_text())[1])
    # Something else answers on nginx's port.
    for port, status in [(site.dashboard_port, 0), (site.port, 1)]:
        check = [sys.executable, *(each.replace("8501", str(port)) for each in arguments)]
        assert subprocess.run(check, stderr=subprocess.DEVNULL).returncode == status
