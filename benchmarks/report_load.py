"""The size of a full matrix's report, and the time until it answers, in five fresh browsers.

PYTHONPATH=tests python benchmarks/report_load.py
"""

import tempfile
from pathlib import Path

from cellbench.jobs.publish import publish_page, publish_tables
from support.browser import offline_browser
from support.reports import write_full_matrix

PAINTED = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        store = write_full_matrix(Path(folder))
        publish_page(publish_tables(store, {}), store, None)
        page = Path(folder, "report.html")
        print(f"{page.stat().st_size / 1e6:.1f} MB")
        for _ in range(5):
            with offline_browser() as browser:
                browser.get(page.as_uri())
                print(f"loaded and painted after {browser.execute_async_script(PAINTED):.0f} ms")
