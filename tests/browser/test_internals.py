"""What mtlcore/ui/streamlit_internals.py takes from Streamlit still works, on a real server."""

import re
import urllib.request

from playwright.sync_api import expect

from benchmarks.performance.visitors import visit
from tests.browser.conftest import go_to, settle
from tests.tables import health_table


def uploaded_bytes(address):
    with urllib.request.urlopen(f"{address}/_stcore/metrics") as answer:
        return sum(
            map(int, re.findall(r"(?m)UploadedFileManager.* (\d+)$", answer.read().decode()))
        )


def test_streamlit_keeps_no_upload_once_the_page_has_taken_it(page, address):
    page.goto(f"{address}/data")
    for n_rows in (150, 60):
        content = health_table(n_rows).to_csv(index=False).encode()
        page.get_by_role("tab", name="Upload").click()
        file = {"name": "health.csv", "mimeType": "text/csv", "buffer": content}
        page.locator(".st-key-file input").set_input_files(file)
        expect(page.get_by_text(f"health.csv: {n_rows} rows")).to_be_visible()
        settle(page)
        go_to(page, "Learn")
        go_to(page, "Data")
    assert uploaded_bytes(address) == 0


def test_the_benchmarks_visitors_speak_the_servers_protocol(address):
    record = visit(address, 0, n_moves=1, pause=0.1)
    assert (len(record["delays"]), record["errors"], record["mix_ups"]) == (2, 0, 0)
